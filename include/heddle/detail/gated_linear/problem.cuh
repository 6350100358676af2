#pragma once

#include <cuda/std/array>

#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/core/options.cuh>
#include <heddle/detail/common/sum_target.cuh>
#include <heddle/thread/packet.cuh>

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

  /// read() in two steps. Only decode() waits for memory.
  using bits = std::conditional_t<sizeof(real) == 4, std::uint32_t, std::uint64_t>;
  [[nodiscard]] HEDDLE_DEVICE bits fetch(index_t offset) const {
    if (element_size == sizeof(real)) return static_cast<const bits*>(data)[offset];
    if (is_16_bit<T> && element_size == 2) return static_cast<const std::uint16_t*>(data)[offset];
    return element_size == 0 ? 0 : static_cast<const std::uint8_t*>(data)[offset];
  }

  [[nodiscard]] HEDDLE_DEVICE real decode(bits raw, real otherwise) const {
    real wide = 0;
    T narrow;
    memcpy(&wide, &raw, sizeof wide);
    memcpy(static_cast<void*>(&narrow), &raw, sizeof narrow);
    if (element_size <= 1) return element_size == 0 ? otherwise : real(raw != 0);
    return element_size == sizeof(real) ? wide : convert<real>(narrow);
  }
};

/// A vector of parameters, each of them Otherwise if it was left out.
template <class T, int Otherwise = 0>
struct parameter_vector {
  parameter_source<T> source;
  index_t stride = 0;
  bool is_packed = true;  ///< contiguous and aligned to a packet, or left out

  parameter_vector() = default;
  explicit parameter_vector(const argument& a)
      : source{a.data, a.element_size},
        stride(a.stride[0]),
        is_packed(a.data == nullptr || (stride == 1 && is_aligned(a.data, packet_bytes))) {}

  HEDDLE_HOST_DEVICE accumulator_t<T> operator[](index_t i) const { return source.read(i * stride, Otherwise); }

  /// Reads `used` parameters from `first` on, a multiple of N, and then zeros.
  /// IsPacked promises that is_packed holds.
  template <bool IsPacked = false, int N>
  HEDDLE_DEVICE void read(index_t first, int used, accumulator_t<T> (&to)[N]) const {
    const index_t step = IsPacked ? 1 : stride;
    const auto read_as = [&](auto element) {
      const auto* data = static_cast<const decltype(element)*>(source.data);
      const auto raw =
          thread::packet<decltype(element), N>::load_some(data + first * step, step, used, IsPacked || is_packed);
#pragma unroll
      for (int i = 0; i < N; ++i) to[i] = convert<accumulator_t<T>>(raw[i]);
    };
    if (source.element_size == 0) {
#pragma unroll
      for (int i = 0; i < N; ++i) to[i] = i < used ? Otherwise : 0;
    } else if (is_16_bit<T> && source.element_size == sizeof(T)) {
      read_as(T{});
    } else {
      read_as(accumulator_t<T>{});
    }
  }
};

/// A factor for each row; ones if left out.
template <class T>
struct row_mask {
  parameter_source<T> source;
  axis_group offset;

  row_mask() = default;
  explicit row_mask(const argument& a) : source{a.data, a.element_size}, offset(a, 0, a.extents.rank) {}

  HEDDLE_HOST_DEVICE accumulator_t<T> operator[](index_t row) const { return source.read(offset(row), 1); }
};

enum class norm_kind : std::uint8_t { none, layer, rms };

template <class T>
struct row_norm {
  norm_kind kind = norm_kind::none;
  parameter_vector<T, 1> gamma;
  parameter_vector<T> beta;
  accumulator_t<T> eps = 0;

  row_norm() = default;
  row_norm(norm_kind kind, const argument& gammas, const argument& betas, double given_eps)
      : kind(kind), gamma(gammas), beta(betas), eps(static_cast<accumulator_t<T>>(given_eps)) {}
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

/// What gated_linear and its backward pass both read. For an epilogue that is not gated, it has only a value.
template <class T>
struct gated_layer {
  normed_rows<T> input;
  projection<T> value, gate;
  row_mask<T> mask;

  [[nodiscard]] HEDDLE_HOST_DEVICE bool has_mask() const { return mask.source.data != nullptr; }
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t rows() const { return input.x.rows.size; }
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t inputs() const { return input.x.columns; }
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t outputs() const { return value.weight.rows; }
};

/// An array for the value and one for the gate, of [rows, outputs]. They are null if left out.
template <class T>
struct both_rows {
  row_set<T> value, gate;
};

/// Where the backward pass writes. A gradient that is not wanted is null.
template <class T>
struct gated_gradients {
  row_set<T> x;
  sum_target gamma, beta;
  sum_target weights[2], biases[2];  ///< the value's and the gate's; a vector is one column

  [[nodiscard]] cuda::std::array<sum_target, 4> of_layers() const {
    return {weights[0], weights[1], biases[0], biases[1]};
  }
  [[nodiscard]] bool includes_weights() const { return weights[0].is_wanted() || weights[1].is_wanted(); }
  [[nodiscard]] bool includes_layers() const {
    return includes_weights() || biases[0].is_wanted() || biases[1].is_wanted();
  }
  /// Whether any needs the gradient of the normalised rows.
  [[nodiscard]] bool includes_dn() const { return x.data != nullptr || gamma.is_wanted() || beta.is_wanted(); }
};

/// Exactly 0 where the mask is, whatever the value.
template <class Real>
HEDDLE_HOST_DEVICE Real apply_mask(Real value, Real mask) {
  return mask == 0 ? Real{0} : value * mask;
}

}  // namespace heddle::detail
