#pragma once

#include <cuda_runtime.h>

#include <heddle/core/config.cuh>

// Programmatic dependent launch: a kernel whose grid is `dependent()` may start while the one before it in the stream
// drains, which hides its launch. In other kernels, and before sm_90, these functions do nothing.

namespace heddle::detail {

/// Lets the next kernel start, once every block has called this or ended.
HEDDLE_DEVICE void launch_dependents() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// Returns when the kernel before has ended, and its writes can be seen.
HEDDLE_DEVICE void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

}  // namespace heddle::detail
