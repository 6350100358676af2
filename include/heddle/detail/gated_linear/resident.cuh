#pragma once

#include <cuda/std/array>

#include <heddle/detail/gated_linear/resident_block.cuh>

// The forward pass with resident weights.

namespace heddle::detail {

/// Count layers of one shape that read the same rows, at that many positions.
template <class T, int Count, class Order>
struct layer_stack {
  cuda::std::array<block::tile_source<T>, Count> weights;  ///< the value's and the gate's, side by side
  cuda::std::array<gated_layer<T>, Count> layers;
  Order order;
  index_t positions;

  [[nodiscard]] HEDDLE_HOST_DEVICE const normed_rows<T>& input() const { return layers[0].input; }
  [[nodiscard]] HEDDLE_HOST_DEVICE int steps() const { return ceil_div(static_cast<int>(layers[0].inputs()), 64); }
  [[nodiscard]] HEDDLE_HOST_DEVICE int chunks_per_layer() const {
    return static_cast<int>(ceil_div<index_t>(layers[0].outputs(), 64));
  }

  /// Which layer a chunk belongs to, and which of that one's chunks it is.
  [[nodiscard]] HEDDLE_DEVICE int layer_of(int chunk) const { return Count > 1 ? int{chunk >= chunks_per_layer()} : 0; }
  [[nodiscard]] HEDDLE_DEVICE int place_of(int chunk) const { return chunk - layer_of(chunk) * chunks_per_layer(); }

  void enable_tma(const device_state& device) {
    if constexpr (is_16_bit<T>) {
      for (auto& each : weights) each.enable_tma(device);
    }
  }

  /// The list of a block's chunks, for resident_weights.
  template <class Tile, class Block>
  HEDDLE_DEVICE auto list(Tile* tiles, const Block& own) const {
    return [this, tiles, &own](const auto& visit) {
#pragma unroll 1
      for (int i = 0; i < own.chunks; ++i)
        visit(i, tiles + i * steps(), weights[layer_of(own.first_chunk + i)], place_of(own.first_chunk + i), steps());
    };
  }

  /// Brings in the norm, and the biases of a block's chunks.
  template <class Storage, class Block>
  HEDDLE_DEVICE void stage_parameters(Storage& shared, Block& own) const {
    own.stage(shared.norm, input());
#pragma unroll 1
    for (int i = 0; i < 2 * own.chunks; ++i) {
      const gated_layer<T>& layer = layers[layer_of(own.first_chunk + i / 2)];
      own.stage(shared.biases[i / 2] + i % 2 * 64, (i % 2 == 0 ? layer.value : layer.gate).bias,
                index_t{place_of(own.first_chunk + i / 2)} * 64, layer.outputs(), 64);
    }
  }
};

/// The tiles of the weights follow it.
template <class Arithmetic, int Inputs, int Warpgroups = 5 - Inputs / narrow_inputs>
struct alignas(swizzle_alignment) resident_storage {
  using product = block::tile_product<Arithmetic, 128>;
  static constexpr int warpgroups = Warpgroups;

  resident_weights<typename product::b_tile> weights;
  block::large_staging staging[4 * Warpgroups];
  norm_table<Inputs> norm;
  alignas(packet_bytes) float biases[most_resident_chunks][128];
};

template <class Arithmetic, int Inputs, bool IsWhole, class T, int Count, class Order, class Epilogue>
static __global__ void __launch_bounds__(resident_launch_bound<resident_storage<Arithmetic, Inputs>::warpgroups>, 1)
    resident_kernel(const __grid_constant__ layer_stack<T, Count, Order> stack,
                    const __grid_constant__ cuda::std::array<Epilogue, std::size_t{Count}> epilogues,
                    const __grid_constant__ resident_plan plan) {
#if HEDDLE_HAS_WGMMA
  using storage = resident_storage<Arithmetic, Inputs>;
  using product = typename storage::product;
  auto& shared = block::dynamic_storage<storage>();
  auto* const tiles = reinterpret_cast<typename product::b_tile*>(&shared + 1);
  resident_block<storage::warpgroups> own(plan);
  const gated_layer<T>& common = stack.layers[0];
  wait_for_previous_kernel();
  launch_dependents();
  const auto place_of = [&](int tile) {
    return resident_place<IsWhole>(shared.staging[own.warp], index_t{tile} * 64, stack.order);
  };
  own.prefetch(common.input.x, stack.order, own.first_tile);
  shared.weights.start(stack.list(tiles, own), own.warp, 4 * storage::warpgroups);
  stack.stage_parameters(shared, own);
  auto next = place_of(own.first_tile);
  auto x = next.open(common.input.x).template fetch<Inputs>(0);
  pending_mask<T> raw_mask(common.mask, next.rows, common.rows());
  __syncthreads();
  if (own.first_tile >= plan.row_tiles) shared.weights.wait(stack.list(tiles, own));

#pragma unroll 1
  for (int tile = own.first_tile; tile < plan.row_tiles; tile += own.tile_step) {
    const auto place = next;
    typename product::a_registers normed[Inputs / 64];
    normalize_into(normed, x.get(*place.staging), common.input, place.rows, shared.norm);
    const panel_mask<float> mask = raw_mask.get(common.mask);
    if (tile == own.first_tile) shared.weights.wait(stack.list(tiles, own));
    own.prefetch(common.input.x, stack.order, tile + own.tile_step);
    own.take_turn(tile);

    const auto run_chunk = [&](int i, const auto& finish, const auto&... before_store) {
      typename product::sums sums;
      start_layer<product>(sums, shared.biases[i], normed, tiles + i * stack.steps(), stack.steps(),
                           stack.weights[stack.layer_of(own.first_chunk + i)].is_transposed());
      if constexpr (sizeof...(before_store) > 0) own.pass_turn(tile);
      product::finish(sums);
      auto value = sums.template part<64>(0);
      auto gate = sums.template part<64>(64);
      finish(index_t{stack.place_of(own.first_chunk + i)} * 64, value, gate, mask, before_store...);
    };
#pragma unroll 1
    for (int i = 0;;) {
      const int layer = stack.layer_of(own.first_chunk + i);
      const auto finish = epilogues[layer].at(place);
#pragma unroll 1
      for (; i + 1 < own.chunks && stack.layer_of(own.first_chunk + i) == layer; ++i) run_chunk(i, finish);
      if (stack.layer_of(own.first_chunk + i) != layer) continue;
      run_chunk(i, finish, [&] {
        next = place_of(tile + own.tile_step);
        x = next.open(common.input.x).template fetch<Inputs>(0);
        raw_mask = {common.mask, next.rows, common.rows()};
      });
      break;
    }
  }
#endif
}

/// Launches that kernel and returns true, if this file holds it and it suits the layers.
template <class Arithmetic, int Inputs = narrow_inputs, class T, int Count, class Order, class Epilogue>
static bool try_resident(gpu_context& call, layer_stack<T, Count, Order> stack,
                         const cuda::std::array<Epilogue, std::size_t{Count}>& epilogues) {
  using storage = resident_storage<Arithmetic, Inputs>;
  const gated_layer<T>& common = stack.layers[0];
  if constexpr (Inputs < wide_inputs) {
    if (common.inputs() > Inputs) return try_resident<Arithmetic, Inputs + narrow_inputs>(call, stack, epilogues);
  }
  if (common.inputs() < 1 || common.inputs() > Inputs || common.input.x.stride != 1) return false;
  auto kernel = resident_kernel<Arithmetic, Inputs, true, T, Count, Order, Epilogue>;
  if (!has_whole_packets(common.input.x) || !epilogues[0].has_whole_rows()) {
    if (Inputs == wide_inputs) return false;
    kernel = resident_kernel<Arithmetic, smaller(Inputs, 2 * narrow_inputs), false, T, Count, Order, Epilogue>;
  }
  const index_t chunks = Count * ceil_div<index_t>(common.outputs(), 64);
  // Each group of blocks normalises the rows again.
  constexpr int most_wide_groups = Inputs < wide_inputs ? 4 : Count;
  constexpr int most_groups = Inputs <= narrow_inputs ? INT32_MAX : most_wide_groups;
  const auto plan = plan_resident<storage::warpgroups>(call, kernel, stack.positions, chunks,
                                                       stack.steps() * sizeof(typename storage::product::b_tile),
                                                       block::dynamic_storage_bytes<storage>(), most_groups);
  if (!plan) return false;
  // With little work for each block, it does not pay to load all its weights first, unless that spares a launch.
  const int multiprocessors = call.device().multiprocessors;
  const bool has_few_rows = Inputs > narrow_inputs ? plan->row_tiles < 6 * multiprocessors
                                                   : plan->row_tiles < multiprocessors / plan->size.blocks;
  if (Count == 1 && has_few_rows) return false;
  stack.enable_tma(call.device());
  call.launch(kernel, plan->size, stack, epilogues, *plan);
  return true;
}

}  // namespace heddle::detail
