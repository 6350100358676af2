#pragma once

#include <heddle/detail/triangle_update/resident_output.cuh>

// The last stage's backward pass with resident weights, but for the gradients of its two linear layers. Those are
// weight_gradient_kernel's, which works the value and the gate out again.

namespace heddle::detail {

template <class T, class Arithmetic>
struct output_gradient_problem {
  row_set<const T> dy;
  row_set<Arithmetic> of_o;  ///< by position
  row_set<T> of_gate_input;  ///< null if it is not wanted
  bool adds_dy;              ///< to that
  partial_sums<float> of_norm;

  /// For weight_gradient_kernel, by pair, if not null: the inputs of the value and of the gate, and a float dy rounded.
  matrix<Arithmetic> m, n, rounded_dy;
};

template <class Arithmetic>
using output_gradient_storage = output_storage<Arithmetic, narrow_inputs, narrow_inputs, gradient_warpgroups>;

template <bool IsWhole, class T, class Arithmetic>
static __global__ void __launch_bounds__(resident_launch_bound<gradient_warpgroups>, 1)
    output_gradient_kernel(const __grid_constant__ output_layers<T, contraction_t<Arithmetic>> layers,
                           const __grid_constant__ output_gradient_problem<T, Arithmetic> problem,
                           const __grid_constant__ resident_plan plan) {
#if HEDDLE_HAS_WGMMA
  using storage = output_gradient_storage<Arithmetic>;
  using product = typename storage::product;
  using registers = typename product::a_registers[narrow_inputs / 64];
  auto& shared = block::dynamic_storage<storage>();
  resident_block<gradient_warpgroups> own(plan);
  block::large_staging& staging = shared.staging[own.warp];
  const auto prefetch = [&](int tile) {
    layers.prefetch(own, tile);
    own.prefetch(problem.dy, layers.o.order, tile);
  };
  wait_for_previous_kernel();
  launch_dependents();
  const auto place_of = [&](int tile) { return resident_place<IsWhole>(staging, index_t{tile} * 64, layers.o.order); };
  auto next = place_of(own.first_tile);
  const auto fetch_z = [&] { return next.open(layers.z.x).template fetch<narrow_inputs>(0); };
  const auto fetch_o = [&] { return next.open_columns(layers.o.by_position).template fetch<narrow_inputs>(0); };
  prefetch(own.first_tile);
  layers.stage(shared, own);
  shared.weights.wait(layers.list(shared, own));

  register_norm_backward of_norm;
  auto pending_z = fetch_z();
  auto pending_o = fetch_o();
#pragma unroll 1
  for (int tile = own.first_tile; tile < plan.row_tiles; tile += own.tile_step) {
    const auto place = next;
    const auto dy_rows = place.open(problem.dy);
    auto pending_dy = dy_rows.template fetch<64>(0);
    registers n;
    registers m;
    auto z = pending_z.get(staging);
    const register_norm<T, narrow_inputs> norm_of_z(z, layers.z, place.rows);
    write_and_copy(n, norm_of_z, z, shared.norm_of_z, problem.n, place.rows, staging);
    auto o = pending_o.get(staging);
    const register_norm<contraction_t<Arithmetic>, narrow_inputs> norm(o, layers.o.by_pair, place.rows);
    write_and_copy(m, norm, o, shared.norm_of_o, problem.m, place.rows, staging);

    // The gradients of the value and of the gate, for each chunk.
    registers d[2];
#pragma unroll
    for (int i = 0; i < narrow_inputs / 64 && (i == 0 || i < own.chunks); ++i) {
      typename product::sums value;
      typename product::sums gate;
      layers.start(value, m, shared, i, 0);
      product::finish(value);
      layers.start(gate, n, shared, i, 1);
      const auto raw_dy = pending_dy.get(staging);
      if (i == 0) pending_dy = dy_rows.template fetch<64>(64);
      product::finish(gate);
      const auto dy = raw_dy.part();
      if (!is_16_bit<T> && problem.rounded_dy.data != nullptr)
        place.store(block::global_rows<Arithmetic, true>(with_padding(problem.rounded_dy), place.rows), dy, 64 * i);
      differentiate_parts(value, gate, dy, sigmoid{});
      d[0][i].set(0, value);
      d[1][i].set(0, gate);
    }
    const auto multiply_back = [&](narrow_rows& to, int layer) {
      // Otherwise the compiler would write some of the zeros among the products, and so serialise those.
      fence_registers(to);
#pragma unroll
      for (int i = 0; i < narrow_inputs / 64 && (i == 0 || i < own.chunks); ++i) {
        const auto panel_of = [&](int step) -> auto& { return layers.tiles_of(shared, i, layer)[step]; };
        start_input_gradient<Arithmetic>(to, d[layer][i], panel_of, layers.steps[layer],
                                         layers.weights[layer].is_transposed());
      }
#pragma unroll
      for (auto& each : to) product::finish(each);
    };

    const auto o_again = fetch_o();
    prefetch(tile + own.tile_step);
    if (problem.of_gate_input.data != nullptr) {
      narrow_rows dn;
      multiply_back(dn, 1);
      if (problem.adds_dy) add_rows(dn, place, problem.dy);
      const auto to = place.open(problem.of_gate_input);
#pragma unroll
      for (int k = 0; k < narrow_inputs; k += 64) place.store(to, dn[k / 64], k);
    }
    narrow_rows dm;
    multiply_back(dm, 0);
    of_norm.apply(dm, norm, o_again.get(staging), shared.norm_of_o, layers.o.by_pair);
    next = place_of(tile + own.tile_step);
    pending_z = fetch_z();
    pending_o = fetch_o();
    const auto to = place.open_columns(problem.of_o);
#pragma unroll
    for (int k = 0; k < narrow_inputs && k < problem.of_o.columns; k += 64) place.store(to, dm[k / 64], k);
  }
  of_norm.write(problem.of_norm);
#endif
}

}  // namespace heddle::detail
