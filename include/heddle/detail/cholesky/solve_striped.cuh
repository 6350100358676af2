#pragma once

#include <heddle/block/storage.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/cholesky/problem.cuh>
#include <heddle/detail/cholesky/tuning.cuh>
#include <heddle/warp/small_tile.cuh>
#include <heddle/warp/solve.cuh>

// Solves with few right-hand sides. Half a warp takes a vector, with a lane for each of 16 rows. The factor passes
// through shared memory one row of tiles at a time.

namespace heddle::detail {

inline constexpr int stripe_lanes = 16;
inline constexpr int most_striped_threads = 64;

/// The rows that go through tiles. A few more than whole tiles hold are cheaper one by one, as a border.
HEDDLE_HOST_DEVICE int tiled_rows(int order) {
  return order % stripe_lanes <= most_border_rows ? order - order % stripe_lanes : order;
}

/// A group's shared memory: a row of tiles, and the vector.
template <class Real>
HEDDLE_HOST_DEVICE int striped_solve_bytes(int order) {
  return static_cast<int>(ceil_div(tiled_rows(order), stripe_lanes) * sizeof(warp::small_tile<Real>) +
                          round_up(order, stripe_lanes) * sizeof(Real));
}

/// Solves for the entries of `vector` from `first` on, once those before are known.
template <class Real>
HEDDLE_DEVICE void solve_lower_border(const matrix<const Real>& l, int first, Real* vector) {
#pragma unroll 1
  for (int i = first; i < l.rows; ++i) {
    const Real diagonal = l(i, i);
    Real known = 0;
#pragma unroll 4
    for (int j = lane_id() % stripe_lanes; j < i; j += stripe_lanes) known += l(i, j) * vector[j];
    known = warp::all_sum<stripe_lanes>(known);
    if (lane_id() % stripe_lanes == 0) vector[i] = (vector[i] - known) / diagonal;
    __syncwarp();
  }
}

/// The same for the transpose, where they come first. It takes them out of the other entries.
template <class Real>
HEDDLE_DEVICE void solve_upper_border(const matrix<const Real>& l, int first, Real* vector) {
#pragma unroll 1
  for (int i = static_cast<int>(l.rows) - 1; i >= first; --i) {
    const Real solved = vector[i] / l(i, i);
    __syncwarp();
#pragma unroll 4
    for (int j = lane_id() % stripe_lanes; j <= i; j += stripe_lanes) {
      vector[j] = j < i ? vector[j] - l(i, j) * solved : solved;
    }
    __syncwarp();
  }
}

/// Solves with a triangle's first `order` rows and columns, in `vector`, which may still be arriving.
template <bool IsUpper, class Real>
HEDDLE_DEVICE void solve_in_stripes(const matrix<const Real>& triangle, int order, warp::small_tile<Real>* panel,
                                    Real* vector) {
  constexpr int side = stripe_lanes;
  // Tiles keep the layout that they have in memory, since transposing them on the way meets bank conflicts.
  const bool by_columns = triangle.row_stride < triangle.column_stride;
  const auto part = IsUpper != by_columns ? warp::triangle::upper : warp::triangle::lower;
  const warp::tiled_view<const Real, side> from(by_columns ? triangle.transposed() : triangle);
  const int tiles = ceil_div(order, side);
  const int lane = lane_id() % side;
  const auto load_own_row = [&](const warp::small_tile<Real>& tile, Real(&row)[side]) {
    by_columns ? tile.load_column(lane, row) : tile.load_row(lane, row);
  };
#pragma unroll 1
  for (int step = 0; step < tiles; ++step) {
    const int k = IsUpper ? tiles - 1 - step : step;
    const int i = k * side + lane;
    const int begin = IsUpper ? k : 0;
    const int end = IsUpper ? tiles : k + 1;
#pragma unroll 1
    for (int j = begin; j < end; ++j) {
      from.load(panel[j], (by_columns ? j : k) * side, (by_columns ? k : j) * side,
                j == k ? part : warp::triangle::both);
    }
    thread::wait_for_copies();
    __syncwarp();
    Real own[] = {vector[i]};
    Real row[1][side];
#pragma unroll 1
    for (int j = begin + int{IsUpper}; j < end - int{!IsUpper}; ++j) {
      load_own_row(panel[j], row[0]);
      const auto known = thread::packet<Real, side>::load(vector + j * side);
#pragma unroll
      for (int at = 0; at < side; ++at) own[0] -= row[0][at] * known[at];
    }
    load_own_row(panel[k], row[0]);
    const Real inverse[] = {1 / panel[k](lane, lane)};
    substitute_striped<side, IsUpper>(row, inverse, own, order - k * side);
    if (i < order) vector[i] = own[0];
    __syncwarp();
  }
}

template <class Real>
static __global__ void __launch_bounds__(most_striped_threads, sizeof(Real) == 4 ? min_blocks_per_sm(16) : 0)
    striped_solve_kernel(index_t first_job, const __grid_constant__ solve_problem<Real> problem, index_t jobs,
                         divisor by_columns) {
  const int order = static_cast<int>(problem.x.length);
  const int group = thread_id() / stripe_lanes;
  auto* const panel = reinterpret_cast<warp::small_tile<Real>*>(&block::dynamic_storage<char>() +
                                                                group * striped_solve_bytes<Real>(order));
  const int tiled = tiled_rows(order);
  Real* const vector = reinterpret_cast<Real*>(panel + ceil_div(tiled, stripe_lanes));
  // A group past the last job repeats it and writes nothing, since the whole warp must shuffle.
  const index_t job = (first_job + blockIdx.x) * (blockDim.x / stripe_lanes) + group;
  const auto [batch, column] = by_columns.divide(smaller(job, jobs - 1));
  const matrix<const Real> l = problem.l[batch];
  const strided<const Real> b = problem.b.line(batch, column);
  const int lane = lane_id() % stripe_lanes;
#pragma unroll 1
  for (int i = lane; i - lane < order; i += stripe_lanes) thread::copy_some_async<1>(vector + i, &b[i], int{i < order});
  if (problem.forward) {
    solve_in_stripes<false>(l, tiled, panel, vector);
    solve_lower_border(l, tiled, vector);
  } else {
    thread::wait_for_copies();
    __syncwarp();
  }
  if (problem.backward) {
    solve_upper_border(l, tiled, vector);
    solve_in_stripes<true>(l.transposed(), tiled, panel, vector);
  }
  const strided<Real> x = problem.x.line(batch, column);
#pragma unroll 1
  for (int i = lane; i < order && job < jobs; i += stripe_lanes) x[i] = vector[i];
}

/// For right-hand sides that are stored.
template <class Real>
static void launch_striped_solve(gpu_context& call, const solve_problem<Real>& problem) {
  const index_t jobs = problem.l.batch.size * problem.columns();
  const std::size_t bytes = striped_solve_bytes<Real>(static_cast<int>(problem.x.length));
  const int groups = (bytes <= 4096 ? most_striped_threads : warp_size) / stripe_lanes;
  call.launch_jobs(striped_solve_kernel<Real>, {ceil_div<index_t>(jobs, groups), groups * stripe_lanes, groups * bytes},
                   problem, jobs, divisor(problem.columns()));
}

}  // namespace heddle::detail
