#pragma once

#include <heddle/detail/sparse/partition.cuh>
#include <heddle/detail/sparse/scales.cuh>
#include <heddle/detail/sparse/spmm_terms.cuh>
#include <heddle/warp/csr_row.cuh>

namespace heddle::detail {

/// How a warp that works alone on a row holds its features. A small graph waits on each warp's instructions,
/// so narrow slices and more warps are faster.
struct warp_slice {
  static constexpr int lanes = 8;
  static constexpr int items = 4;

  static HEDDLE_HOST_DEVICE index_t count(index_t features) { return ceil_div<index_t>(features, lanes * items); }
};

template <class Other>
HEDDLE_DEVICE void prefetch_edge(const Other& /*stores_nothing*/, index_t /*edge*/) {}
template <class Column>
HEDDLE_DEVICE void prefetch_edge(const checked_columns<Column>& columns, index_t edge) {
  prefetch(&columns.stored[edge]);
}
template <class Value>
HEDDLE_DEVICE void prefetch_edge(const stored_scale<Value>& scale, index_t edge) {
  prefetch(&scale.values[edge]);
}

/// A warp per row. It needs no scratch and trusts no offset, but a hub keeps one warp busy for long.
template <bool Packed, class Problem>
HEDDLE_DEVICE void spmm_by_rows(const Problem& problem, const divisor& by_slices) {
  for_each_warp_job(problem.rows.size() * warp_slice::count(problem.y.columns), [&](index_t job) {
    const divisor::result place = by_slices.divide(job);
    const index_t row = place.quotient;
    const feature_slice<warp_slice::items, Packed> slice(warp_slice::lanes, place.remainder, problem.y.columns);
    // Offsets lead to columns, and those to x. Each warp asks for a share of the last two, so that only one trip to
    // memory is waited for.
    if (row < problem.x.rows && slice.has(0)) prefetch(&problem.x(row, slice.feature(0)));
    if (const index_t edge = job * warp_size + lane_id(); edge < problem.rows.edge_count) {
      prefetch_edge(problem.columns, edge);
      prefetch_edge(problem.scale, edge);
    }
    const edge_range edges = problem.rows[row];
    const spmm_terms terms(problem, slice);
    typename Problem::state states[warp_slice::items];
    warp::reduce_row<warp_slice::lanes>(
        states, problem.reducer, edges.begin, edges.end,
        [&](index_t edge) { return problem.columns.resolve(problem.columns[edge], edge); },
        [&](index_t edge, index_t column) { return convert<typename Problem::real>(problem.scale(row, column, edge)); },
        [&](index_t edge, auto column) { return terms.load(edge, column); });
    if (lane_id() < warp_slice::lanes) terms.finish(row, states, edges.end - edges.begin);
  });
}

template <class Problem, bool Packed>
static __global__ void __launch_bounds__(sparse_threads, 1)
    spmm_by_rows_kernel(const __grid_constant__ Problem problem, divisor by_slices) {
  spmm_by_rows<Packed>(problem, by_slices);
}

}  // namespace heddle::detail
