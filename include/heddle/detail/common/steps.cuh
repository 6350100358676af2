#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/core/cpu_context.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/common/dependent_launch.cuh>

namespace heddle::detail {

inline constexpr int step_threads = 256;

template <class Step>
static __global__ void __launch_bounds__(step_threads) step_kernel(const __grid_constant__ Step step, index_t count) {
  wait_for_previous_kernel();
  launch_dependents();
  const index_t stride = index_t{gridDim.x} * step_threads;
#pragma unroll 1
  for (index_t i = index_t{blockIdx.x} * step_threads + thread_id(); i < count; i += stride) step(i);
}

/// Calls step(i) for each i below `count`, in any order.
template <class Step>
static void for_each_index(gpu_context& call, index_t count, const Step& step) {
  call.launch(step_kernel<Step>, dependent(call, {ceil_div<index_t>(count, step_threads), step_threads}), step, count);
}

template <class Step>
void for_each_index(cpu_context& call, index_t count, const Step& step) {
  for (index_t i = 0; i < count && call.ok(); ++i) step(i);
}

}  // namespace heddle::detail
