#pragma once

#include <heddle/detail/triangle_update/launch.cuh>

namespace heddle::detail {

/// The planes that go with a z of these extents.
inline plane_shape planes_of(const shape& extents) {
  return {extents.without(-1).without(-1).without(-1).size(), extents[-2]};
}

template <class Arithmetic>
index_t triangle_saved_bytes(const shape& extents, index_t hidden) {
  return triangle_planes<Arithmetic>(nullptr, planes_of(extents), hidden, true).bytes();
}

/// A call of triangle_update on data of type T, with the other types erased. For the backward pass, y is its gradient.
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
  argument saved;

  HEDDLE_OUTLINE void check_shapes(call& call) const {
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
  }

  /// Returns the saved planes, or null if there are none. The other arguments must have been admitted.
  template <class Arithmetic>
  char* checked_planes(call& call) const {
    if (saved.name == nullptr) return nullptr;
    const index_t bytes = triangle_saved_bytes<Arithmetic>(z.extents, a.weight.extents[0]);
    call.require(saved.extents[0] >= bytes, saved, " must have at least ", bytes, " bytes to go with ", z, " and ",
                 a.weight);
    call.require(stride_of(saved, 0) == 1 && is_aligned(saved.data, packet_bytes), saved,
                 " must be contiguous, and start on 16 bytes");
    return data_of<char>(saved);
  }

  [[nodiscard]] HEDDLE_OUTLINE triangle_layers<T> fold() const {
    return {edges,           planes_of(z.extents), {as_rows<const T>(z), norm_in.fold()},
            a.fold(),        a_gate.fold(),        b.fold(),
            b_gate.fold(),   out.fold(),           out_gate.fold(),
            norm_out.fold(), row_mask<T>(mask),    gates_on_raw_input,
            adds_residual};
  }
};

/// The gradients of such a call's arguments.
struct triangle_gradient_arguments {
  argument z;
  layer_gradients norm_in, a, a_gate, b, b_gate, norm_out, out, out_gate;

  template <class T>
  HEDDLE_OUTLINE void check_shapes(call& call, const triangle_arguments<T>& given) const {
    const auto check_norm = [&](const layer_gradients& of, const argument& next_weight) {
      for (const argument* each : {&of.weight, &of.bias})
        call.require_shape(*each, {next_weight.extents[1]}, next_weight);
    };
    const auto check_layer = [&](const layer_gradients& of, const argument& weight) {
      call.require_shape(of.weight, weight.extents, weight);
      call.require_shape(of.bias, {weight.extents[0]}, weight);
    };
    call.require_shape(z, given.z.extents, given.z);
    check_norm(norm_in, given.a.weight);
    for (const layer_gradients* each : {&a, &a_gate, &b, &b_gate}) check_layer(*each, given.a.weight);
    check_norm(norm_out, given.out.weight);
    check_layer(out, given.out.weight);
    check_layer(out_gate, given.out_gate.weight);
  }

  template <class T>
  [[nodiscard]] HEDDLE_OUTLINE triangle_gradients<T> fold() const {
    const auto of_norm = [](const layer_gradients& of) {
      return layer_sums{sum_target(of.weight), sum_target(of.bias)};
    };
    const auto of_gated = [](const layer_gradients& value, const layer_gradients& gate) {
      return layer_sums{sum_target(value.weight), sum_target(gate.weight), sum_target(value.bias),
                        sum_target(gate.bias)};
    };
    return {z.has_elements() ? as_rows<T>(z) : row_set<T>{},
            of_norm(norm_in),
            {of_gated(a, a_gate), of_gated(b, b_gate)},
            of_norm(norm_out),
            of_gated(out, out_gate)};
  }
};

template <class Arithmetic, class Y, class Context, class T, class Tile>
static void check_and_run(Context& call, const triangle_arguments<T>& given, Tile choice) {
  const auto& [edges, z, norm_in, a, a_gate, b, b_gate, norm_out, out, out_gate, mask, y, is_raw, adds_residual,
               saved] = given;
  given.check_shapes(call);
  if (!call.admit({z, mask, norm_in.gamma, norm_in.beta, a.weight, a.bias, a_gate.weight, a_gate.bias, b.weight, b.bias,
                   b_gate.weight, b_gate.bias, norm_out.gamma, norm_out.beta, out.weight, out.bias, out_gate.weight,
                   out_gate.bias},
                  {y, saved}, /*in_place=*/true))
    return;
  char* const planes = given.template checked_planes<Arithmetic>(call);
  if (call.ok() && y.has_elements())
    run_triangle_update<Arithmetic, Y>(call, given.fold(), z, y, planes, value_or(choice, default_gated_tile{}));
}

template <class Arithmetic, class Context, class T, class Tile>
static void check_and_run(Context& call, const triangle_arguments<T>& given, const triangle_gradient_arguments& of,
                          Tile choice) {
  const auto& [edges, z, norm_in, a, a_gate, b, b_gate, norm_out, out, out_gate, mask, dy, is_raw, adds_residual,
               saved] = given;
  given.check_shapes(call);
  of.check_shapes(call, given);
  if (!call.admit({z,           mask,     norm_in.gamma,   norm_in.beta,  a.weight,    a.bias,         a_gate.weight,
                   a_gate.bias, b.weight, b.bias,          b_gate.weight, b_gate.bias, norm_out.gamma, norm_out.beta,
                   out.weight,  out.bias, out_gate.weight, out_gate.bias, dy,          saved},
                  {of.z, of.norm_in.weight, of.norm_in.bias, of.a.weight, of.a.bias, of.a_gate.weight, of.a_gate.bias,
                   of.b.weight, of.b.bias, of.b_gate.weight, of.b_gate.bias, of.norm_out.weight, of.norm_out.bias,
                   of.out.weight, of.out.bias, of.out_gate.weight, of.out_gate.bias}))
    return;
  char* const planes = given.template checked_planes<Arithmetic>(call);
  if (call.ok()) {
    // With no channels, the forward call has saved nothing.
    run_triangle_update_backward<Arithmetic>(call, given.fold(), as_rows<const T>(dy),
                                             dy.has_elements() ? planes : nullptr, of.fold<T>(),
                                             value_or(choice, default_gated_tile{}));
  }
}

}  // namespace heddle::detail
