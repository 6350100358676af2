#pragma once

#include <cmath>

#include <heddle/core/bad_data.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/detail/gaussian_mixture/problem.cuh>

namespace heddle::detail {

template <class Points, class = void>
inline constexpr bool adds_squares = false;
template <class Points>
inline constexpr bool adds_squares<Points, std::void_t<decltype(&Points::add_squares)>> = true;

/// A mixture in the form in which its densities are cheapest: with W the inverse of a factor, the logarithm of a
/// component's weight times its density is constant - |W (x - mean)|^2 / 2.
///
/// The dimensions are padded to whole bands of rows of W. The padding comes first, where the triangle is narrowest.
template <class Real>
struct mixture_density {
  index_t components;
  int padded, padding;
  Real* constants = nullptr;  ///< [components]; -inf for one that takes no part
  Real* means = nullptr;      ///< [components, padded]
  Real* inverses = nullptr;   ///< [components, padded, padded], by columns

  static constexpr int band_for(index_t dimensions) {
    if (dimensions <= 4) return 4;
    return dimensions <= 8 ? 8 : 16;
  }

  explicit mixture_density(const mixture_layout& of)
      : components(of.components),
        padded(static_cast<int>(round_up<index_t>(larger<index_t>(of.dimensions, 1), band_for(of.dimensions)))),
        padding(padded - static_cast<int>(of.dimensions)) {}

  [[nodiscard]] index_t size() const { return components * (index_t{padded} * padded + padded + 1); }

  /// Takes size() elements that are aligned to 16 bytes.
  void place(Real* memory) {
    inverses = memory;
    means = inverses + components * padded * padded;
    constants = means + components * padded;
  }

  [[nodiscard]] matrix_set<Real> unpadded_inverses() const {
    return dense_matrices(inverses, components, padded, padded).transposed().part(padding, padding, padded, padded);
  }

  /// The logarithms of component k's weight times its density, at Count points. `points.load(j, x)` gives their padded
  /// coordinate j. If Points::is_one_band, `padded` is Band and `padding` at least Points::known_padding; otherwise
  /// `points.prefetch` hears of each band before it is needed. Points that have `add_squares` take |W (x - mean)|^2
  /// themselves.
  template <int Band, int Count, class Points>
  HEDDLE_HOST_DEVICE void log_joints(int k, const Points& points, Real (&joints)[Count]) const {
    const int width = Points::is_one_band ? Band : padded;
    const Real* mean = means + index_t{k} * width;
    const Real* inverse = inverses + index_t{k} * (width * width);
    Real squares[Count] = {};
    if constexpr (adds_squares<Points>) {
#ifdef __CUDA_ARCH__
      points.add_squares(inverse, mean, squares);
#endif
    } else {
      add_squares<Band>(inverse, mean, width, points, squares);
    }
    HEDDLE_UNROLL
    for (int p = 0; p < Count; ++p) joints[p] = constants[k] - squares[p] / 2;
  }

 private:
  template <int Band, int Count, class Points>
  HEDDLE_HOST_DEVICE void add_squares(const Real* inverse, const Real* mean, int width, const Points& points,
                                      Real (&squares)[Count]) const {
    for (int first = 0; first < width; first += Band) {
      Real z[Band][Count] = {};
      // Four columns from j on, the first of which starts at row `top` of the band.
      const auto add_columns = [&](int j, int top) {
        const auto centre = load<4>(mean + j);
        HEDDLE_UNROLL
        for (int ahead = 0; ahead < 4; ++ahead) {
          if (top >= 0 && top + ahead < Points::known_padding) continue;
          const auto column = load<Band>(inverse + ((j + ahead) * width + first));
          Real x[Count];
          points.load(j + ahead, x);
          HEDDLE_UNROLL
          for (int p = 0; p < Count; ++p) {
            const Real centred = x[p] - centre.of[ahead];
            HEDDLE_UNROLL
            for (int i = 0; i < Band; ++i) {
              if (i >= top + ahead) z[i][p] += column.of[i] * centred;
            }
          }
        }
      };
      if constexpr (!Points::is_one_band) {
        if (first + Band < width) points.template prefetch<Band>(inverse + first + Band, first + 2 * Band, width);
        for (int j = padding / 4 * 4; j < first; j += 4) add_columns(j, -4);
      }
      HEDDLE_UNROLL
      for (int i = 0; i < Band; ++i) {
        if (i % 4 == 0) add_columns(first + i, i);
        HEDDLE_UNROLL
        for (int p = 0; p < Count && i >= Points::known_padding; ++p) squares[p] += z[i][p] * z[i][p];
      }
    }
  }

  template <int N>
  struct alignas(16) aligned_run {
    Real of[N];
  };

  template <int N>
  static HEDDLE_HOST_DEVICE aligned_run<N> load(const Real* from) {
    return *reinterpret_cast<const aligned_run<N>*>(from);
  }
};

/// Step k: a component's constant.
template <class Real>
struct set_mixture_constant {
  folded_mixture<const Real> from;
  mixture_density<Real> to;
  fault_sink faults;

  HEDDLE_HOST_DEVICE void operator()(index_t k) const {
    constexpr double log_root_two_pi = 0.91893853320467274178;
    const matrix<const Real> factor = from.factors[k];
    double scale = static_cast<double>(factor.rows) * log_root_two_pi;
    constexpr int in_flight = 16;
    for (index_t first = 0; first < factor.rows; first += in_flight) {
      Real diagonal[in_flight];
      HEDDLE_UNROLL
      for (int i = 0; i < in_flight; ++i)
        diagonal[i] = first + i < factor.rows ? factor(first + i, first + i) : Real{1};
      HEDDLE_UNROLL
      for (const Real entry : diagonal) scale += std::log(entry);
    }
    const Real weight = from.weights[k];
    const bool is_valid = std::isfinite(scale) && std::isfinite(weight) && weight >= 0;
    if (!is_valid) faults.report(fault::component, k);
    to.constants[k] = is_valid ? static_cast<Real>(std::log(weight) - scale) : -infinity<Real>;
  }
};

/// Step (k, padded i, padded j), which follows the one above: copies the mean, clears the inverse, and takes out a
/// component that has an entry which is not finite.
template <class Real>
struct pad_mixture_entry {
  folded_mixture<const Real> from;
  mixture_density<Real> to;
  fault_sink faults;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const index_t row = at / to.padded;
    const index_t k = row / to.padded;
    const index_t i = row % to.padded - to.padding;
    const index_t j = at % to.padded - to.padding;
    to.inverses[at] = 0;
    if (i == j) to.means[row] = i < 0 ? Real{0} : from.means(k, i);
    if (j < 0 || j > i || std::isfinite(i == j ? from.means(k, i) : from.factors[k](i, j))) return;
    faults.report(fault::component, k);
    to.constants[k] = -infinity<Real>;
  }
};

}  // namespace heddle::detail
