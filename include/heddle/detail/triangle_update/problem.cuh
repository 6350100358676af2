#pragma once

#include <algorithm>

#include <heddle/detail/gated_linear/launch.cuh>
#include <heddle/detail/triangle_update/planes.cuh>
#include <heddle/functors/activation.cuh>
#include <heddle/functors/planes.cuh>

namespace heddle::detail {

/// What triangle_update and its backward pass both read.
template <class T>
struct triangle_layers {
  direction edges;
  plane_shape shape;
  normed_rows<T> z;
  projection<T> a, a_gate, b, b_gate, out, out_gate;
  row_norm<T> norm_out;
  row_mask<T> mask;
  bool gates_on_raw_input, adds_residual;

  [[nodiscard]] index_t channels() const { return z.x.columns; }
  [[nodiscard]] index_t hidden() const { return a.weight.rows; }
  [[nodiscard]] normed_rows<T> gate_input() const { return gates_on_raw_input ? normed_rows<T>{z.x, {}} : z; }

  /// The layers that give a and b.
  [[nodiscard]] cuda::std::array<gated_layer<T>, 2> first_layers() const {
    return {gated_layer<T>{z, a, a_gate, mask}, gated_layer<T>{z, b, b_gate, mask}};
  }
  [[nodiscard]] layer_stack<T, 2, plane_shape> first_stack() const {
    const auto layers = first_layers();
    return {{weights_of(layers[0]), weights_of(layers[1])}, layers, shape, shape.positions()};
  }
};

/// o and its norm, on the way into the last stage.
template <class T, class Sum>
struct normed_planes {
  normed_planes(const planes<const Sum>& o, const row_norm<T>& norm)
      : by_position(o.by_position()), by_pair{o.by_pair(), norm}, order(o.shape) {}

  row_set<const Sum> by_position;
  normed_rows<T, row_set<const Sum>> by_pair;
  plane_shape order;
};

/// The gradients of a norm's gamma and beta; or of a value's and a gate's weights, and then of their biases.
using layer_sums = cuda::std::array<sum_target, 4>;

inline bool is_any_wanted(const layer_sums& sums) {
  return std::any_of(sums.begin(), sums.end(), [](const sum_target& each) { return each.is_wanted(); });
}

/// Where the backward pass writes. A gradient that is not wanted is null.
template <class T>
struct triangle_gradients {
  row_set<T> z;
  layer_sums norm_in, first[2], norm_out, out;

  /// dn is the gradient of norm_in's result, and do that of o.
  [[nodiscard]] bool includes_dn() const { return z.data != nullptr || is_any_wanted(norm_in); }
  [[nodiscard]] bool includes_first_layers() const { return is_any_wanted(first[0]) || is_any_wanted(first[1]); }
  [[nodiscard]] bool includes_first_stage() const { return includes_dn() || includes_first_layers(); }
  [[nodiscard]] bool includes_do() const { return includes_first_stage() || is_any_wanted(norm_out); }
};

}  // namespace heddle::detail
