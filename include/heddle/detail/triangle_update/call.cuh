#pragma once

#include <heddle/detail/gated_linear/launch.cuh>
#include <heddle/detail/triangle_update/launch.cuh>

namespace heddle::detail {

/// A call of triangle_update on data of type T, with the other types erased.
template <class T>
struct triangle_arguments {
  direction edges;
  argument z;
  norm_arguments<T> norm_in;
  layer_arguments<T> a, a_gate, b, b_gate;
  norm_arguments<T> norm_out;
  layer_arguments<T> out, out_gate;
  argument mask, y;
  bool gates_on_raw_input, adds_residual;
};

/// Channels is z's last extent if the view's type fixes it, else -1.
template <class Arithmetic, class Y, index_t Channels, class Context, class T, class Tile>
static void check_and_run(Context& call, const triangle_arguments<T>& given, Tile choice) {
  const auto& [edges, z, norm_in, a, a_gate, b, b_gate, norm_out, out, out_gate, mask, y, gates_on_raw_input,
               adds_residual] = given;
  const index_t channels = z.extents[-1];
  const index_t hidden = a.weight.extents[0];

  call.require(z.extents[-2] == z.extents[-3], z, " must have two equal extents before its channels");
  call.require_shape(y, z.extents, z);
  call.require_shape(mask, z.extents.without(-1), z);
  norm_in.require_width(call, channels, z);
  a.require_shape(call, hidden, channels, z);
  for (const auto* layer : {&a_gate, &b, &b_gate}) layer->require_shape(call, hidden, channels, a.weight);
  norm_out.require_width(call, hidden, a.weight);
  out.require_shape(call, channels, hidden, a.weight);
  out_gate.require_shape(call, channels, channels, z);

  if (call.admit({z, mask, norm_in.gamma, norm_in.beta, a.weight, a.bias, a_gate.weight, a_gate.bias, b.weight, b.bias,
                  b_gate.weight, b_gate.bias, norm_out.gamma, norm_out.beta, out.weight, out.bias, out_gate.weight,
                  out_gate.bias},
                 {y}, /*in_place=*/true) &&
      y.has_elements()) {
    const normed_rows<T> normed{as_rows<const T>(z), norm_in.fold()};
    const normed_rows<T> raw{normed.x, {}};
    const triangle_problem<T, Y> problem{edges,
                                         z.extents.without(-1).without(-1).without(-1).size(),
                                         z.extents[-2],
                                         normed,
                                         gates_on_raw_input ? raw : normed,
                                         a.fold(),
                                         a_gate.fold(),
                                         b.fold(),
                                         b_gate.fold(),
                                         out.fold(),
                                         out_gate.fold(),
                                         norm_out.fold(),
                                         row_mask<T>(mask),
                                         adds_residual,
                                         as_rows<Y>(y)};
    run_triangle_update<Channels, Arithmetic>(call, problem, choice);
  }
}

}  // namespace heddle::detail
