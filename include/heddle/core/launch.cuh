#pragma once

#include <cuda_runtime.h>

#include <heddle/core/device.cuh>

namespace heddle::detail {

/// Most kernels loop over their tiles in steps of the grid, or go through launch_jobs, so `blocks` may pass any limit
/// of the hardware.
struct grid {
  static constexpr index_t max_blocks = INT32_MAX;

  index_t blocks;
  int threads;
  std::size_t shared_bytes = 0;
  bool is_dependent = false;  ///< set only by `dependent`, in detail/common/dependent_launch.cuh
  int blocks_y = 1;           ///< of `blocks` each, which blockIdx.y counts
  int cluster = 1;            ///< blocks to a thread block cluster
};

/// What the null stream means in this file. Named outright, it means the same to cuBLAS and to other files.
static inline cudaStream_t null_stream() {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  return cudaStreamPerThread;
#else
  return cudaStreamLegacy;
#endif
}

/// Always asking for the device's most keeps threads that launch one kernel from lowering each other's limit. Kernels
/// that take dynamic shared memory therefore have no static.
HEDDLE_PER_MODULE inline cudaError_t allow_shared_memory(const device_state& device, const void* kernel,
                                                         std::size_t bytes) {
  constexpr std::size_t always_allowed = std::size_t{48} * 1024;
  const int most = device.shared_bytes_per_block;
  if (bytes <= always_allowed) return cudaSuccess;
  cudaFuncAttributes attributes{};
  if (const cudaError_t code = cudaFuncGetAttributes(&attributes, kernel)) return code;
  if (attributes.maxDynamicSharedSizeBytes == most) return cudaSuccess;
  // Unlike cudaFuncSetAttribute, these leave the caller's pending error alone.
  cudaKernel_t handle = nullptr;
  if (const cudaError_t code = cudaGetKernel(&handle, kernel)) return code;
  return cudaKernelSetAttributeForDevice(handle, cudaFuncAttributeMaxDynamicSharedMemorySize, most, device.id);
}

HEDDLE_PER_MODULE HEDDLE_OUTLINE inline cudaError_t enqueue(const device_state& device, cudaStream_t stream,
                                                            const void* kernel, const grid& size,
                                                            const void** arguments) {
  if (const cudaError_t code = allow_shared_memory(device, kernel, size.shared_bytes)) return code;
  cudaLaunchConfig_t config{};
  config.gridDim = {static_cast<unsigned>(smaller(size.blocks, grid::max_blocks)),
                    static_cast<unsigned>(size.blocks_y)};
  config.blockDim = static_cast<unsigned>(size.threads);
  config.dynamicSmemBytes = size.shared_bytes;
  config.stream = stream;
  cudaLaunchAttribute attributes[2] = {};
  config.attrs = attributes;
  const auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue& {
    attributes[config.numAttrs].id = id;
    return attributes[config.numAttrs++].val;
  };
  if (size.is_dependent)
    add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
  if (size.cluster > 1)
    add(cudaLaunchAttributeClusterDimension).clusterDim = {static_cast<unsigned>(size.cluster), 1, 1};
  return cudaLaunchKernelExC(&config, kernel, const_cast<void**>(arguments));
}

}  // namespace heddle::detail
