#pragma once

#include <cuda_runtime.h>

#include <map>
#include <mutex>

#include <heddle/core/config.cuh>
#include <heddle/core/driver.cuh>
#include <heddle/core/error.cuh>

namespace heddle::detail {

HEDDLE_OUTLINE inline status cuda_failure(const char* call, cudaError_t code) {
  if (code == cudaSuccess) return {};
  return failure(code == cudaErrorMemoryAllocation ? errc::out_of_memory : errc::cuda_failure, call,
                 cudaGetErrorName(code), ": ", cudaGetErrorString(code));
}

/// Clears the runtime's last error on leaving, unless it was the caller's: ours are reported as a status.
class HEDDLE_PER_MODULE last_error_guard {
 public:
  last_error_guard() = default;
  last_error_guard(const last_error_guard&) = delete;
  last_error_guard& operator=(const last_error_guard&) = delete;
  ~last_error_guard() {
    if (was_clear_) static_cast<void>(cudaGetLastError());
  }

 private:
  bool was_clear_ = cudaPeekAtLastError() == cudaSuccess;
};

/// Lets this thread allocate and free while a stream, perhaps another thread's, is being captured.
class HEDDLE_PER_MODULE relaxed_capture {
 public:
  relaxed_capture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  relaxed_capture(const relaxed_capture&) = delete;
  relaxed_capture& operator=(const relaxed_capture&) = delete;
  ~relaxed_capture() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

HEDDLE_PER_MODULE inline bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  return cudaStreamIsCapturing(stream, &capture) == cudaSuccess && capture != cudaStreamCaptureStatusNone;
}

/// A zeroed word that the host and every device can write.
HEDDLE_PER_MODULE inline cudaError_t allocate_record(std::uint64_t*& record) {
  const relaxed_capture relaxed;
  const cudaError_t code = cudaHostAlloc(&record, sizeof *record, cudaHostAllocMapped | cudaHostAllocPortable);
  if (code == cudaSuccess) *record = 0;
  return code;
}

/// What Heddle keeps for one CUDA context, from first use until the program ends. That of a context which has been
/// destroyed is never used again.
struct device_state {
  int id = 0;  ///< of the device
  unsigned long long context_id = 0;
  int generation = 0;  ///< the major compute capability
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;
  int reads_pageable_memory = 0;
  std::uint64_t* record = nullptr;  ///< goes with the context
  cudaMemPool_t pool = nullptr;     ///< the device's, which outlives its contexts; null if it has no memory pools
};

class context_states {
 public:
  /// The state of the current context, which has that id.
  HEDDLE_PER_MODULE cudaError_t find(unsigned long long context_id, const device_state*& result) {
    const std::scoped_lock guard(lock_);
    device_state& state = by_context_[context_id];
    state.context_id = context_id;
    result = &state;
    return state.record == nullptr ? initialize(state) : cudaSuccess;
  }

 private:
  HEDDLE_PER_MODULE HEDDLE_COLD cudaError_t initialize(device_state& state) {
    if (const cudaError_t code = cudaGetDevice(&state.id)) return code;
    int has_pools = 0;
    const std::pair<int*, cudaDeviceAttr> attributes[] = {
        {&state.generation, cudaDevAttrComputeCapabilityMajor},
        {&state.multiprocessors, cudaDevAttrMultiProcessorCount},
        {&state.shared_bytes_per_block, cudaDevAttrMaxSharedMemoryPerBlockOptin},
        {&state.reads_pageable_memory, cudaDevAttrPageableMemoryAccess},
        {&has_pools, cudaDevAttrMemoryPoolsSupported}};
    for (const auto& [value, attribute] : attributes) {
      if (const cudaError_t code = cudaDeviceGetAttribute(value, attribute, state.id)) return code;
    }
    cudaMemPool_t& pool = pools_[state.id];
    if (has_pools != 0 && pool == nullptr) {
      if (const cudaError_t code = create_pool(state.id, pool)) return code;
    }
    state.pool = pool;
    return allocate_record(state.record);
  }

  HEDDLE_PER_MODULE static cudaError_t create_pool(int device, cudaMemPool_t& pool) {
    const relaxed_capture relaxed;
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device};
    if (const cudaError_t code = cudaMemPoolCreate(&pool, &properties)) return code;
    std::uint64_t keep_everything = UINT64_MAX;
    return cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_everything);
  }

  std::mutex lock_;
  std::map<unsigned long long, device_state> by_context_;
  std::map<int, cudaMemPool_t> pools_;
};

/// Default visibility lets a program's shared libraries see the same ones.
[[gnu::visibility("default")]] inline context_states& all_context_states() {
  static auto& states = *new context_states;  // outlives static objects that call from their destructors
  return states;
}

/// Makes a stream's context current for a while, and leaves the thread's context and last error as it found them. It
/// goes through the driver, since cudaSetDevice could not put back a thread's lack of a context, or one of the
/// caller's.
class HEDDLE_PER_MODULE context_scope {
 public:
  explicit context_scope(cudaStream_t stream) : code_(enter(stream)) {}
  context_scope(const context_scope&) = delete;
  context_scope& operator=(const context_scope&) = delete;
  ~context_scope() {
    if (has_switched_) driver().set_context(previous_);
  }

  [[nodiscard]] cudaError_t code() const { return code_; }
  /// Only valid if code() is cudaSuccess.
  [[nodiscard]] const device_state& device() const { return *state_; }

 private:
  HEDDLE_OUTLINE cudaError_t enter(cudaStream_t stream) {
    const driver_api& api = driver();
    if (api.code != cudaSuccess) return api.code;
    if (stream != nullptr && stream != cudaStreamLegacy && stream != cudaStreamPerThread) {
      if (const CUresult code = switch_to(api, stream)) return as_runtime_error(code);
    }
    unsigned long long id = 0;
    CUcontext current = nullptr;
    if (const CUresult code = api.get_context(&current)) return as_runtime_error(code);
    if (current == nullptr || api.get_context_id(nullptr, &id) != CUDA_SUCCESS) {
      // The thread has no context yet, or its device has been reset. Freeing null makes the runtime set one up.
      const relaxed_capture relaxed;
      if (const cudaError_t code = cudaFree(nullptr)) return code;
      if (const CUresult code = api.get_context_id(nullptr, &id)) return as_runtime_error(code);
    }
    return all_context_states().find(id, state_);
  }

  CUresult switch_to(const driver_api& api, cudaStream_t stream) {
    CUcontext wanted = nullptr;
    if (const CUresult code = api.get_context(&previous_)) return code;
    if (const CUresult code = api.get_stream_context(stream, &wanted)) return code;
    has_switched_ = wanted != previous_;
    return has_switched_ ? api.set_context(wanted) : CUDA_SUCCESS;
  }

  last_error_guard last_error_;
  CUcontext previous_ = nullptr;
  bool has_switched_ = false;
  const device_state* state_ = nullptr;
  cudaError_t code_;
};

}  // namespace heddle::detail
