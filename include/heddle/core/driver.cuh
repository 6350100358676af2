#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <heddle/core/config.cuh>

namespace heddle::detail {

/// The driver's functions for what the runtime cannot do, or cannot do without making a context or replacing the
/// caller's pending error. Every driver from R525 has them. They are fetched, so no program has to link libcuda.
struct driver_api {
  cudaError_t code = cudaSuccess;  ///< of fetching them; nothing below is usable after a failure
  decltype(&cuCtxGetCurrent) get_context = nullptr;
  decltype(&cuCtxSetCurrent) set_context = nullptr;
  decltype(&cuCtxGetId) get_context_id = nullptr;
  decltype(&cuStreamGetCtx) get_stream_context = nullptr;
  decltype(&cuMemAllocFromPoolAsync) allocate_from_pool = nullptr;
  decltype(&cuTensorMapEncodeTiled) encode_tensor_map = nullptr;

  HEDDLE_PER_MODULE HEDDLE_COLD driver_api() {
    fetch("cuCtxGetCurrent", get_context);
    fetch("cuCtxSetCurrent", set_context);
    fetch("cuCtxGetId", get_context_id);
    fetch("cuStreamGetCtx", get_stream_context);
    fetch("cuMemAllocFromPoolAsync", allocate_from_pool);
    fetch("cuTensorMapEncodeTiled", encode_tensor_map);
  }

 private:
  template <class Function>
  HEDDLE_PER_MODULE void fetch(const char* name, Function*& function) {
    constexpr unsigned cuda_12 = 12000;
    void* address = nullptr;
    if (code == cudaSuccess) code = cudaGetDriverEntryPointByVersion(name, &address, cuda_12, cudaEnableLegacyStream);
    if (code == cudaSuccess && address == nullptr) code = cudaErrorInsufficientDriver;
    function = reinterpret_cast<Function*>(address);
  }
};

HEDDLE_PER_MODULE inline const driver_api& driver() {
  static const driver_api functions;
  return functions;
}

/// The runtime gives each of the driver's errors the same number.
inline cudaError_t as_runtime_error(CUresult code) { return static_cast<cudaError_t>(code); }

}  // namespace heddle::detail
