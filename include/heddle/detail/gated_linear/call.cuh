#pragma once

#include <heddle/detail/gated_linear/launch.cuh>

namespace heddle::detail {

/// A call of gated_linear on data of type T, with the other types erased. For the backward pass, y is its gradient.
template <class T>
struct gated_arguments {
  argument x;
  norm_arguments<T> norm;
  layer_arguments<T> value, gate;
  argument mask, y;
  argument saved_value, saved_gate;

  HEDDLE_OUTLINE void check_shapes(call& call) const {
    const index_t outputs = value.weight.extents[0];
    norm.require_width(call, x.extents[-1], x);
    value.require_shape(call, outputs, x.extents[-1], x);
    gate.require_shape(call, outputs, x.extents[-1], value.weight);
    for (const argument* each : {&y, &saved_value, &saved_gate}) {
      call.require_shape(*each, x.extents.with(-1, outputs), x, " and ", value.weight);
    }
    call.require_shape(mask, x.extents.without(-1), x);
  }

  [[nodiscard]] HEDDLE_OUTLINE gated_layer<T> fold() const {
    return {{as_rows<const T>(x), norm.fold()}, value.fold(), gate.fold(), row_mask<T>(mask)};
  }

  template <class Element>
  [[nodiscard]] both_rows<Element> saved() const {
    if (!saved_value.has_elements()) return {};
    return {as_rows<Element>(saved_value), as_rows<Element>(saved_gate)};
  }
};

/// The gradients of such a call's arguments.
struct gradient_arguments {
  argument x;
  layer_gradients norm, value, gate;
};

/// With MaySave, the kernels can write the pre-activations.
template <class Arithmetic, class Y, bool MaySave, class Context, class T, class Activation, class Tile>
static void check_and_run(Context& call, const gated_arguments<T>& given, Activation function, Tile choice) {
  const auto& [x, norm, value, gate, mask, y, saved_value, saved_gate] = given;
  given.check_shapes(call);
  if (call.admit({x, norm.gamma, norm.beta, value.weight, value.bias, gate.weight, gate.bias, mask},
                 {y, saved_value, saved_gate}) &&
      y.has_elements()) {
    const forward_epilogue<T, Y, Activation, MaySave> epilogue{function, as_rows<Y>(y), given.template saved<T>()};
    run_gated_linear<Arithmetic>(call, given.fold(), epilogue, value_or(choice, default_gated_tile{}));
  }
}

template <class Arithmetic, class Y, bool MayUseSaved, class Context, class T, class Activation, class Tile>
static void check_and_run(Context& call, const gated_arguments<T>& given, const gradient_arguments& of,
                          Activation function, Tile choice) {
  const auto& [x, norm, value, gate, mask, dy, saved_value, saved_gate] = given;
  given.check_shapes(call);
  call.require_shape(of.x, x.extents, x);
  for (const argument* each : {&of.norm.weight, &of.norm.bias}) call.require_shape(*each, {x.extents[-1]}, x);
  for (const argument* each : {&of.value.weight, &of.gate.weight})
    call.require_shape(*each, value.weight.extents, value.weight);
  for (const argument* each : {&of.value.bias, &of.gate.bias})
    call.require_shape(*each, {value.weight.extents[0]}, value.weight);
  if (call.admit({x, norm.gamma, norm.beta, value.weight, value.bias, gate.weight, gate.bias, mask, dy, saved_value,
                  saved_gate},
                 {of.x, of.norm.weight, of.norm.bias, of.value.weight, of.value.bias, of.gate.weight, of.gate.bias})) {
    const gated_gradients<T> wanted{of.x.has_elements() ? as_rows<T>(of.x) : row_set<T>{},
                                    sum_target(of.norm.weight),
                                    sum_target(of.norm.bias),
                                    {sum_target(of.value.weight), sum_target(of.gate.weight)},
                                    {sum_target(of.value.bias), sum_target(of.gate.bias)}};
    run_gated_linear_backward<Arithmetic, MayUseSaved>(call, given.fold(), function, as_rows<const Y>(dy),
                                                       given.template saved<const T>(), wanted,
                                                       value_or(choice, default_gated_tile{}));
  }
}

}  // namespace heddle::detail
