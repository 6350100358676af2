#pragma once

#include <heddle/arch/dependent_launch.cuh>
#include <heddle/core/gpu_context.cuh>

namespace heddle::detail {

/// Never launched. It is compiled in the same pass as its file's other kernels, and its launch bound tells the host
/// whether wait_for_previous_kernel() waits in that pass. A kernel's PTX version does not: after link-time
/// optimisation, code that was compiled for sm_80 has that of the GPU that it was linked for.
template <class = void>
static __global__ void __launch_bounds__(has_dependent_launch ? 2 * warp_size : warp_size) dependent_launch_probe() {}

/// The grid as a programmatic dependent launch, if that is safe. The kernel must be one of this file's, and call
/// wait_for_previous_kernel().
template <class Unused = void>
static grid dependent(gpu_context& call, grid size) {
  size.is_dependent = call.launch_bound(dependent_launch_probe<Unused>) == 2 * warp_size;
  return size;
}

/// Whether this file's kernels may be launched in clusters, which came with the same architecture.
template <class Unused = void>
static bool has_clusters(gpu_context& call) {
  return dependent<Unused>(call, {}).is_dependent;
}

}  // namespace heddle::detail
