#pragma once

#include <heddle/detail/gated_linear/gated_product.cuh>
#include <heddle/detail/gated_linear/input_gradient.cuh>
#include <heddle/detail/gated_linear/operand_copies.cuh>
#include <heddle/detail/gated_linear/weight_gradient.cuh>

namespace heddle::detail {

/// Runs the whole backward pass with resident weights and returns true, if this file holds its kernels and they suit
/// the layer.
template <class T, class Activation>
static bool try_narrow_backward(gpu_context& call, const gated_layer<T>& layer, const Activation& activation,
                                const row_set<const T>& dy, const gated_gradients<T>& wanted) {
  const index_t rows = layer.rows();
  if (rows < least_weight_gradient_rows || rows > most_weight_gradient_rows || layer.inputs() < 2) return false;
  const layer_stack<T, 1, consecutive_rows> stack{{weights_of(layer)}, {layer}, {}, rows};
  const auto plan = plan_input_gradient<T, Activation>(call, stack);
  if (!plan) return false;

  const scratch_rows<T> n(call, rows, layer.inputs(), wanted.includes_layers());
  const auto factors =
      call.scratch<float>(wanted.includes_layers() && layer.has_mask() ? round_up<index_t>(rows, 64) : 0);
  const scratch_sums<float> of_norm(call, {wanted.gamma, wanted.beta}, warps_of(*plan));
  const scratch_sums<float> of_layers(call, wanted.of_layers(),
                                      weight_gradient_parts(call.device(), rows, layer.outputs()));
  if (!call.ok()) return true;
  input_gradient(call, *plan, stack,
                 input_gradient_problem<T, T, 1, Activation>{
                     activation, {dy}, wanted.x, of_norm.get(), wanted.includes_dn(), n.get(), factors.get()});
  if (n)
    weight_gradient(call, weight_gradient_of(layer.value, layer.gate, n.get(), n.get(), dy, factors.get(), activation,
                                             of_layers.get()));
  return true;
}

}  // namespace heddle::detail
