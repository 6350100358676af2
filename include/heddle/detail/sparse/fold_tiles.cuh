#pragma once

#include <heddle/block/csr_fold.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/detail/sparse/partition.cuh>

// The merge-path half of the driver of folds.

namespace heddle::detail {

inline constexpr int fold_threads = 256;

/// How the states of a row are spread over groups of lanes.
struct slicing {
  index_t width;
  int lanes;
  index_t slices;
};

/// The carry-ins and carry-outs of merge path. These are the states of the rows that may span tiles: for each tile its
/// first row's, and its last row's. If those are the same row, only the latter is kept.
template <class State>
struct row_carries {
  State* states;  ///< [tiles, 2, width]
  index_t width;

  [[nodiscard]] HEDDLE_DEVICE State* of(index_t tile, bool is_last) const {
    return states + (2 * tile + int{is_last}) * width;
  }
};

template <class Fold, class Columns, int Capacity>
struct fold_tiles_storage {
  using tile_type = block::csr_tile<fold_threads, Capacity>;
  using fold_type = block::csr_fold<tile_type, Columns, Fold>;

  typename tile_type::storage tile;
  typename fold_type::storage fold;
  index_t next_job;
  // What only the end of a row needs takes no registers.
  typename Fold::state* volatile carries;
  volatile index_t first_row;
  volatile int last_row;
};

/// Staging an edge order takes more registers.
template <class Fold, class Columns>
inline constexpr int fold_blocks = smaller(Fold::blocks_per_sm, is_absent<typename edge_number<Columns>::type> ? 4 : 3);

/// A persistent kernel, whose blocks take jobs from an atomic counter. They go through the whole graph for one slice
/// before the next, so that more of the gathered rows stay cached. A fold with no state may cut each tile into `parts`.
template <class Fold, int Capacity, class Offset, class Columns, class Arguments>
static __global__ void __launch_bounds__(fold_threads, min_blocks_per_sm(fold_blocks<Fold, Columns>))
    fold_tiles_kernel(const __grid_constant__ checked_graph<Offset, Columns> graph,
                      const __grid_constant__ Arguments arguments, slicing by, int parts, graph_partition partition,
                      row_carries<typename Fold::state> carries) {
  using storage = fold_tiles_storage<Fold, Columns, Capacity>;
  auto& shared = block::dynamic_storage<storage>();
  wait_for_previous_kernel();
  launch_dependents();
  index_t jobs_in_slice = partition.found->tiles * (has_state<Fold> ? 1 : parts);
  if (partition.is_broken()) return;

#pragma unroll 1
  for (index_t job = blockIdx.x; job < jobs_in_slice * by.slices;) {
    const index_t slice_number = job / jobs_in_slice;
    const index_t in_slice = job - slice_number * jobs_in_slice;
    const index_t t = has_state<Fold> ? in_slice : in_slice / parts;
    block::csr_position start = partition.starts()[t];
    block::csr_position stop = partition.starts()[t + 1];
    if (thread_id() == 0) {
      const bool has_more = gridDim.x < jobs_in_slice * by.slices;
      shared.next_job = gridDim.x + (has_more ? static_cast<index_t>(atomicAdd(&partition.found->ticket, 1ULL)) : 0);
      shared.first_row = start.row;
      shared.last_row = static_cast<int>(stop.row - start.row);
      shared.carries = carries.of(t, false);
    }
    if constexpr (!has_state<Fold>) {
      const int share = ceil_div(static_cast<int>(stop.edge - start.edge), parts);
      start.edge = smaller(start.edge + (in_slice - t * parts) * share, stop.edge);
      stop.edge = smaller(start.edge + share, stop.edge);
    }
    const typename storage::tile_type tile(shared.tile, start, stop);
    // What is derived from the lanes would otherwise be kept in registers from one job to the next.
    auto lanes = static_cast<unsigned>(by.lanes);
    fence_register(lanes);
    const warp::lane_group group{static_cast<int>(lanes)};
    const typename Fold::slice slice(group.lanes, slice_number, by.width);
    const Fold fold(arguments, slice);
    storage::fold_type::run(shared.fold, tile,
                            csr<const strided<const Offset>&, Columns>{graph.rows.offsets, graph.columns}, fold, group,
                            [&]([[maybe_unused]] int row, [[maybe_unused]] const auto& states) {
                              if constexpr (has_state<Fold>) {
                                const int last_row = shared.last_row;
                                if (row > 0 && row < last_row) {
                                  fold.finish(shared.first_row + row, states, tile.end(row) - tile.begin(row));
                                } else {
                                  auto* const to = shared.carries + (row == last_row ? by.width : 0);
                                  slice.for_each([&](int i) { to[slice.feature(i)] = states[i]; });
                                }
                              }
                            });
    job = shared.next_job;
    jobs_in_slice = partition.found->tiles * (has_state<Fold> ? 1 : parts);  // so that it takes no register meanwhile
    __syncthreads();
  }
}

}  // namespace heddle::detail
