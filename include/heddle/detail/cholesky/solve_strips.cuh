#pragma once

#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/cholesky/problem.cuh>
#include <heddle/detail/cholesky/strips.cuh>
#include <heddle/detail/common/dependent_launch.cuh>

namespace heddle::detail {

/// A block takes a factor, and a right-hand side for each of its threads.
template <class Real>
static __global__ void __launch_bounds__(most_strip_warps* warp_size, min_blocks_per_sm(2))
    strip_solve_kernel(index_t first_job, const __grid_constant__ solve_problem<Real> problem, divisor by_shares) {
  const int order = static_cast<int>(problem.x.length);
  const auto [batch, share] = by_shares.divide(first_job + blockIdx.x);
  const index_t first = share * blockDim.x;
  const int count = count_before(problem.columns(), first, static_cast<int>(blockDim.x));
  const bool exists = thread_id() < count;
  const vector_strips<Real> strips(order, count);

  // A column of the identity starts with zeros, and an inverse needs only its lower triangle.
  const int skipped = problem.has_identity() ? static_cast<int>(first) : -1;
  wait_for_previous_kernel();
  launch_dependents();
  if (problem.has_identity()) {
    strips.set_unit(skipped + thread_id());
  } else {
    strips.load(exists ? problem.b.line(batch, first + thread_id()).data : nullptr, problem.b.stride);
  }
  if (problem.forward) strips.template solve<false>(problem.l[batch], skipped);
  if (problem.backward) strips.template solve<true>(problem.l[batch], problem.forward ? skipped : -1);

  const int mirrors = int{problem.is_inverse()};
#pragma unroll 1
  for (int side = 0; side <= mirrors; ++side) {
    const index_t column = first + thread_id();
    Real* const own = side == 0 ? problem.x.line(batch, column).data : &problem.x.line(batch, 0)[column];
    strips.store(exists ? own : nullptr, side == 0 ? problem.x.stride : problem.x.inner.stride[0],
                 mirrors == 0 ? 0 : skipped + thread_id() + side);
  }
}

/// For factors of which a strip fits in shared memory.
template <class Real>
static void launch_strip_solve(gpu_context& call, const solve_problem<Real>& problem) {
  using strips = vector_strips<Real>;
  const index_t order = problem.x.length;
  const index_t all = ceil_div<index_t>(problem.columns(), warp_size);
  // Few factors share their right-hand sides among more blocks.
  const index_t spread = larger<index_t>(all * problem.l.batch.size / call.device().multiprocessors, 2);
  const index_t most = smaller<index_t>(smaller(strips::most_warps(order, call.device()), order <= 64 ? 4 : 8), spread);
  const index_t shares = ceil_div(all, most);
  const auto warps = static_cast<int>(ceil_div(all, shares));
  call.launch_jobs(strip_solve_kernel<Real>,
                   dependent(call, {problem.l.batch.size * shares, warps * warp_size, strips::bytes(order, warps)}),
                   problem, divisor(shares));
}

}  // namespace heddle::detail
