#pragma once

#include <heddle/core/gpu_context.cuh>
#include <heddle/core/options.cuh>
#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/sparse/spmm_merge_path.cuh>

namespace heddle::detail {

/// The tuning table: lanes per slice of features, by how many it would take to hold a row of x. Rows that need several
/// slices get narrow ones, more of which stay cached.
constexpr int spmm_lanes(index_t to_hold_row) {
  if (to_hold_row <= 1) return 1;
  return to_hold_row <= warp_size ? larger(lanes_to_cover(to_hold_row), 4) : 16;
}

inline constexpr int default_spmm_capacity = 2048;

/// Whether a packed feature_slice of that many items suits x and y.
template <class Problem>
bool moves_in_packets(const Problem& problem, int items) {
  const index_t unbroken_run = Problem::has_head_weights ? problem.heads.features : problem.y.columns;
  return unbroken_run % items == 0 && problem.x.rows_align_to(items) && problem.y.rows_align_to(items);
}

/// Up to `capacity` items for each tile: as many as make the tiles of all slices fill their last wave of blocks.
inline int even_tile_items(index_t items, index_t slices, index_t wave, int capacity) {
  constexpr int least = 256;
  const index_t tiles = round_up(ceil_div<index_t>(items, capacity) * slices, wave) / slices;
  return static_cast<int>(larger<index_t>(ceil_div(items, tiles), least));
}

template <int Capacity, int Lanes, class Problem>
static void spmm_merge_path(gpu_context& call, const Problem& problem) {
  using state = typename Problem::state;
  constexpr int items = spmm_items<Problem>;
  const index_t features = problem.y.columns;
  const index_t edges = problem.rows.edge_count;
  const index_t slices = ceil_div<index_t>(features, Lanes * items);
  const bool packed = moves_in_packets(problem, items);
  const index_t wave = spmm_blocks<Problem, Lanes>(packed) * call.device().multiprocessors;
  const auto scratch =
      partition_graph(call, problem.rows, even_tile_items(problem.rows.size() + edges, slices, wave, Capacity));
  const graph_partition partition = scratch.get();
  const auto states = call.scratch<state>(2 * partition.tiles * features);
  const row_carries<state> carries{states.get(), features};
  const bool caches_scales =
      reads_at_random<decltype(problem.scale)> && slices > 2 && edges <= problem.y.rows * features;
  const auto scales = call.scratch<typename Problem::real>(caches_scales ? edges : 0);
  call.require(partition.tiles <= grid::max_blocks, "the graph has more tiles than the limit of ", grid::max_blocks);

  grid size{partition.tiles, sparse_threads, sizeof(spmm_storage<Problem, Capacity, Lanes>)};
  for (index_t first = 0; first < slices; first += size.blocks_y) {
    size.blocks_y = caches_scales && first == 0 ? 1 : static_cast<int>(smaller(slices - first, grid::max_blocks_y));
    call.launch(packed ? spmm_merge_path_kernel<Problem, Capacity, Lanes, true>
                       : spmm_merge_path_kernel<Problem, Capacity, Lanes, false>,
                dependent(call, size), first, problem, partition, carries, scales.get());
  }
  call.launch(spmm_join_kernel<Problem>, dependent(call, warp_grid(partition.tiles * carries.slices())), problem,
              partition, carries, divisor(warp_slice::count(features)));
}

/// Features is the width of problem.x if the view's type fixes it, else -1.
template <index_t Features, class Problem, class Tile>
static void run_spmm(gpu_context& call, const Problem& problem, Tile /*tile*/) {
  constexpr index_t items = spmm_items<Problem>;
  if constexpr (!is_absent<Tile>) {
    constexpr int wide = packet_size<typename Problem::element>;
    static_assert(Tile::second % wide == 0 && is_lane_group<Tile::second / wide>,
                  "heddle::spmm: a tile's features must be 16 bytes times a power of two up to 32");
    spmm_merge_path<Tile::first, lanes_to_cover(Tile::second / items)>(call, problem);
  } else if (problem.rows.edge_count <= small_graph_edges) {
    const index_t slices = warp_slice::count(problem.y.columns);
    call.launch(moves_in_packets(problem, warp_slice::items) ? spmm_by_rows_kernel<Problem, true>
                                                             : spmm_by_rows_kernel<Problem, false>,
                warp_grid(problem.y.rows * slices, /*threads=*/64), problem, divisor(slices));
  } else if constexpr (Features >= 0) {
    spmm_merge_path<default_spmm_capacity, spmm_lanes(ceil_div(Features, items))>(call, problem);
  } else {
    const int lanes = spmm_lanes(ceil_div(problem.y.columns, items));
    if (lanes == 1) spmm_merge_path<default_spmm_capacity, 1>(call, problem);
    if (lanes == 4) spmm_merge_path<default_spmm_capacity, 4>(call, problem);
    if (lanes == 8) spmm_merge_path<default_spmm_capacity, 8>(call, problem);
    if (lanes == 16) spmm_merge_path<default_spmm_capacity, 16>(call, problem);
    if (lanes == 32) spmm_merge_path<default_spmm_capacity, 32>(call, problem);
  }
}

}  // namespace heddle::detail
