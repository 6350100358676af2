#pragma once

#include <cuda_runtime.h>

#include <heddle/core/config.cuh>

// Programmatic dependent launch: a kernel whose grid went through `dependent` may start while the one before it in the
// stream drains, which hides its launch. In other kernels, and before sm_90, these functions do nothing.
//
// Link-time optimisation merges a function with external linkage across files before it inlines it, so a kernel for
// sm_90 could get the empty wait of a file for sm_80. These are therefore static, and each function between them and
// the kernel must be static too, or a template that is given a lambda of the kernel's.

namespace heddle::detail {

#if __CUDA_ARCH__ >= 900
constexpr bool has_dependent_launch = true;
#else
constexpr bool has_dependent_launch = false;
#endif

/// Lets the next kernel start, once every block has called this or ended.
static HEDDLE_DEVICE void launch_dependents() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// Returns when the kernel before has ended, and its writes can be seen.
static HEDDLE_DEVICE void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

}  // namespace heddle::detail
