#pragma once

#include <heddle/arch/dependent_launch.cuh>
#include <heddle/block/csr_tile.cuh>
#include <heddle/core/divisor.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/common/checked_csr.cuh>

namespace heddle::detail {

inline constexpr int sparse_threads = 256;

/// Up to this many edges, one launch with a warp per row beats several that balance the load.
inline constexpr index_t small_graph_edges = 16384;

/// Where each block::csr_tile of a graph starts.
struct graph_partition {
  static constexpr int threads = 1024;
  static constexpr int max_blocks = sparse_threads;

  index_t tiles;
  int items;  ///< in each tile
  divisor by_items;
  int blocks;                   ///< of the partition kernel
  block::csr_position* starts;  ///< [tiles + 1]
  int* broken;                  ///< [blocks]: whether each saw a broken offset, in which case `starts` means nothing

  /// The tile that holds the item which follows `rows` rows and the edges before `edge`.
  template <class Offset>
  [[nodiscard]] HEDDLE_DEVICE index_t tile_of(const checked_rows<Offset>& all, index_t rows, index_t edge) const {
    return by_items.divide(rows + edge - all.offsets[0]).quotient;
  }

  /// All threads of a block of sparse_threads call. It has a barrier.
  [[nodiscard]] HEDDLE_DEVICE bool is_broken() const {
    return __syncthreads_or(thread_id() < blocks ? broken[thread_id()] : 0) != 0;
  }
};

/// Each row announces the tiles that start within it. That checks every offset, and takes one trip to memory where
/// csr_tile::start_of takes many.
template <class Offset>
static __global__ void __launch_bounds__(graph_partition::threads)
    partition_kernel(const __grid_constant__ checked_rows<Offset> rows, graph_partition partition) {
  launch_dependents();
  const index_t base = rows.offsets[0];
  const index_t step = index_t{gridDim.x} * graph_partition::threads;
  int broken = 0;
#pragma unroll 1
  for (index_t row = index_t{blockIdx.x} * graph_partition::threads + thread_id(); row <= rows.size(); row += step) {
    // One row past the last takes the tiles that are left over when the offsets do not use all the edges.
    const bool is_past = row == rows.size();
    const edge_range edges{rows.offsets[row], rows.offsets[is_past ? row : row + 1]};
    if (!rows.is_valid(edges) || !rows.is_valid({base, edges.begin})) {
      broken = 1;
      continue;
    }
    const index_t first = partition.by_items.divide(row + edges.begin - base + partition.items - 1).quotient;
    const index_t last = is_past ? partition.tiles : partition.by_items.divide(row + edges.end - base).quotient;
#pragma unroll 1
    for (index_t tile = first; tile <= last; ++tile) {
      partition.starts[tile] = {row, smaller(base + tile * partition.items - row, edges.end)};
    }
  }
  broken = __syncthreads_or(broken);
  if (thread_id() == 0) partition.broken[blockIdx.x] = broken;
}

/// Owns a partition's scratch.
template <class Offset>
class HEDDLE_PER_MODULE partition_scratch {
 public:
  partition_scratch(gpu_context& call, const checked_rows<Offset>& rows, int items)
      : items_(items),
        tiles_(ceil_div<index_t>(rows.size() + rows.edge_count, items)),
        blocks_(smaller<index_t>(ceil_div<index_t>(rows.offsets.size, graph_partition::threads),
                                 graph_partition::max_blocks)),
        memory_(call.scratch<block::csr_position>(tiles_ + 1 + ceil_div<index_t>(blocks_, flags_per_position))) {}

  [[nodiscard]] graph_partition get() const {
    return {tiles_,          items_,
            divisor(items_), static_cast<int>(blocks_),
            memory_.get(),   reinterpret_cast<int*>(memory_.get() + tiles_ + 1)};
  }

 private:
  static constexpr int flags_per_position = sizeof(block::csr_position) / sizeof(int);

  int items_;
  index_t tiles_, blocks_;
  std::unique_ptr<block::csr_position[], gpu_context::scratch_deleter> memory_;
};

template <class Offset>
static partition_scratch<Offset> partition_graph(gpu_context& call, const checked_rows<Offset>& rows, int items) {
  partition_scratch<Offset> scratch(call, rows, items);
  call.launch(partition_kernel<Offset>, {scratch.get().blocks, graph_partition::threads}, rows, scratch.get());
  return scratch;
}

/// Deals `count` jobs out to the warps of a grid of warp_grid(count).
template <class Job>
HEDDLE_DEVICE void for_each_warp_job(index_t count, Job job) {
  const index_t warps = blockDim.x / warp_size;
#pragma unroll 1
  for (index_t i = blockIdx.x * warps + thread_id() / warp_size; i < count; i += gridDim.x * warps) job(i);
}

inline grid warp_grid(index_t count, int threads = sparse_threads) {
  return {ceil_div<index_t>(count, threads / warp_size), threads};
}

/// The fewest lanes, a power of two up to a warp, that cover `count` items.
HEDDLE_HOST_DEVICE constexpr int lanes_to_cover(index_t count) {
  int lanes = 1;
  while (lanes < warp_size && lanes < count) lanes *= 2;
  return lanes;
}

}  // namespace heddle::detail
