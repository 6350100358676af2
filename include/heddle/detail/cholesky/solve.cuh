#pragma once

#include <heddle/block/solve.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/core/options.cuh>
#include <heddle/detail/cholesky/problem.cuh>
#include <heddle/warp/small_matrices.cuh>
#include <heddle/warp/solve.cuh>

// A job is one factor and a share of its right-hand sides, so that a few factors with many still fill the device.

namespace heddle::detail {

inline constexpr int small_solve_threads = 64;
inline constexpr int solves_per_job = 4;  // spreads the cost of loading the factor

/// A group of Lanes lanes holds a factor in its registers, and each lane solves for a column at a time.
template <class Real, int N, int Lanes>
static __global__ void __launch_bounds__(small_solve_threads)
    small_solve_kernel(const __grid_constant__ solve_problem<Real> problem, index_t shares, divisor by_shares) {
  using mover = warp::small_matrices<Real, N, Lanes>;
  constexpr index_t per_block = small_solve_threads / Lanes;
  auto& shared =
      block::dynamic_storage<typename mover::storage[small_solve_threads / warp_size]>()[thread_id() / warp_size];
  const int order = static_cast<int>(problem.l.first.rows);
  const index_t columns = problem.x.first.columns;
  const index_t jobs = problem.l.batch.size * shares;

  for (index_t first = blockIdx.x * per_block; first < jobs; first += gridDim.x * per_block) {
    const auto [batch, share] = by_shares.divide(first + thread_id() / Lanes);
    typename mover::rows l;
    mover::load_lower(shared, problem.l.at_or_null(batch), l);
    const matrix<const Real> b = problem.b.at_or_null(batch);
    const matrix<Real> x = problem.x.at_or_null(batch);
#pragma unroll 1
    for (index_t done = 0; done < columns; done += shares * Lanes) {
      const index_t j = done + share * Lanes + thread_id() % Lanes;
      const int used = x.data != nullptr && j < columns ? order : 0;
      Real column[N];
#pragma unroll
      for (int i = 0; i < N; ++i) column[i] = i < used ? problem.right_side(b, i, j) : Real{0};
      if (problem.forward) warp::triangular_solve<Lanes>(l, column);
      // An infinity would leave NaN in the padding, and the way back would spread it.
#pragma unroll
      for (int i = 0; i < N; ++i) column[i] = i < used ? column[i] : Real{0};
      if (problem.backward) warp::transposed_solve<Lanes>(l, column);
#pragma unroll
      for (int i = 0; i < N; ++i) {
        if (i < used) problem.store(x, i, j, column[i]);
      }
    }
  }
}

inline constexpr int block_solve_columns = 32;

/// A block holds a factor in its registers, and solves for block_solve_columns columns at a time.
template <class Real, int N, int Threads>
static __global__ void __launch_bounds__(Threads, 1)
    block_solve_kernel(const __grid_constant__ solve_problem<Real> problem, index_t shares, divisor by_shares) {
  using loader = block::cholesky<Real, N, Threads>;
  using solver = block::cholesky_solver<Real, N, Threads, block_solve_columns>;
  __shared__ typename solver::storage shared;
  const int order = static_cast<int>(problem.l.first.rows);

  for (index_t job = blockIdx.x; job < problem.l.batch.size * shares; job += gridDim.x) {
    const auto [batch, share] = by_shares.divide(job);
    typename loader::entries l;
    loader::load_lower(problem.l[batch], l);
    const matrix<const Real> b = problem.b[batch];
    const matrix<Real> x = problem.x[batch];
#pragma unroll 1
    for (index_t first = share * block_solve_columns; first < x.columns; first += shares * block_solve_columns) {
      const auto exists = [&](int i, int j) { return i < order && first + j < x.columns; };
      typename solver::right_sides own;
      solver::for_each(own, [&](Real& entry, int i, int j) {
        entry = exists(i, j) ? problem.right_side(b, i, first + j) : Real{0};
      });
      if (problem.forward) solver::triangular_solve(shared, l, own, order);
      if (problem.backward) solver::transposed_solve(shared, l, own, order);
      solver::for_each(own, [&](Real entry, int i, int j) {
        if (exists(i, j)) problem.store(x, i, first + j, entry);
      });
    }
  }
}

/// For factors that fit the tile.
template <class Real, int N, int Threads>
static void launch_solve(gpu_context& call, const solve_problem<Real>& problem, tile<N, Threads> /*tile*/) {
  constexpr index_t at_once = Threads <= warp_size ? Threads : block_solve_columns;
  const index_t count = problem.l.batch.size;
  const index_t turns = count < call.device().multiprocessors && Threads > warp_size ? 1 : solves_per_job;
  const index_t shares = ceil_div(problem.x.first.columns, at_once * turns);
  if constexpr (Threads <= warp_size) {
    constexpr int threads = small_solve_threads;
    constexpr std::size_t bytes =
        sizeof(typename warp::small_matrices<Real, N, Threads>::storage) * threads / warp_size;
    call.launch(small_solve_kernel<Real, N, Threads>,
                {ceil_div<index_t>(count * shares, threads / Threads), threads, bytes}, problem, shares,
                divisor(shares));
  } else {
    call.launch(block_solve_kernel<Real, N, Threads>, {count * shares, Threads}, problem, shares, divisor(shares));
  }
}

}  // namespace heddle::detail
