#pragma once

#include <cmath>

#include <heddle/core/folded.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::detail {

inline constexpr int log_determinant_threads = 256;

/// The lanes of a warp that are `step` apart, a power of two, share the diagonal of a factor; all get the result.
template <class Real>
HEDDLE_DEVICE Real shared_log_determinant(const matrix<const Real>& l, int step) {
  Real sum = 0;
#pragma unroll 4
  for (index_t i = lane_id() / step; i < l.rows; i += warp_size / step) sum += std::log(l(i, i));
  return 2 * warp::all_sum(sum, step);
}

template <class Real>
static __global__ void __launch_bounds__(log_determinant_threads)
    log_determinant_kernel(const __grid_constant__ matrix_set<const Real> l,
                           const __grid_constant__ element_set<Real> y, int per_warp) {
  const index_t per_block = log_determinant_threads / warp_size * per_warp;
  for (index_t first = blockIdx.x * per_block; first < l.batch.size; first += gridDim.x * per_block) {
    const index_t b = first + thread_id() / warp_size * per_warp + lane_id() % per_warp;
    const Real result = shared_log_determinant(l[smaller(b, l.batch.size - 1)], per_warp);
    if (b < l.batch.size && lane_id() < per_warp) y[b] = result;
  }
}

template <class Real>
static void run_log_determinant(gpu_context& call, const matrix_set<const Real>& l, const element_set<Real>& y) {
  constexpr int entries_per_warp = 4 * warp_size;
  int per_warp = warp_size;
  while (per_warp > 1 && per_warp * l.first.rows > entries_per_warp) per_warp /= 2;
  const index_t blocks = ceil_div<index_t>(l.batch.size, log_determinant_threads / warp_size * per_warp);
  call.launch(log_determinant_kernel<Real>, {blocks, log_determinant_threads}, l, y, per_warp);
}

}  // namespace heddle::detail
