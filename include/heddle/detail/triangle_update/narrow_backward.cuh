#pragma once

#include <heddle/detail/triangle_update/backward_scratch.cuh>
#include <heddle/detail/triangle_update/output_gradient.cuh>

namespace heddle::detail {

/// Runs the whole backward pass with resident weights and returns true, if this file holds its kernels and they suit
/// the layers. Each stage takes one kernel for its input's gradient, and one for each gated layer's. Between the
/// stages, the output gate's share of the gradient waits in dz.
template <class Arithmetic, class Tile, class T>
static bool try_narrow_triangle_backward(gpu_context& call, const triangle_layers<T>& p, const row_set<const T>& dy,
                                         const forward_planes<Arithmetic>& forward,
                                         const triangle_gradients<T>& wanted) {
  const index_t pairs = p.shape.pairs();
  const index_t positions = p.shape.positions();
  const index_t channels = p.channels();
  const index_t hidden = p.hidden();
  if (pairs < least_weight_gradient_rows || positions > most_weight_gradient_rows || smaller(channels, hidden) < 2 ||
      larger(channels, hidden) > narrow_inputs)
    return false;
  output_layers<T, contraction_t<Arithmetic>> last(p, forward.get().o().as_const());
  const bool is_whole = has_whole_packets(p.z.x) && has_whole_packets(dy) && has_whole_packets(wanted.z);
  const auto last_kernel =
      is_whole ? output_gradient_kernel<true, T, Arithmetic> : output_gradient_kernel<false, T, Arithmetic>;
  const auto last_plan = last.template plan<output_gradient_storage<Arithmetic>>(call, last_kernel, 1);
  const auto stack = p.first_stack();
  const auto first_plan = plan_input_gradient<Arithmetic, sigmoid>(call, stack);
  if (!last_plan || !first_plan) return false;

  const bool wants_out = is_any_wanted(wanted.out);
  const bool wants_first = wanted.includes_first_layers();
  const bool is_raw = p.gates_on_raw_input;
  const index_t of_factor = wanted.includes_first_stage() ? hidden : 0;
  const rows_or_planes<Arithmetic> m_or_da(call, wants_out ? pairs : 0, hidden, p.shape, of_factor);
  const rows_or_planes<Arithmetic> n_or_db(call, wants_out ? pairs : 0, channels, p.shape, of_factor);
  const rows_or_planes<Arithmetic> do_or_n(call, wants_first ? positions : 0, channels, p.shape, of_factor);
  const scratch_rows<Arithmetic> rounded_dy(call, pairs, channels, !is_16_bit<T> && wants_out);
  const scratch_rows<T> in_place_of_dz(call, pairs, channels,
                                       wanted.z.data == nullptr && wanted.includes_dn() && !is_raw);
  const auto factors = call.scratch<float>(wants_first && stack.layers[0].has_mask() ? positions : 0);
  const scratch_sums<float> of_norm_in(call, wanted.norm_in, warps_of(*first_plan));
  const scratch_sums<float> of_norm_out(call, wanted.norm_out, warps_of(*last_plan));
  // The three gated layers take turns with the scratch for their parts.
  partial_sums<float> of_layers[] = {{wanted.first[0], weight_gradient_parts(call.device(), positions, hidden)},
                                     {wanted.first[1], weight_gradient_parts(call.device(), positions, hidden)},
                                     {wanted.out, weight_gradient_parts(call.device(), pairs, channels)}};
  const auto parts = call.scratch<float>(larger(larger(of_layers[0].size(), of_layers[1].size()), of_layers[2].size()));
  if (!call.ok()) return true;
  for (partial_sums<float>& each : of_layers) each.place(parts.get());
  if (forward.is_scratch()) fill_planes<Tile>(call, p, forward.get(), forward.workspace());

  const auto only_if = [](bool is_wanted, const matrix<Arithmetic>& rows) {
    return is_wanted ? rows : matrix<Arithmetic>{};
  };
  const row_set<T> of_gate_input = in_place_of_dz ? as_rows(in_place_of_dz.get()) : wanted.z;
  call.launch(last_kernel, last_plan->size, last,
              {dy, do_or_n.as_planes.by_position(), of_gate_input, is_raw && p.adds_residual, of_norm_out.get(),
               only_if(wants_out, m_or_da.as_rows), only_if(wants_out, n_or_db.as_rows), rounded_dy.get()},
              *last_plan);
  add_up<T>(call, of_norm_out.get());
  if (wants_out) {
    weight_gradient(call, weight_gradient_of(p.out, p.out_gate, m_or_da.as_rows, n_or_db.as_rows,
                                             rounded_dy.or_else(dy), nullptr, sigmoid{}, of_layers[2]));
  }
  if (!wanted.includes_first_stage()) return true;

  const planes<Arithmetic> of_factors[] = {m_or_da.as_planes, n_or_db.as_planes};
  contraction_backward(call, p.edges, forward.get(), do_or_n.as_planes.as_const(), of_factors, forward.workspace());
  const cuda::std::array d{of_factors[0].as_const().by_position(), of_factors[1].as_const().by_position()};
  const row_set<const T> none;
  const row_set<const T> residual = p.adds_residual ? dy : none;
  const matrix<Arithmetic> n = only_if(wants_first, do_or_n.as_rows);
  input_gradient(call, *first_plan, stack,
                 input_gradient_problem<T, Arithmetic, 2, sigmoid>{{},
                                                                   d,
                                                                   wanted.z,
                                                                   of_norm_in.get(),
                                                                   wanted.includes_dn(),
                                                                   n,
                                                                   factors.get(),
                                                                   is_raw ? none : of_gate_input.as_const(),
                                                                   is_raw ? of_gate_input.as_const() : residual});
  for (int i = 0; i < 2 && wants_first; ++i) {
    const gated_layer<T>& layer = stack.layers[i];
    weight_gradient(call,
                    weight_gradient_of(layer.value, layer.gate, n, n, d[i], factors.get(), sigmoid{}, of_layers[i]));
  }
  return true;
}

}  // namespace heddle::detail
