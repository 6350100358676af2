#pragma once

#include <cuda.h>

#include "support/buffer.hpp"

namespace test {

/// Calls a function of the driver, as CUDA `Version` had it, and throws if it fails.
template <unsigned Version = 12000, class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  void* function = nullptr;
  cuda_check(cudaGetDriverEntryPointByVersion(name, &function, Version, cudaEnableDefault));
  cuda_check(function == nullptr ? cudaErrorInsufficientDriver : cudaSuccess);
  cuda_check(static_cast<cudaError_t>(reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...)));
}

inline CUcontext current_context() {
  CUcontext context = nullptr;
  call_driver("cuCtxGetCurrent", &context);
  return context;
}

/// A context of the test's own on device 0, which is current while this lives.
class own_context {
 public:
  own_context() { call_driver<3020>("cuCtxCreate", &context_, 0U, CUdevice{0}); }
  own_context(const own_context&) = delete;
  own_context& operator=(const own_context&) = delete;
  ~own_context() { call_driver("cuCtxDestroy", context_); }  // NOLINT(bugprone-exception-escape): ends the tests

 private:
  CUcontext context_ = nullptr;
};

}  // namespace test
