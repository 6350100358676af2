#pragma once

#include <heddle/block/storage.cuh>
#include <heddle/detail/cholesky/tuning.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/common/tile_grid.cuh>
#include <heddle/warp/small_tile.cuh>

// Batched products of small matrices, for the gradients and for orders that do not fit on chip.

namespace heddle::detail {

/// c = scale * (p[0] q[0]^T + p[1] q[1]^T), plus c itself if it `adds`. The second pair may be null.
template <class Real>
struct product_problem {
  matrix_set<Real> c;
  Real scale;
  matrix_set<const Real> p[2], q[2];
  bool adds = false;
  bool is_lower = false;                        ///< c gets zeros above its diagonal
  bool p_is_upper = false, q_is_upper = false;  ///< the entries below its diagonal stand for zeros

  [[nodiscard]] HEDDLE_HOST_DEVICE int terms() const { return p[1].first.data != nullptr ? 2 : 1; }

  /// Where the terms of entry (i, j) begin.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t first_depth(index_t i, index_t j) const {
    return larger<index_t>(p_is_upper ? i : 0, q_is_upper ? j : 0);
  }

  HEDDLE_HOST_DEVICE void store(Real& entry, bool is_above, Real sum) const {
    entry = is_lower && is_above ? Real{0} : scale * sum + (adds ? entry : Real{0});
  }
};

/// Step (matrix, i, j).
template <class Real>
struct product_step {
  product_problem<Real> problem;
  tile_grid<1, 1> entries;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const auto [b, i, j] = entries[at];
    Real sum = 0;
    for (int term = 0; term < problem.terms() && (j <= i || !problem.is_lower); ++term) {
      const strided<const Real> p = problem.p[term][b].row(i);
      const strided<const Real> q = problem.q[term][b].row(j);
      for (index_t k = problem.first_depth(i, j); k < p.size; ++k) sum += p[k] * q[k];
    }
    problem.store(problem.c[b](i, j), j > i, sum);
  }
};

inline constexpr int product_warps = 2;

/// A warp takes 32 x 32 entries.
template <class Real>
static __global__ void __launch_bounds__(product_warps* warp_size)
    product_kernel(index_t first_job, const __grid_constant__ product_problem<Real> problem,
                   tile_grid<warp_size, warp_size> corners) {
  using tile = warp::small_tile<Real>;
  constexpr int side = tile::side;
  __shared__ tile all_tiles[product_warps][4];
  tile* const tiles = all_tiles[thread_id() / warp_size];
  const index_t job = (first_job + blockIdx.x) * product_warps + thread_id() / warp_size;
  if (job >= corners.size()) return;
  const auto [b, top, left] = corners[job];
  const matrix<Real> to = problem.c[b].from(top, left);
  const int rows = count_before(to.rows, 0, warp_size);
  const int columns = count_before(to.columns, 0, warp_size);

  warp::tile_sums<Real, 2> sums[2];
#pragma unroll 1
  for (int term = 0; term < problem.terms() && (left <= top || !problem.is_lower); ++term) {
    const matrix<const Real> p = problem.p[term][b];
    const matrix<const Real> q = problem.q[term][b];
#pragma unroll 1
    for (index_t k = problem.first_depth(top, left); k < p.columns; k += side) {
#pragma unroll 1
      for (int t = 0; t < 4; ++t) {
        if (t % 2 * side >= (t < 2 ? rows : columns)) continue;
        const index_t first = (t < 2 ? top : left) + t % 2 * side;
        const bool is_upper = t < 2 ? problem.p_is_upper : problem.q_is_upper;
        matrix<const Real> part = (t < 2 ? p : q).from(first, k);
        part.rows = is_upper && k < first ? 0 : count_before(part.rows, 0, side);
        part.columns = count_before(part.columns, 0, side);
        warp::tiled_view<const Real>(part).load(tiles[t], 0, 0,
                                                is_upper && k == first ? warp::triangle::upper : warp::triangle::both);
      }
      thread::wait_for_copies();
      __syncwarp();
      sums[0].add_product(tiles, tiles[2], ceil_div(rows, side));
      if (columns > side) sums[1].add_product(tiles, tiles[3], ceil_div(rows, side));
      __syncwarp();
    }
  }
  sums[0].store(tiles);
  sums[1].store(tiles + 2);
  __syncwarp();
  const bool by_columns = to.row_stride < to.column_stride || columns == 1;
#pragma unroll 4
  for (int line = 0; line < (by_columns ? columns : rows); ++line) {
    const int i = by_columns ? lane_id() : line;
    const int j = by_columns ? line : lane_id();
    if (i >= rows || j >= columns) continue;
    problem.store(to(i, j), left + j > top + i, tiles[j / side * 2 + i / side](i % side, j % side));
  }
}

template <class Context, class Real>
static void run_product(Context& call, const product_problem<Real>& problem) {
  if constexpr (std::is_same_v<Context, gpu_context>) {
    if (problem.c.first.rows > largest_thread_order) {
      const tile_grid<warp_size, warp_size> corners(problem.c);
      call.launch_jobs(product_kernel<Real>,
                       {ceil_div<index_t>(corners.size(), product_warps), product_warps * warp_size}, problem, corners);
      return;
    }
  }
  const tile_grid<1, 1> entries(problem.c);
  for_each_index(call, entries.size(), product_step<Real>{problem, entries});
}

/// Step (matrix, i, j), which calls visit(matrix, i, j).
template <class Visit>
struct entry_step {
  Visit visit;
  tile_grid<1, 1> entries;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const auto [b, i, j] = entries[at];
    visit(b, i, j);
  }
};

template <class Context, class T, class Visit>
static void for_each_entry(Context& call, const matrix_set<T>& of, const Visit& visit) {
  const tile_grid<1, 1> entries(of);
  for_each_index(call, entries.size(), entry_step<Visit>{visit, entries});
}

}  // namespace heddle::detail
