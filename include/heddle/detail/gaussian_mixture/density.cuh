#pragma once

#include <cmath>

#include <heddle/core/bad_data.cuh>
#include <heddle/detail/cholesky/launch.cuh>
#include <heddle/detail/gaussian_mixture/problem.cuh>

namespace heddle::detail {

/// A mixture in the form in which its densities are cheapest: with W the inverse of a factor, the logarithm of a
/// component's weight times its density is constant - |W (x - mean)|^2 / 2. The dimensions are padded with zeros.
///
/// A full W lies in panels of 8 columns, so that an operand of the tensor cores is contiguous.
template <class Real>
struct mixture_density {
  static constexpr int panel = 8;
  static constexpr int spare = panel * panel;  ///< zeros at the end: the narrow kernels read past the last component

  int components, dimensions, padded;
  int inverse_size;
  int row_stride, panel_stride;
  Real* constants = nullptr;  ///< [components]; -inf for one that takes no part
  Real* means = nullptr;      ///< [components, padded]
  Real* inverses = nullptr;   ///< [components, inverse_size]

  /// Without `has_panels`, W is row-major.
  template <class Layout>
  mixture_density(const Layout& of, bool has_panels)
      : components(static_cast<int>(of.components)),
        dimensions(static_cast<int>(of.dimensions)),
        padded(dimensions <= 4 && !is_diagonal<Layout> ? 4 : round_up(larger(dimensions, 1), panel)),
        inverse_size(is_diagonal<Layout> ? padded : padded * padded),
        row_stride(has_panels ? smaller(padded, panel) : padded),
        panel_stride(has_panels ? panel * padded : panel) {}

  [[nodiscard]] index_t size() const { return components * (index_t{inverse_size} + padded + 1) + spare; }

  /// Takes size() elements that are aligned to 16 bytes.
  void place(Real* memory) {
    inverses = memory;
    means = inverses + index_t{components} * inverse_size;
    constants = means + index_t{components} * padded;
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE const Real* mean(int k) const { return means + index_t{k} * padded; }
  [[nodiscard]] HEDDLE_HOST_DEVICE const Real* inverse(int k) const { return inverses + index_t{k} * inverse_size; }
  [[nodiscard]] HEDDLE_HOST_DEVICE int offset_of(int i, int j) const {
    return j / panel * panel_stride + i * row_stride + j % panel;
  }
  [[nodiscard]] HEDDLE_HOST_DEVICE bool takes_part(index_t k) const { return constants[k] != -infinity<Real>; }

  /// From |W (x - mean)|^2, which may be anything for a component that takes no part.
  static HEDDLE_HOST_DEVICE Real log_joint(Real constant, Real squares) {
    return constant != -infinity<Real> ? std::fma(squares, Real{-0.5}, constant) : constant;
  }

  [[nodiscard]] line_set<Real> columns_of_inverses() const {
    line_set<Real> columns{inverses, {}, dimensions, row_stride, {}};
    columns.outer.append(components, inverse_size);
    columns.inner.append(ceil_div(padded, panel), panel_stride);
    columns.inner.append(smaller(padded, panel), 1);
    return columns;
  }
};

/// Step k: a component's constant, and its share of the spare zeros.
template <class Real, class Layout>
struct set_mixture_constant {
  folded_mixture<const Real, Layout> from;
  mixture_density<Real> to;
  fault_sink faults;

  HEDDLE_HOST_DEVICE void operator()(index_t k) const {
    constexpr double log_root_two_pi = 0.91893853320467274178;
    constexpr int in_flight = 16;
    constexpr int together = sizeof(Real) == sizeof(float) ? 4 : 1;  // floats whose product a double can hold
    for (index_t at = k; at < to.spare; at += to.components) to.constants[to.components + at] = 0;
    const matrix<const Real> factor = from.factors[k];
    double scale = static_cast<double>(factor.rows) * log_root_two_pi;
    for (index_t first = 0; first < factor.rows; first += in_flight) {
      Real diagonal[in_flight];
      HEDDLE_UNROLL
      for (int i = 0; i < in_flight; ++i)
        diagonal[i] = first + i < factor.rows ? factor(first + i, first + i) : Real{1};
      double product = 1;
      HEDDLE_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        product *= diagonal[i] > 0 ? diagonal[i] : Real{0};
        if (i % together < together - 1) continue;
        if (product != 1) scale += std::log(product);
        product = 1;
      }
    }
    const Real weight = from.weights[k];
    const bool is_valid = std::isfinite(scale) && std::isfinite(weight) && weight >= 0;
    if (!is_valid) faults.report(fault::component, k);
    to.constants[k] = is_valid ? static_cast<Real>(std::log(weight) - scale) : -infinity<Real>;
  }
};

/// Visits (k, padded i, padded j) after the step above, with only j = 0 for diagonal factors. It copies the mean,
/// clears a full inverse or writes a diagonal one, and takes out a component that has an entry which is not finite.
template <class Real, class Layout>
struct pad_mixture_entry {
  folded_mixture<const Real, Layout> from;
  mixture_density<Real> to;
  fault_sink faults;

  HEDDLE_HOST_DEVICE void operator()(index_t k, index_t i, index_t j) const {
    const bool exists = i < to.dimensions;
    if constexpr (is_diagonal<Layout>) {
      to.inverses[k * to.padded + i] = exists ? 1 / from.factors[k](i, i) : Real{0};
      j = i;
    } else {
      to.inverses[(k * to.padded + i) * to.padded + j] = 0;
    }
    if (j > i) return;
    Real entry = 0;
    if (exists) entry = i == j ? from.means(k, i) : from.factors[k](i, j);
    if (i == j) to.means[k * to.padded + i] = std::isfinite(entry) ? entry : Real{0};
    if (std::isfinite(entry)) return;
    faults.report(fault::component, k);
    to.constants[k] = -infinity<Real>;
  }
};

/// Returns the density, and the scratch that holds it. Dimensions is their number if a view's type fixes it, else -1.
template <index_t Dimensions, class Context, class Real, class Layout>
static auto prepare_density(Context& call, const folded_mixture<const Real, Layout>& mixture) {
  mixture_density<Real> density(mixture.layout(),
                                mixture.means.columns <= 8 || solves_on_chip<Real>(call, mixture.means.columns));
  auto memory = call.template scratch<Real>(density.size());
  if (call.ok() && density.components > 0) {
    density.place(memory.get());
    const fault_sink faults = call.faults(reporter::gaussian_mixture);
    for_each_index(call, density.components, set_mixture_constant<Real, Layout>{mixture, density, faults});
    for_each_entry(
        call, dense_matrices(memory.get(), density.components, density.padded, density.inverse_size / density.padded),
        pad_mixture_entry<Real, Layout>{mixture, density, faults});
    if constexpr (!is_diagonal<Layout>) {
      const solve_problem<Real> inversion{mixture.factors, {}, density.columns_of_inverses(), true, false};
      constexpr index_t few = largest_thread_order;
      if (density.dimensions > few) {
        if constexpr (Dimensions < 0 || Dimensions > few) run_solve<Dimensions>(call, inversion, any_order{});
      } else if (density.dimensions > 0) {
        if constexpr (Dimensions <= few) run_solve<few>(call, inversion);
      }
    }
  }
  return std::pair{density, std::move(memory)};
}

}  // namespace heddle::detail
