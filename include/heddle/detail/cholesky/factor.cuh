#pragma once

#include <heddle/block/cholesky.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/core/options.cuh>
#include <heddle/detail/cholesky/problem.cuh>
#include <heddle/detail/cholesky/tuning.cuh>
#include <heddle/warp/cholesky.cuh>
#include <heddle/warp/small_matrices.cuh>

namespace heddle::detail {

inline constexpr int small_cholesky_threads = 64;

/// A group of Lanes lanes, or a single one, factors a matrix in its registers.
template <class Real, int N, int Lanes>
static __global__ void __launch_bounds__(small_cholesky_threads)
    small_cholesky_kernel(const __grid_constant__ cholesky_problem<Real> problem) {
  using mover = warp::small_matrices<Real, N, Lanes>;
  constexpr index_t per_block = small_cholesky_threads / Lanes;
  auto& shared =
      block::dynamic_storage<typename mover::storage[small_cholesky_threads / warp_size]>()[thread_id() / warp_size];
  const index_t count = problem.a.batch.size;

  for (index_t first = blockIdx.x * per_block; first < count; first += gridDim.x * per_block) {
    const index_t b = first + thread_id() / Lanes;
    typename mover::rows own;
    mover::load_lower(shared, problem.a.at_or_null(b), own);
    int info = 0;
    if constexpr (Lanes == 1) {
      info = thread::cholesky(own, problem.shift(b));
    } else {
      info = warp::cholesky<Lanes>(own, problem.shift(b));
    }
    mover::store(shared, problem.l.at_or_null(b), own);
    if (b < count && thread_id() % Lanes == 0) problem.set_info(b, info);
  }
}

/// The launch bound at which each architecture does not spill. With 0, the compiler chooses.
constexpr int block_cholesky_blocks([[maybe_unused]] int threads_times_bytes) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ != 900
  return __CUDA_ARCH__ < 900 ? 0 : 1;
#else
  return 3072 / threads_times_bytes;
#endif
}

/// A block factors a matrix in its registers.
template <class Real, int N, int Threads>
static __global__ void __launch_bounds__(Threads, block_cholesky_blocks(Threads * sizeof(Real)))
    block_cholesky_kernel(const __grid_constant__ cholesky_problem<Real> problem) {
  using piece = block::cholesky<Real, N, Threads>;
  __shared__ typename piece::storage shared;

  for (index_t b = blockIdx.x; b < problem.a.batch.size; b += gridDim.x) {
    typename piece::entries own;
    piece::load_lower(problem.a[b], own);
    const int info = piece::factor(shared, own, static_cast<int>(problem.a.first.rows), problem.shift(b));
    piece::store(problem.l[b], own);
    if (thread_id() == 0) problem.set_info(b, info);
  }
}

/// For matrices that fit the tile.
template <class Real, int N, int Threads>
static void launch_register_factor(gpu_context& call, const cholesky_problem<Real>& problem,
                                   tile<N, Threads> /*tile*/) {
  const index_t count = problem.a.batch.size;
  if constexpr (Threads <= warp_size) {
    constexpr int threads = small_cholesky_threads;
    constexpr std::size_t bytes =
        sizeof(typename warp::small_matrices<Real, N, Threads>::storage) * threads / warp_size;
    call.launch(small_cholesky_kernel<Real, N, Threads>, {ceil_div<index_t>(count, threads / Threads), threads, bytes},
                problem);
  } else {
    call.launch(block_cholesky_kernel<Real, N, Threads>, {count, Threads}, problem);
  }
}

/// A block factors a matrix in its shared memory.
template <class Real>
static __global__ void __launch_bounds__(most_factor_warps* warp_size, sizeof(Real) == 4 ? min_blocks_per_sm(2) : 1)
    tiled_cholesky_kernel(index_t first_job, const __grid_constant__ cholesky_problem<Real> problem) {
  using piece = block::tiled_cholesky<Real>;
  const index_t b = first_job + blockIdx.x;
  const piece matrix(block::dynamic_storage<typename piece::storage>(), static_cast<int>(problem.a.first.rows));
  matrix.load_lower(problem.a[b]);
  const int info = matrix.factor(problem.shift(b));
  matrix.store(problem.l[b], info);
  if (thread_id() == 0) problem.set_info(b, info);
}

template <class Real>
static void launch_tiled_factor(gpu_context& call, const cholesky_problem<Real>& problem) {
  const auto order = static_cast<int>(problem.a.first.rows);
  call.launch_jobs(tiled_cholesky_kernel<Real>,
                   {problem.a.batch.size, tiled_factor_warps<Real>(order) * warp_size,
                    block::tiled_cholesky<Real>::storage_bytes(order)},
                   problem);
}

}  // namespace heddle::detail
