#pragma once

#include "gated_linear/problem.cuh"

namespace test {

/// What one compilation of call.cu holds.
struct build {
  void (*apply)(const heddle::gpu& on, const gated_problem<bfloat16>& problem);
  void (*scatter)(const heddle::gpu& on, input_view<float, 1> x, input_view<int, 1> index, output_view<float, 1> y);
  cudaError_t (*last_error)();  ///< of the runtime that it calls
  const void* own_kernel;       ///< an empty one, which tells what the file was compiled for
};

build native_build();    ///< for the architectures of the whole suite
build portable_build();  ///< as PTX for compute_80, with per-thread default streams
build shared_build();    ///< the same, with no inlining, in a shared library with a CUDA runtime of its own

}  // namespace test
