#pragma once

#include <heddle/arch/dependent_launch.cuh>
#include <heddle/block/csr_tile.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/common/checked_csr.cuh>
#include <heddle/warp/permute.cuh>

namespace heddle::detail {

struct tiling {
  index_t all_items, tiles;
  int items;  ///< in each tile
};

/// How to cut so many rows and edges into tiles: as large as they may be, while they fill their last wave of blocks.
struct tiling_rule {
  int least, capacity;
  index_t slices, wave;

  /// It never falls as the items grow.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t most_tiles(index_t items) const {
    const index_t even = round_up(ceil_div<index_t>(items, capacity) * slices, wave) / slices;
    return smaller(even, ceil_div<index_t>(items, least));
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE tiling cut(index_t items) const {
    const index_t in_tile = ceil_div(items, most_tiles(items));
    return {items, ceil_div(items, in_tile), static_cast<int>(in_tile)};
  }
};

/// Where each block::csr_tile of a graph starts. The GPU decides how many there are, since only it sees how many of the
/// edges the offsets use.
struct graph_partition {
  static constexpr int threads = 512;
  static constexpr int max_blocks = 256;

  struct alignas(block::csr_position) summary {
    index_t tiles;
    int items;                  ///< in each tile
    unsigned long long ticket;  ///< a counter that starts at 0
    int broken[max_blocks];     ///< whether each block saw a broken offset, in which case all else means nothing
  };

  summary* found = nullptr;  ///< `starts` follow it
  int blocks = 0;            ///< of the partition kernel

  static index_t positions(index_t tiles) { return tiles + 1 + index_t{sizeof(summary) / sizeof(block::csr_position)}; }

  [[nodiscard]] HEDDLE_DEVICE block::csr_position* starts() const {
    return reinterpret_cast<block::csr_position*>(found + 1);
  }

  /// All threads of a block of at least max_blocks call. It has a barrier.
  [[nodiscard]] HEDDLE_DEVICE bool is_broken() const {
    return __syncthreads_or(thread_id() < blocks ? found->broken[thread_id()] : 0) != 0;
  }
};

/// The tiles after `first`, up to `last`, also start within a row.
struct hub_tiles {
  index_t row, first, last;
};

/// Each row announces the tiles that start within it. That checks every offset, and takes one trip to memory where
/// csr_tile::start_of takes many. `guess` is right if the offsets use all of the edges.
template <class Offset>
static __global__ void __launch_bounds__(graph_partition::threads, 2)
    partition_kernel(const __grid_constant__ checked_rows<Offset> rows, tiling_rule rule, tiling guess,
                     graph_partition partition) {
  wait_for_previous_kernel();
  launch_dependents();
  // One row past the last, with no edges, announces the end of the last tile.
  const auto edges_of = [&](index_t row) {
    return edge_range{rows.offsets[smaller(row, rows.size())], rows.offsets[smaller(row + 1, rows.size())]};
  };
  const index_t step = index_t{gridDim.x} * graph_partition::threads;
  index_t row = index_t{blockIdx.x} * graph_partition::threads + thread_id();
  edge_range edges = edges_of(row);
  const edge_range used{rows.offsets[0], rows.offsets[rows.size()]};
  bool is_broken = !rows.is_valid(used);
  const index_t all_items = rows.size() + (is_broken ? 0 : used.end - used.begin);
  const tiling cut = all_items == guess.all_items ? guess : rule.cut(all_items);
  const auto announce = [&](index_t owner, index_t tile) {
    partition.starts()[tile] = {owner, smaller(used.begin + tile * cut.items - owner, used.end)};
  };

#pragma unroll 1
  for (; row - lane_id() <= rows.size(); row += step) {
    const edge_range next = edges_of(row + step);
    is_broken = is_broken || edges.begin < used.begin || edges.end < edges.begin || used.end < edges.end;
    hub_tiles own{row, 0, -1};
    if (!is_broken && row <= rows.size()) {
      own.first = (row + edges.begin - used.begin + cut.items - 1) / cut.items;
      const index_t last_item = row + edges.end - used.begin;
      if (row == rows.size() || own.first * cut.items <= last_item) announce(row, own.first);
      if ((own.first + 1) * cut.items <= last_item) own.last = last_item / cut.items;
    }
#pragma unroll 1
    for (unsigned hubs = __ballot_sync(all_lanes, int{own.first < own.last}); hubs != 0; hubs &= hubs - 1) {
      const hub_tiles hub = warp::permute(own, __ffs(static_cast<int>(hubs)) - 1);
#pragma unroll 1
      for (index_t tile = hub.first + 1 + lane_id(); tile <= hub.last; tile += warp_size) announce(hub.row, tile);
    }
    edges = next;
  }
  const int any_broken = __syncthreads_or(int{is_broken});
  if (thread_id() > 0) return;
  partition.found->broken[blockIdx.x] = any_broken;
  if (blockIdx.x > 0) return;
  partition.found->tiles = cut.tiles;
  partition.found->items = cut.items;
  partition.found->ticket = 0;
}

}  // namespace heddle::detail
