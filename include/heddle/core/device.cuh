#pragma once

#include <cuda_runtime.h>

#include <map>
#include <mutex>

#include <heddle/core/config.cuh>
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

/// What Heddle keeps for one device, from first use until the program ends.
struct device_state {
  int id = 0;
  int generation = 0;  ///< the major compute capability
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;
  int reads_pageable_memory = 0;
  std::uint64_t* record = nullptr;
  cudaMemPool_t pool = nullptr;  ///< null on a device without memory pools

  HEDDLE_PER_MODULE cudaError_t initialize(int device) {
    id = device;
    int has_pools = 0;
    const std::pair<int*, cudaDeviceAttr> attributes[] = {
        {&generation, cudaDevAttrComputeCapabilityMajor},
        {&multiprocessors, cudaDevAttrMultiProcessorCount},
        {&shared_bytes_per_block, cudaDevAttrMaxSharedMemoryPerBlockOptin},
        {&reads_pageable_memory, cudaDevAttrPageableMemoryAccess},
        {&has_pools, cudaDevAttrMemoryPoolsSupported}};
    for (const auto& [value, attribute] : attributes) {
      if (const cudaError_t code = cudaDeviceGetAttribute(value, attribute, id)) return code;
    }
    if (has_pools != 0 && pool == nullptr) {
      if (const cudaError_t code = create_pool()) return code;
    }
    return allocate_record(record);
  }

 private:
  HEDDLE_PER_MODULE cudaError_t create_pool() {
    const relaxed_capture relaxed;
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, id};
    if (const cudaError_t code = cudaMemPoolCreate(&pool, &properties)) return code;
    std::uint64_t keep_everything = UINT64_MAX;
    return cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_everything);
  }
};

struct device_states {
  std::mutex lock;
  std::map<int, device_state> by_id;
};

/// Default visibility lets a program's shared libraries see the same ones.
[[gnu::visibility("default")]] inline device_states& all_device_states() {
  static auto& states = *new device_states;  // outlives static objects that call from their destructors
  return states;
}

/// The state of the current device.
HEDDLE_PER_MODULE inline cudaError_t find_device_state(int device, const device_state*& result) {
  device_states& states = all_device_states();
  const std::scoped_lock guard(states.lock);
  device_state& state = states.by_id[device];
  result = &state;
  return state.record == nullptr ? state.initialize(device) : cudaSuccess;
}

/// Makes a stream's device current for a while, and leaves the thread's device and last error as it found them.
class HEDDLE_PER_MODULE device_scope {
 public:
  explicit device_scope(cudaStream_t stream) : code_(enter(stream)) {}
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;
  ~device_scope() {
    if (entered_ != previous_) cudaSetDevice(previous_);
  }

  [[nodiscard]] cudaError_t code() const { return code_; }
  /// Only valid if code() is cudaSuccess.
  [[nodiscard]] const device_state& device() const { return *state_; }

 private:
  cudaError_t enter(cudaStream_t stream) {
    if (const cudaError_t code = cudaGetDevice(&previous_)) return code;
    entered_ = previous_;
    // Asking a capturing stream for its device would break the capture, so there the current device must be it.
    const bool is_default = stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
    int count = 1;
    if (!is_default && cudaGetDeviceCount(&count) == cudaSuccess && count > 1 && !is_capturing(stream)) {
      if (const cudaError_t code = cudaStreamGetDevice(stream, &entered_)) return code;
    }
    if (entered_ != previous_) {
      if (const cudaError_t code = cudaSetDevice(entered_)) return code;
    }
    return find_device_state(entered_, state_);
  }

  last_error_guard last_error_;
  int previous_ = 0;
  int entered_ = 0;
  const device_state* state_ = nullptr;
  cudaError_t code_;
};

}  // namespace heddle::detail
