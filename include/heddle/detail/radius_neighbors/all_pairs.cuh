#pragma once

#include <heddle/block/distance_tile.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/radius_neighbors/edges.cuh>
#include <heddle/warp/all_reduce.cuh>

// The two passes in more than three dimensions, over tiles of all pairs.

namespace heddle::detail {

template <class Real, class Filter>
struct all_pairs_problem {
  using real = Real;

  matrix<const Real> p, q;
  set_offsets p_sets, q_sets;
  row_cutoffs<Real> cutoffs;
  Filter filter;

  [[nodiscard]] index_t rows() const { return p.rows; }

  [[nodiscard]] HEDDLE_HOST_DEVICE place_range columns_of(index_t row) const {
    const index_t set = row < p.rows ? p_sets.set_of(row) : -1;
    if (set < 0 || !q_sets.is_valid(set)) return {};
    return {static_cast<int>(q_sets[set]), static_cast<int>(q_sets[set + 1])};
  }

  /// Finite, so that no point at infinity is a neighbour.
  [[nodiscard]] HEDDLE_HOST_DEVICE Real cutoff_of(index_t row) const {
    return smaller(cutoffs[row], largest_finite<Real>);
  }
};

template <class Real>
using pairs_tile = block::distance_tile<Real, warp_size, 256>;

/// A block walks along 32 rows. A warp's lanes hold a row's columns in order, so a vote tells each its edge. `Last` is
/// the counts, or the outputs.
template <class Problem, class Last, class Real = typename Problem::real>
static __global__ void __launch_bounds__(pairs_tile<Real>::threads, 1)
    all_pairs_kernel(const __grid_constant__ Problem problem, const __grid_constant__ Last last) {
  using tile = pairs_tile<Real>;
  constexpr bool counts = std::is_pointer_v<Last>;
  auto& shared = block::dynamic_storage<typename tile::storage>();
  // Each lane keeps the state of one row.
  const index_t top = index_t{blockIdx.x} * warp_size;
  const index_t row = top + lane_id();
  const place_range range = problem.columns_of(row);
  const bool has_columns = range.first < range.end;
  const Real cutoff = has_columns ? problem.cutoff_of(row) : -1;
  edge_range room;
  if constexpr (!counts) room = has_columns ? last.room_for(row) : edge_range{};

  const int end = -warp::all_min(has_columns ? -range.end : 0);
#pragma unroll 1
  for (index_t first = warp::all_min(has_columns ? range.first : INT32_MAX); first < end;
       first += tile::own_columns * warp_size) {
    typename tile::distances own;
    tile::compute(shared, problem.p.from(top, 0), problem.q.from(first, 0), euclidean{}, own);
#pragma unroll
    for (int r = 0; r < tile::own_rows; ++r) {
      const int i = static_cast<int>(top) + tile::row(r);
      const place_range columns = warp::permute(range, tile::row(r));
      const Real reach = warp::permute(cutoff, tile::row(r));
      edge_range left = warp::permute(room, tile::row(r));
#pragma unroll
      for (int c = 0; c < tile::own_columns; ++c) {
        const index_t j = first + tile::column(c);
        const bool is_edge = own[r][c] <= reach && columns.first <= j && j < columns.end &&
                             problem.filter.keeps_on_device(i, static_cast<int>(j), 0);
        const unsigned votes = __ballot_sync(all_lanes, int{is_edge});
        if constexpr (!counts) {
          const index_t edge = left.begin + __popc(votes & ((1U << lane_id()) - 1));
          if (is_edge && edge < left.end) last.write(edge, j, own[r][c], problem.p.row(i), problem.q.row(j));
        }
        left.begin += __popc(votes);
      }
      if (lane_id() == tile::row(r)) room = left;
    }
  }
  if constexpr (counts) {
    if (row < problem.p.rows && lane_id() / tile::own_rows == thread_id() / warp_size) last[row] = room.begin;
  }
}

template <class Real, class Filter, class Last>
static void launch_all_pairs(gpu_context& call, const all_pairs_problem<Real, Filter>& problem, const Last& last) {
  using tile = pairs_tile<Real>;
  call.launch(all_pairs_kernel<all_pairs_problem<Real, Filter>, Last>,
              {ceil_div<index_t>(problem.p.rows, warp_size), tile::threads, sizeof(typename tile::storage)}, problem,
              last);
}

template <class Real, class Filter>
static void count_edges(gpu_context& call, const all_pairs_problem<Real, Filter>& problem, index_t* counts) {
  launch_all_pairs(call, problem, counts);
}

template <class Real, class Filter, class Outputs>
static void fill_edges(gpu_context& call, const all_pairs_problem<Real, Filter>& problem, const Outputs& out) {
  launch_all_pairs(call, problem, out);
}

}  // namespace heddle::detail
