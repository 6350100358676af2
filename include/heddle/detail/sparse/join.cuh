#pragma once

#include <heddle/detail/sparse/feature_slice.cuh>
#include <heddle/detail/sparse/partition.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::detail {

/// The carry-ins and carry-outs of merge path. These are the states of the rows that may span tiles: for each tile its
/// first row's, and its last row's. If those are the same row, only the latter is kept.
template <class State>
struct row_carries {
  using slice = feature_slice<4, false>;

  State* states;  ///< [tiles, 2, features]
  index_t features;

  [[nodiscard]] HEDDLE_HOST_DEVICE matrix<State> of(bool last) const {
    return {states + (last ? features : 0), 0, features, 2 * features, 1};
  }

  /// Stores a row of a tile if it is the first or the last, and returns whether it is.
  template <class Tile, class Slice>
  HEDDLE_DEVICE bool store_if_carried(index_t t, const Tile& tile, int row, const Slice& part,
                                      const State (&own)[Slice::items]) const {
    if (row > 0 && row < tile.rows() - 1) return false;
    State* to = &of(row == tile.rows() - 1)(t, 0);
    part.for_each([&](int i) { to[part.feature(i)] = own[i]; });
    return true;
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE constexpr int lanes() const {
    return lanes_to_cover(ceil_div<index_t>(features, slice::items));
  }
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t slices() const {
    return ceil_div<index_t>(features, lanes() * slice::items);
  }

  /// For each tile whose first row ends in it, a warp combines that row's parts in a fixed order, and some of its lanes
  /// call finish(tile, row, slice, states). The grid is warp_grid(tiles * slices()). The kernel may start early, once
  /// the partition is done.
  template <class Offset, class Reducer, class Finish>
  HEDDLE_DEVICE void join(const checked_rows<Offset>& rows, const graph_partition& partition, const Reducer& reducer,
                          Finish finish) const {
    const int width = lanes();
    for_each_warp_job(partition.tiles * slices(), [&](index_t job) {
      const index_t t = job / slices();
      const index_t row = partition.starts[t].row;
      if (partition.starts[t + 1].row == row) return;
      const slice part(width, job % slices(), features);
      State all[slice::items];
#pragma unroll
      for (State& state : all) state = reducer.identity();
      const index_t first = partition.tile_of(rows, row, rows.offsets[row]);
      wait_for_previous_kernel();
#pragma unroll 4
      for (index_t k = first + lane_id() / width; k <= t; k += warp_size / width) {
        const State* from = &of(k < t)(k, 0);
        State more[slice::items];
#pragma unroll
        for (int i = 0; i < slice::items; ++i) more[i] = part.has(i) ? from[part.feature(i)] : reducer.identity();
#pragma unroll
        for (int i = 0; i < slice::items; ++i) all[i] = reducer.combine(all[i], more[i]);
      }
#pragma unroll
      for (State& state : all) state = warp::all_reduce(state, reducer, width);
      if (lane_id() < width) finish(t, row, part, all);
    });
    wait_for_previous_kernel();  // so that the end of this kernel is the end of both
  }
};

}  // namespace heddle::detail
