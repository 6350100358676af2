#pragma once

#include <heddle/detail/gated_linear/epilogues.cuh>
#include <heddle/detail/gated_linear/register_norm_backward.cuh>
#include <heddle/detail/gated_linear/resident.cuh>

// The first half of the backward pass of narrow layers, with resident weights. The gradients of the value and the gate
// never leave the registers: weight_gradient_kernel works them out again.

namespace heddle::detail {

template <class T, class Arithmetic, int Count, class Activation>
struct input_gradient_problem {
  /// Two layers are the first stage of a triangle update. Their dy lie in planes, and x has other uses.
  static constexpr bool is_stage = Count > 1;

  Activation activation;
  cuda::std::array<row_set<const Arithmetic>, Count> dy;
  row_set<T> dx;  ///< it has no columns if it is not wanted
  partial_sums<float> of_norm;
  bool wants_dn;

  /// For weight_gradient_kernel, by position, if not null: n, and the mask's factors, padded to whole tiles.
  matrix<Arithmetic> n;
  float* factors;

  /// The gradients of n and of x from other uses, if not null.
  row_set<const T> other_dn = {}, other_dx = {};

  [[nodiscard]] bool has_whole_rows() const {
    return (is_stage || has_whole_packets(dy[0])) && has_whole_packets(dx) && has_whole_packets(other_dn) &&
           has_whole_packets(other_dx);
  }

  template <class Place>
  [[nodiscard]] HEDDLE_DEVICE auto open_dy(const Place& place, int layer) const {
    if constexpr (is_stage) {
      return place.open_columns(dy[layer]);
    } else {
      return place.open(dy[0]);
    }
  }
};

inline constexpr int gradient_warpgroups = 2;

template <bool IsWhole, class T, class Arithmetic, int Count, class Order, class Activation>
static __global__ void __launch_bounds__(resident_launch_bound<gradient_warpgroups>, 1)
    input_gradient_kernel(const __grid_constant__ layer_stack<T, Count, Order> stack,
                          const __grid_constant__ input_gradient_problem<T, Arithmetic, Count, Activation> problem,
                          const __grid_constant__ resident_plan plan) {
#if HEDDLE_HAS_WGMMA
  using storage = resident_storage<Arithmetic, narrow_inputs, gradient_warpgroups>;
  using product = typename storage::product;
  using back_product = block::tile_product<Arithmetic, 64>;
  constexpr bool is_stage = input_gradient_problem<T, Arithmetic, Count, Activation>::is_stage;
  auto& shared = block::dynamic_storage<storage>();
  auto* const tiles = reinterpret_cast<typename product::b_tile*>(&shared + 1);
  resident_block<gradient_warpgroups> own(plan);
  block::large_staging& staging = shared.staging[own.warp];
  const gated_layer<T>& common = stack.layers[0];
  const auto place_of = [&](int tile) { return resident_place<IsWhole>(staging, index_t{tile} * 64, stack.order); };
  const auto prefetch = [&](int tile) {
    const auto place = place_of(tile);
    own.prefetch(common.input.x, stack.order, tile);
    if constexpr (is_stage) {
#pragma unroll
      for (int layer = 0; layer < Count && problem.wants_dn; ++layer)
        problem.open_dy(place, layer).prefetch(0, 64 * most_resident_chunks);
      if (problem.other_dn.data != nullptr) own.prefetch(problem.other_dn, stack.order, tile);
      if (problem.other_dx.data != nullptr) own.prefetch(problem.other_dx, stack.order, tile);
    } else if (problem.wants_dn) {
      own.prefetch(problem.dy[0], stack.order, tile);
    }
    return pending_mask<T>(common.mask, place.rows, common.rows());
  };
  wait_for_previous_kernel();
  launch_dependents();
  pending_mask<T> raw_mask = prefetch(own.first_tile);
  shared.weights.start(stack.list(tiles, own), own.warp, 4 * gradient_warpgroups);
  stack.stage_parameters(shared, own);
  __syncthreads();
  shared.weights.wait(stack.list(tiles, own));

  // A row that the mask leaves out may hold NaN, so it is not read.
  const auto used_rows_of = [&](const auto& place) {
    const auto unmasked = [&](index_t row, float factor) { return factor == 0 ? common.rows() : row; };
    return is_stage ? place.rows : place.rows.map(unmasked, raw_mask.get(common.mask).factors);
  };
  const auto fetch_x = [&](int tile) {
    const auto place = place_of(tile);
    return place.open(common.input.x, used_rows_of(place)).template fetch<narrow_inputs>(0);
  };
  auto pending_x = fetch_x(own.first_tile);
  register_norm_backward of_norm;
#pragma unroll 1
  for (int tile = own.first_tile; tile < plan.row_tiles; tile += own.tile_step) {
    const panel_mask<float> mask = raw_mask.get(common.mask);
    const auto place = place_of(tile);
    const auto used_rows = used_rows_of(place);
    auto dy_rows = problem.open_dy(place, 0);
    auto pending_dy = dy_rows.template fetch<64>(0);
    if (problem.factors != nullptr)
      mask.factors.for_each([&](int row, float factor) { problem.factors[place.first + row] = factor; });
    auto x = pending_x.get(staging);
    const register_norm<T, narrow_inputs> norm(x, common.input, used_rows);
    typename product::a_registers normed[narrow_inputs / 64];
    write_and_copy(normed, norm, x, shared.norm, problem.n, place.first, staging);
    raw_mask = prefetch(tile + own.tile_step);
    if (!problem.wants_dn) {
      pending_x = fetch_x(tile + own.tile_step);
      continue;
    }

    narrow_rows dn;
#pragma unroll 1
    for (int chunk = 0; chunk < own.chunks; ++chunk) {
      const bool is_transposed = stack.weights[stack.layer_of(chunk)].is_transposed();
      auto* const weights = tiles + chunk * stack.steps();
      typename product::sums sums;
      start_layer<product>(sums, shared.biases[chunk], normed, weights, stack.steps(), is_transposed);
      const auto raw_dy = pending_dy.get(staging);
      if (is_stage && chunk + 1 == stack.chunks_per_layer()) dy_rows = problem.open_dy(place, Count - 1);
      pending_dy = dy_rows.template fetch<64>(stack.place_of(chunk + 1) * 64);
      product::finish(sums);
      auto value = sums.template part<64>(0);
      auto gate = sums.template part<64>(64);
      auto dy = raw_dy.part();
      mask.apply(dy);
      differentiate_parts(value, gate, dy, problem.activation);
      typename back_product::a_registers both[2];
      both[0].set(0, value);
      both[1].set(0, gate);
#pragma unroll
      for (int i = 0; i < 2; ++i)
        start_input_gradient<Arithmetic>(
            dn, both[i], [&](int step) -> auto& { return weights[step].panel(i); }, stack.steps(), is_transposed);
#pragma unroll
      for (auto& each : dn) back_product::finish(each);
    }

    // Held all this time, x would take registers that the loop needs.
    const auto x_again = place.open(common.input.x, used_rows).template fetch<narrow_inputs>(0);
    if (is_stage && problem.other_dn.data != nullptr) add_rows(dn, place, problem.other_dn);
    of_norm.apply(dn, norm, x_again.get(staging), shared.norm, common.input);
    if (is_stage && problem.other_dx.data != nullptr) add_rows(dn, place, problem.other_dx);
    pending_x = fetch_x(tile + own.tile_step);
    const auto dx = place.open(problem.dx);
#pragma unroll
    for (int k = 0; k < narrow_inputs; k += 64) place.store(dx, dn[k / 64], k);
  }
  of_norm.write(problem.of_norm);
#endif
}

/// The plan for that kernel, if this file holds it and it suits the layers.
template <class Arithmetic, class Activation, class T, int Count, class Order>
static std::optional<resident_plan> plan_input_gradient(gpu_context& call, const layer_stack<T, Count, Order>& stack) {
  using storage = resident_storage<Arithmetic, narrow_inputs, gradient_warpgroups>;
  const gated_layer<T>& common = stack.layers[0];
  if (common.inputs() < 1 || common.inputs() > narrow_inputs || common.input.x.stride != 1) return {};
  return plan_resident<gradient_warpgroups>(call, input_gradient_kernel<true, T, Arithmetic, Count, Order, Activation>,
                                            stack.positions, Count * ceil_div<index_t>(common.outputs(), 64),
                                            stack.steps() * sizeof(typename storage::product::b_tile),
                                            block::dynamic_storage_bytes<storage>(), 1);
}

/// The parts in which such a plan adds up the gradients of gamma and beta.
inline int warps_of(const resident_plan& plan) { return plan.size.blocks_y * plan.size.threads / warp_size; }

template <class T, class Arithmetic, int Count, class Order, class Activation>
static void input_gradient(gpu_context& call, const resident_plan& plan, layer_stack<T, Count, Order> stack,
                           const input_gradient_problem<T, Arithmetic, Count, Activation>& problem) {
  stack.enable_tma(call.device());
  const bool is_whole = has_whole_packets(stack.input().x) && problem.has_whole_rows();
  call.launch(is_whole ? input_gradient_kernel<true, T, Arithmetic, Count, Order, Activation>
                       : input_gradient_kernel<false, T, Arithmetic, Count, Order, Activation>,
              plan.size, stack, problem, plan);
  add_up<T>(call, problem.of_norm);
}

}  // namespace heddle::detail
