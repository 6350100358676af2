#pragma once

#include <heddle/detail/triangle_update/scratch.cuh>

// The last stage with resident weights, as in gated_linear/resident_block.cuh. Its value and its gate read different
// rows, so each has a product of its own.

namespace heddle::detail {

/// What the stage reads, in both directions. The value's things come first, and then the gate's.
template <class T, class Sum>
struct output_layers {
  output_layers(const triangle_layers<T>& p, const planes<const Sum>& sums)
      : weights{p.out.weight, p.out_gate.weight},
        biases{p.out.bias, p.out_gate.bias},
        o(sums, p.norm_out),
        z(p.gate_input()),
        steps{p.hidden() > wide_inputs ? 0 : weights_steps(p.hidden()),
              p.channels() > wide_inputs ? 0 : weights_steps(p.channels())} {}

  cuda::std::array<block::tile_source<T>, 2> weights;
  cuda::std::array<parameter_vector<T>, 2> biases;
  normed_planes<T, Sum> o;
  normed_rows<T> z;
  int steps[2];  ///< 0 for rows that are too wide

  /// The plan for a kernel with that storage, if this file holds it and it suits the layers.
  template <class Storage, class Kernel>
  std::optional<resident_plan> plan(gpu_context& call, Kernel kernel, int most_groups) {
    if (steps[0] < 1 || steps[1] < 1 || z.x.stride != 1) return {};
    const auto result = plan_resident<Storage::warpgroups>(
        call, kernel, o.order.positions(), steps[1], (steps[0] + steps[1]) * sizeof(typename Storage::product::b_tile),
        block::dynamic_storage_bytes<Storage>(), most_groups);
    if constexpr (is_16_bit<T>) {
      for (int i = 0; i < 2 && result; ++i) weights[i].enable_tma(call.device());
    }
    return result;
  }

  /// The tiles of a layer for one of a block's chunks.
  template <class Storage>
  HEDDLE_DEVICE auto* tiles_of(Storage& shared, int chunk, int layer) const {
    return reinterpret_cast<typename Storage::product::b_tile*>(&shared + 1) + chunk * (steps[0] + steps[1]) +
           layer * steps[0];
  }

  /// The list of those, for resident_weights.
  template <class Storage, class Block>
  HEDDLE_DEVICE auto list(Storage& shared, const Block& own) const {
    return [this, &shared, &own](const auto& visit) {
#pragma unroll 1
      for (int i = 0; i < 2 * own.chunks; ++i)
        visit(i, tiles_of(shared, i / 2, i % 2), weights[i % 2], own.first_chunk + i / 2, steps[i % 2]);
    };
  }

  /// Starts to bring in the weights, and brings in all else. The whole block calls, and it ends with a barrier.
  template <class Storage, class Block>
  HEDDLE_DEVICE void stage(Storage& shared, Block& own) const {
    shared.weights.start(list(shared, own), own.warp, 4 * Storage::warpgroups);
    own.stage(shared.norm_of_o, o.by_pair);
    own.stage(shared.norm_of_z, z);
#pragma unroll 1
    for (int i = 0; i < 2; ++i)
      own.stage(shared.biases[i], biases[i], index_t{own.first_chunk} * 64, z.x.columns, 64 * own.chunks);
    __syncthreads();
  }

  /// Starts one layer's product for a chunk.
  template <class Storage, class Registers>
  HEDDLE_DEVICE void start(typename Storage::product::sums& sums, const Registers& rows, Storage& shared, int chunk,
                           int layer) const {
    start_layer<typename Storage::product>(sums, shared.biases[layer] + 64 * chunk, rows,
                                           tiles_of(shared, chunk, layer), steps[layer],
                                           weights[layer].is_transposed());
  }

  /// Asks L2 for a tile's rows.
  template <class Block>
  HEDDLE_DEVICE void prefetch(const Block& own, int tile) const {
    own.prefetch(z.x, o.order, tile);
    block::global_columns<const Sum, true>(o.by_position, index_t{tile} * 64).prefetch(0, wide_inputs);
  }

 private:
  static int weights_steps(index_t inputs) { return static_cast<int>(ceil_div<index_t>(inputs, 64)); }
};

/// For at most that many channels and hidden ones. The tiles of the weights follow it.
template <class Arithmetic, int Channels, int Hidden, int Warpgroups = (Channels + Hidden > 2 * narrow_inputs ? 2 : 3)>
struct alignas(swizzle_alignment) output_storage {
  using product = block::tile_product<Arithmetic, 64>;
  static constexpr int warpgroups = Warpgroups;

  resident_weights<typename product::b_tile, 2 * Channels / 64> weights;
  block::large_staging staging[4 * Warpgroups];
  norm_table<Hidden> norm_of_o;
  norm_table<Channels> norm_of_z;
  alignas(packet_bytes) float biases[2][Channels];
  mbarrier has_read[4 * Warpgroups];
};

/// With `is_clustered`, y is z, and the two blocks of a cluster write different columns of the same rows. So a warp
/// stores nothing until its twin has read them.
template <class Arithmetic, int Channels, int Hidden, bool IsWhole, class T, class Y>
static __global__ void __launch_bounds__(
    resident_launch_bound<output_storage<Arithmetic, Channels, Hidden>::warpgroups>, 1)
    resident_output_kernel(const __grid_constant__ output_layers<T, contraction_t<Arithmetic>> layers,
                           const __grid_constant__ row_set<Y> y, bool adds_residual, bool is_clustered,
                           const __grid_constant__ resident_plan plan) {
#if HEDDLE_HAS_WGMMA
  using storage = output_storage<Arithmetic, Channels, Hidden>;
  using product = typename storage::product;
  constexpr bool loads_both_at_once =
      Channels * sizeof(T) + Hidden * sizeof(contraction_t<Arithmetic>) <= 1024 / (storage::warpgroups - 1);
  auto& shared = block::dynamic_storage<storage>();
  resident_block<storage::warpgroups> own(plan);
  mbarrier& has_read = shared.has_read[own.warp];
  if (lane_id() == 0) has_read.initialize(2);
  // The first stage has waited for whatever wrote z and the parameters, so only o is still to come.
  own.prefetch(layers.z.x, layers.o.order, own.first_tile);
  layers.stage(shared, own);
  if (is_clustered) sync_cluster();
  wait_for_previous_kernel();
  launch_dependents();
  if (own.first_tile >= plan.row_tiles) shared.weights.wait(layers.list(shared, own));

  int parity = 0;
#pragma unroll 1
  for (int tile = own.first_tile; tile < plan.row_tiles; tile += own.tile_step, parity ^= 1) {
    const resident_place<IsWhole> place(shared.staging[own.warp], index_t{tile} * 64, layers.o.order);
    const auto fetch_o = [&] { return place.open_columns(layers.o.by_position).template fetch<Hidden>(0); };
    const auto z = place.open(layers.z.x).template fetch<Channels>(0);
    decltype(fetch_o()) o;
    if constexpr (loads_both_at_once) o = fetch_o();
    typename product::a_registers n[Channels / 64];
    typename product::a_registers m[Hidden / 64];
    normalize_into(n, z.get(*place.staging), layers.z, place.rows, shared.norm_of_z);
    if (is_clustered && elect_one()) {
      has_read.arrive();
      has_read.arrive_in_block(cluster::rank() ^ 1);
    }
    if constexpr (!loads_both_at_once) o = fetch_o();
    normalize_into(m, o.get(*place.staging), layers.o.by_pair, place.rows, shared.norm_of_o);
    if (tile == own.first_tile) shared.weights.wait(layers.list(shared, own));
    if (is_clustered) has_read.wait(parity);
    const auto to = place.open(y);
    layers.prefetch(own, tile + own.tile_step);
    own.take_turn(tile);

#pragma unroll 1
    for (int i = 0; i < own.chunks; ++i) {
      const int column = 64 * (own.first_chunk + i);
      typename product::sums value;
      typename product::sums gate;
      layers.start(gate, n, shared, i, 1);
      product::finish(gate);
      layers.start(value, m, shared, i, 0);
      if (i + 1 == own.chunks) own.pass_turn(tile);
      gate.zip([](float& g) { g = sigmoid{}(g); });
      product::finish(value);
      value.zip([](float& v, float g) { v *= g; }, gate);
      if (adds_residual) value.zip([](float& v, float term) { v += term; }, place.load(place.open(layers.z.x), column));
      place.store(to, value, column);
    }
  }
#endif
}

template <class Arithmetic, int Channels, int Hidden, class T, class Y>
static bool try_output_shape(gpu_context& call, output_layers<T, contraction_t<Arithmetic>>& layers,
                             const row_set<Y>& y, bool adds_residual) {
  if (layers.steps[0] > Hidden / 64 || layers.steps[1] > Channels / 64) return false;
  auto kernel = resident_output_kernel<Arithmetic, Channels, Hidden, true, T, Y>;
  if (!has_whole_packets(layers.z.x) || !has_whole_packets(y)) {
    if (Channels == wide_inputs) return false;
    kernel = resident_output_kernel<Arithmetic, Hidden, Hidden, false, T, Y>;
  }
  auto plan = layers.template plan<output_storage<Arithmetic, Channels, Hidden>>(call, kernel, 2);
  if (!plan) return false;
  if (static_cast<const void*>(y.data) == layers.z.x.data) plan->size.cluster = static_cast<int>(plan->size.blocks);
  call.launch(kernel, plan->size, layers, y, adds_residual, plan->size.cluster > 1, *plan);
  return true;
}

/// Launches that kernel and returns true, if this file holds it and it suits the layers.
template <class Arithmetic, class T, class Y>
static bool try_resident_output(gpu_context& call, const triangle_layers<T>& p,
                                const planes<const contraction_t<Arithmetic>>& o, const row_set<Y>& y) {
  output_layers<T, contraction_t<Arithmetic>> layers(p, o);
  // A warpgroup holds its rows of both z and o in registers, so no shape has more than 512 columns in all.
  return try_output_shape<Arithmetic, narrow_inputs, narrow_inputs>(call, layers, y, p.adds_residual) ||
         try_output_shape<Arithmetic, 2 * narrow_inputs, 2 * narrow_inputs>(call, layers, y, p.adds_residual) ||
         try_output_shape<Arithmetic, wide_inputs, narrow_inputs>(call, layers, y, p.adds_residual);
}

}  // namespace heddle::detail
