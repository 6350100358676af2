#pragma once

#include <cmath>

#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/core/options.cuh>

// The layers of gated_linear and triangle_update as kernels and host loops see them. Which type a parameter has is a
// run-time matter: each is read once per tile, and would otherwise multiply the kernels.

namespace heddle::detail {

/// Reads parameters that go with data of type T, whichever of the allowed types they have.
template <class T>
struct parameter_source {
  using real = accumulator_t<T>;

  const void* data = nullptr;
  int element_size = 0;  ///< of bool, T or real; 0 for parameters that were left out

  [[nodiscard]] HEDDLE_HOST_DEVICE real read(index_t offset, real otherwise) const {
    if (element_size == sizeof(real)) return static_cast<const real*>(data)[offset];
    if (is_16_bit<T> && element_size == sizeof(T)) return convert<real>(static_cast<const T*>(data)[offset]);
    return element_size == 0 ? otherwise : real(static_cast<const bool*>(data)[offset]);
  }
};

/// A vector of parameters, each of them Otherwise if it was left out.
template <class T, int Otherwise = 0>
struct parameter_vector {
  parameter_source<T> source;
  index_t stride = 0;

  parameter_vector() = default;
  explicit parameter_vector(const argument& a) : source{a.data, a.element_size}, stride(a.stride[0]) {}

  HEDDLE_HOST_DEVICE accumulator_t<T> operator[](index_t i) const { return source.read(i * stride, Otherwise); }
};

/// A factor for each row; ones if left out.
template <class T>
struct row_mask {
  parameter_source<T> source;
  axis_group offset;

  row_mask() = default;
  explicit row_mask(const argument& a) : source{a.data, a.element_size}, offset(a, 0, a.extents.rank) {}

  HEDDLE_HOST_DEVICE accumulator_t<T> operator[](index_t row) const { return source.read(offset(row), 1); }

  /// Null if the mask was left out.
  [[nodiscard]] HEDDLE_HOST_DEVICE const void* address(index_t row) const {
    return static_cast<const char*>(source.data) + offset(row) * source.element_size;
  }
};

enum class norm_kind : std::uint8_t { none, layer, rms };

template <class T>
struct row_norm {
  norm_kind kind = norm_kind::none;
  parameter_vector<T, 1> gamma;
  parameter_vector<T> beta;
  accumulator_t<T> eps = 0;

  /// Squares far below eps do not matter. So a kernel may multiply a row by this power of two, which takes eps to about
  /// 2^-105, and leaves the rest of float's range to large rows.
  float prescale = 1, inverse_prescale = 1, prescaled_eps = 0;

  row_norm() = default;
  row_norm(norm_kind kind, const argument& gammas, const argument& betas, double given_eps)
      : kind(kind), gamma(gammas), beta(betas), eps(static_cast<accumulator_t<T>>(given_eps)) {
    const int exponent = given_eps > 0 ? smaller(larger(-52 - std::ilogb(given_eps) / 2, -100), 0) : 0;
    prescale = std::ldexp(1.F, exponent);
    inverse_prescale = 1 / prescale;
    prescaled_eps = static_cast<float>(std::ldexp(given_eps, 2 * exponent));
  }
};

/// Whether a row's 1 / sqrt(variance + eps) shows that the variance has overflowed, or is so small that underflow may
/// have spoilt it.
template <class Real>
HEDDLE_HOST_DEVICE bool is_extreme(Real scale) {
  return !(scale > 0 && scale < static_cast<Real>(std::is_same_v<Real, float> ? 0x1p50 : 0x1p450));
}

/// A power of two by which to multiply such a row before its moments are taken again; 1 for any other.
template <class Real>
HEDDLE_HOST_DEVICE Real rescaling_for(Real scale) {
  constexpr auto factor = static_cast<Real>(std::is_same_v<Real, float> ? 0x1p80 : 0x1p600);
  if (!is_extreme(scale)) return 1;
  return scale > 1 ? factor : 1 / factor;
}

template <class T>
struct projection {
  matrix<const T> weight;
  parameter_vector<T> bias;
};

/// A row_set and its norm, on the way into a product with weights of type T.
template <class T, class Rows = row_set<const T>>
struct normed_rows {
  Rows x;
  row_norm<T> norm;
};

/// Rows [first, end), which are whole lines of `line` rows.
struct row_range {
  index_t first, end, line;
};

/// With `absent` for GateInput, y = value(input) * activation(gate(input)) * mask.
/// Otherwise y = value(input) * activation(gate(gate_input)), plus gate_input's own rows if `adds_residual`.
template <class T, class Arithmetic, class InputRows, class GateInput, class OutputRows, class Activation>
struct gated_problem {
  using element = T;
  using arithmetic = Arithmetic;
  using output_rows = OutputRows;
  static constexpr bool shares_input = is_absent<GateInput>;

  row_range rows;
  normed_rows<T, InputRows> input;
  GateInput gate_input;
  projection<T> value, gate;
  Activation activation;
  row_mask<T> mask;
  bool adds_residual;
  OutputRows y;

  [[nodiscard]] HEDDLE_HOST_DEVICE accumulator_t<T> mask_of(index_t row) const { return shares_input ? mask[row] : 1; }

  [[nodiscard]] HEDDLE_HOST_DEVICE const normed_rows<T>& input_of_gate() const {
    if constexpr (shares_input) {
      return input;
    } else {
      return gate_input;
    }
  }
};

/// Exactly 0 where the mask is, whatever the value.
template <class Real>
HEDDLE_HOST_DEVICE Real apply_mask(Real value, Real mask) {
  return mask == 0 ? Real{0} : value * mask;
}

}  // namespace heddle::detail
