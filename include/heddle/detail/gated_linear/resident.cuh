#pragma once

#include <heddle/block/pipeline.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/block/tile_product.cuh>
#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/gated_linear/panel_place.cuh>
#include <heddle/detail/gated_linear/register_norm.cuh>

// The forward pass for narrow rows and 16-bit arithmetic, on Hopper. There the norm and the epilogue cost more than the
// products, and a main loop's consumers, which keep in step, cannot hide their latency. So the weights stay in shared
// memory, and four warpgroups work on their own: each brings in 64 rows, normalises them in registers, and multiplies
// them by each chunk of the weights. A chunk is 64 outputs of the value and of the gate.

namespace heddle::detail {

inline constexpr int resident_inputs = 128;  ///< the most that leave registers for so many warpgroups
inline constexpr int resident_warpgroups = 4;
inline constexpr int resident_threads = resident_warpgroups * warpgroup_size;

struct resident_plan {
  int row_tiles;
  int chunks, chunks_per_block;
  int groups;            ///< neighbouring blocks that take the same rows, for other chunks
  int x_steps, w_steps;  ///< tiles that cover the inputs
  int x_stages;          ///< of each warpgroup; a multiple of x_steps
};

/// The tiles of x follow it, and then those of the weights.
template <class T, class Arithmetic>
struct alignas(swizzle_alignment) resident_storage {
  using product = block::tile_product<Arithmetic, 128>;
  using x_tile = block::shared_tile<T, 64>;
  using x_ring = block::pipeline<x_tile>;
  using w_ring = block::pipeline<typename product::b_tile>;
  static constexpr int max_chunks = 8;

  typename x_ring::storage x[resident_warpgroups];
  typename w_ring::storage w;
  block::store_staging staging[resident_threads / warp_size];
  alignas(packet_bytes) float gamma[resident_inputs], beta[resident_inputs], biases[max_chunks][128];
};

/// The whole block brings in its chunks of the weights and biases, and the norm. It ends with a barrier.
template <class Storage, class Tile, class T>
HEDDLE_DEVICE void load_parameters(Storage& shared, Tile* tiles, const block::tile_source<T>& weights,
                                   const gated_layer<T>& layer, int first_chunk, int chunks, int steps, int warpgroup) {
  const typename Storage::w_ring ring(shared.w, tiles, chunks * steps, weights);
  typename Storage::w_ring::position at;
  if (thread_id() == 0) ring.initialize(1);
  __syncthreads();
#pragma unroll 1
  for (int i = 0; i < chunks * steps; ++i, at = ring.next(at)) {
    if constexpr (is_16_bit<T>) {
      if (i % resident_warpgroups == warpgroup) ring.fill(at, weights, first_chunk + i / steps, i % steps);
    } else {
      ring.pack(tiles[i], weights, first_chunk + i / steps, i % steps);
    }
  }
#pragma unroll 1
  for (int k = thread_id(); k < steps * 64; k += resident_threads) {
    shared.gamma[k] = k < layer.inputs() ? layer.input.norm.gamma[k] : 0;
    shared.beta[k] = k < layer.inputs() ? layer.input.norm.beta[k] : 0;
  }
#pragma unroll 1
  for (int i = thread_id(); i < chunks * 128; i += resident_threads) {
    const index_t output = index_t{first_chunk + i / 128} * 64 + i % 64;
    shared.biases[i / 128][i % 128] =
        output < layer.outputs() ? (i % 128 < 64 ? layer.value : layer.gate).bias[output] : 0;
  }
  Storage::product::publish();
  __syncthreads();
  at = {};
#pragma unroll 1
  for (int i = 0; i < chunks * steps && is_16_bit<T>; ++i, at = ring.next(at)) static_cast<void>(ring.wait(at));
}

/// Where it was built without wgmma its launch bound is one warp, which is how the host can tell.
template <class T, class Arithmetic, class Epilogue>
static __global__ void __launch_bounds__(HEDDLE_HAS_WGMMA ? resident_threads : warp_size, 1)
    resident_kernel(const __grid_constant__ block::tile_source<T> x,
                    const __grid_constant__ block::tile_source<T> weights, const __grid_constant__ gated_layer<T> layer,
                    const __grid_constant__ Epilogue epilogue, const __grid_constant__ resident_plan plan) {
#if HEDDLE_HAS_WGMMA
  using storage = resident_storage<T, Arithmetic>;
  using product = typename storage::product;
  wait_for_previous_kernel();
  launch_dependents();
  auto& shared = block::dynamic_storage<storage>();
  auto* const x_tiles = reinterpret_cast<typename storage::x_tile*>(&shared + 1);
  auto* const w_tiles = reinterpret_cast<typename product::b_tile*>(x_tiles + resident_warpgroups * plan.x_stages);
  const int warp = warp::permute(thread_id() / warp_size, 0);  // tells the compiler that it is uniform
  const int first_chunk = static_cast<int>(blockIdx.x) % plan.groups * plan.chunks_per_block;
  const int chunks = smaller(plan.chunks_per_block, plan.chunks - first_chunk);
  const typename storage::x_ring ring(shared.x[warp / 4], x_tiles + warp / 4 * plan.x_stages, plan.x_stages, x);
  if (thread_id() % warpgroup_size == 0) ring.initialize(4);
  load_parameters(shared, w_tiles, weights, layer, first_chunk, chunks, plan.w_steps, warp / 4);

  // A turn of the loop multiplies one tile of rows, and asks for the one that is `lead` ahead.
  const int row_blocks = static_cast<int>(gridDim.x) / plan.groups;
  const int stride = resident_warpgroups * row_blocks;
  const int lead = plan.x_stages / plan.x_steps * stride;
  typename storage::x_ring::position filled;
  typename storage::x_ring::position taken;
#pragma unroll 1
  for (int tile = warp / 4 * row_blocks + static_cast<int>(blockIdx.x) / plan.groups - lead; tile < plan.row_tiles;
       tile += stride) {
    const index_t first_row = index_t{tile} * 64;
    typename product::a_registers normed[resident_inputs / 64];
    pending_mask<T> raw_mask;
    if (tile >= 0) {
      raw_mask = {layer, first_row};
      const auto* first = &ring.wait(taken, false);
      auto at = taken;
#pragma unroll 1
      for (int step = 1; step < plan.x_steps; ++step) static_cast<void>(ring.wait(at = ring.next(at), false));
      register_norm<T, resident_inputs>(first, layer.input, first_row).write(normed, shared.gamma, shared.beta);
#pragma unroll 1
      for (int step = 0; step < plan.x_steps; ++step, taken = ring.next(taken)) ring.release(taken);
    }
#pragma unroll 1
    for (int step = 0; step < plan.x_steps && tile + lead < plan.row_tiles; ++step, filled = ring.next(filled)) {
      ring.prefetch(x, tile + lead + stride, step);
      ring.fill(filled, x, tile + lead, step);
    }
    if (tile < 0) continue;

    const panel_mask<float> mask = raw_mask.get(layer);
#pragma unroll 1
    for (int chunk = 0; chunk < chunks; ++chunk) {
      const block::product_layout layout{false, weights.is_transposed()};
      typename product::sums sums;
      sums.zip([](float& sum, float bias) { sum = bias; }, shared.biases[chunk]);
#pragma unroll
      for (int step = 0; step < resident_inputs / 64; ++step) {
        if (step == 0 || step < plan.w_steps)
          product::start(sums, normed[step], w_tiles[chunk * plan.w_steps + step], layout);
      }
      product::finish(sums);
      auto value = sums.template part<64>(0);
      auto gate = sums.template part<64>(64);
      epilogue(panel_place<float>{shared.staging[warp], first_row, index_t{first_chunk + chunk} * 64}, value, gate,
               mask);
    }
  }
#endif
}

/// Launches that kernel and returns true, if this file holds it and it suits the layer.
template <class Arithmetic, class T, class Epilogue>
static bool try_resident(gpu_context& call, block::tile_source<T> x, block::tile_source<T> weights,
                         const gated_layer<T>& layer, const Epilogue& epilogue) {
  using storage = resident_storage<T, Arithmetic>;
  const auto kernel = resident_kernel<T, Arithmetic, Epilogue>;
  const device_state& device = call.device();
  const index_t row_tiles = ceil_div<index_t>(layer.rows(), 64);
  const index_t chunks = ceil_div<index_t>(layer.outputs(), 64);
  if (layer.inputs() < 1 || layer.inputs() > resident_inputs || x.is_transposed() || row_tiles > INT32_MAX / 2 ||
      chunks > INT32_MAX / 2)
    return false;
  if (row_tiles * chunks < 2 * device.multiprocessors || call.launch_bound(kernel) != resident_threads) return false;

  const int x_steps = x.steps();
  const int w_steps = ceil_div(static_cast<int>(layer.inputs()), 64);
  const int chunk_bytes = w_steps * int{sizeof(typename storage::product::b_tile)};
  const int turn_bytes = resident_warpgroups * x_steps * int{sizeof(typename storage::x_tile)};
  const int room = device.shared_bytes_per_block - static_cast<int>(block::dynamic_storage_bytes<storage>());
  const int most_chunks = smaller((room - turn_bytes) / chunk_bytes, storage::max_chunks);
  // Blocks share out the chunks when those do not fit in one, or when the rows are too few to fill the device.
  const index_t to_fill = resident_warpgroups * device.multiprocessors / row_tiles;
  const int chunks_per_block =
      static_cast<int>(ceil_div(chunks, larger(ceil_div<index_t>(chunks, most_chunks), to_fill)));
  const int groups = ceil_div(static_cast<int>(chunks), chunks_per_block);
  if (groups > device.multiprocessors || 4 * row_tiles < resident_warpgroups * (device.multiprocessors / groups))
    return false;
  const int turns = smaller((room - chunks_per_block * chunk_bytes) / turn_bytes, 4);
  const std::size_t bytes =
      block::dynamic_storage_bytes<storage>() + turns * turn_bytes + chunks_per_block * chunk_bytes;
  x.enable_tma(device);
  if constexpr (is_16_bit<T>) weights.enable_tma(device);
  const index_t blocks = smaller<index_t>(row_tiles, device.multiprocessors / groups) * groups;
  call.launch(kernel, dependent(call, {blocks, resident_threads, bytes}), x, weights, layer, epilogue,
              resident_plan{static_cast<int>(row_tiles), static_cast<int>(chunks), chunks_per_block, groups, x_steps,
                            w_steps, turns * x_steps});
  return true;
}

}  // namespace heddle::detail
