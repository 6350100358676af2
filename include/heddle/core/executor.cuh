#pragma once

#include <cuda_runtime.h>

#include <cuda/stream_ref>
#include <new>

#include <heddle/core/bad_data.cuh>
#include <heddle/core/device.cuh>
#include <heddle/core/error.cuh>
#include <heddle/core/fixed_buffer.cuh>

namespace heddle {

namespace detail {
class gpu_context;
}

/// Runs calls on the calling thread, with no GPU or driver. They are complete, or have thrown, when they return, so
/// the members only exist for code that is written for both executors.
struct cpu {
  // NOLINTBEGIN(readability-convert-member-functions-to-static): they mirror gpu's
  void wait() const {}
  void check() const {}
  void release_scratch() const {}
  status wait(std::nothrow_t /*tag*/) const { return {}; }
  status check(std::nothrow_t /*tag*/) const { return {}; }
  status release_scratch(std::nothrow_t /*tag*/) const { return {}; }
  // NOLINTEND(readability-convert-member-functions-to-static)
};

/// Owns a record of bad data, for work whose errors should stay apart from the rest of the device's.
/// It must outlive that work, and may not be used once the CUDA context that it was made in has ended. If it cannot be
/// allocated, the calls that use it fail.
class error_record {
 public:
  HEDDLE_PER_MODULE error_record() {
    const detail::last_error_guard guard;
    code_ = detail::allocate_record(word_);
  }
  error_record(const error_record&) = delete;
  error_record& operator=(const error_record&) = delete;
  HEDDLE_PER_MODULE ~error_record() {
    const detail::last_error_guard guard;
    const detail::relaxed_capture relaxed;
    if (code_ == cudaSuccess) cudaFreeHost(word_);
  }

 private:
  friend class gpu;

  std::uint64_t* word_ = nullptr;
  cudaError_t code_ = cudaSuccess;
};

/// Runs calls asynchronously on a CUDA stream. A cheap, copyable handle that owns nothing.
class gpu {
 public:
  /// The default stream of whichever device is current at each call.
  gpu() = default;
  explicit gpu(cudaStream_t stream) : stream_(stream) {}
  explicit gpu(cuda::stream_ref stream) : stream_(stream.get()) {}

  /// Whether this machine has a driver and a device.
  HEDDLE_PER_MODULE static bool available() {
    const detail::last_error_guard guard;
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
  }

  [[nodiscard]] cudaStream_t stream() const { return stream_; }

  /// A copy that takes scratch from `allocator.allocate(bytes, stream)`, which fails by returning null or throwing,
  /// and hands it back with `allocator.deallocate(pointer, bytes, stream)`. Both are in stream order: a call hands its
  /// scratch back as soon as its kernels are enqueued.
  template <class Allocator>
  [[nodiscard]] __forceinline__ gpu with_allocator(Allocator& allocator) const {
    gpu result = *this;
    result.allocator_ = &allocator;
    result.allocate_ = detail::allocate_or_null<Allocator, cudaStream_t>;
    result.deallocate_ = [](void* self, void* pointer, std::size_t bytes, cudaStream_t stream) {
      static_cast<Allocator*>(self)->deallocate(pointer, bytes, stream);
    };
    return result;
  }

  /// A copy that reports bad data to `record`, and not to the device's.
  [[nodiscard]] gpu with_record(error_record& record) const {
    gpu result = *this;
    result.record_ = &record;
    return result;
  }

  /// Waits for the stream, then throws and clears any report of bad data.
  __forceinline__ void wait() const { detail::raise_if_failed(wait(std::nothrow)); }
  __forceinline__ status wait(std::nothrow_t /*tag*/) const {  // inlined: the caller's file says what null means
    const detail::context_scope scope(stream_);
    const cudaError_t code = scope.code() == cudaSuccess ? cudaStreamSynchronize(stream_) : scope.code();
    return code == cudaSuccess ? check(std::nothrow) : detail::cuda_failure("wait", code);
  }

  /// Throws and clears any report of bad data that has arrived so far. Does not wait.
  __forceinline__ void check() const { detail::raise_if_failed(check(std::nothrow)); }
  HEDDLE_PER_MODULE status check(std::nothrow_t /*tag*/) const {
    const detail::context_scope scope(stream_);
    const cudaError_t code = readiness(scope);
    return code == cudaSuccess ? detail::take_fault(*record(scope)) : detail::cuda_failure("check", code);
  }

  /// Returns the memory of the device's scratch pool to the system, except what unfinished calls hold. It also returns
  /// what the device keeps for graphs that are not running, since captured calls take their scratch from that.
  __forceinline__ void release_scratch() const { detail::raise_if_failed(release_scratch(std::nothrow)); }
  HEDDLE_PER_MODULE status release_scratch(std::nothrow_t /*tag*/) const {
    const detail::context_scope scope(stream_);
    const detail::relaxed_capture relaxed;
    cudaError_t code = scope.code();
    if (code == cudaSuccess && scope.device().pool != nullptr) {
      code = cudaMemPoolTrimTo(scope.device().pool, 0);
      if (code == cudaSuccess) code = cudaDeviceGraphMemTrim(scope.device().id);
    }
    return detail::cuda_failure("release_scratch", code);
  }

 private:
  friend class detail::gpu_context;

  [[nodiscard]] cudaError_t readiness(const detail::context_scope& scope) const {
    return scope.code() == cudaSuccess && record_ != nullptr ? record_->code_ : scope.code();
  }

  [[nodiscard]] std::uint64_t* record(const detail::context_scope& scope) const {
    return record_ != nullptr ? record_->word_ : scope.device().record;
  }

  cudaStream_t stream_ = nullptr;
  error_record* record_ = nullptr;
  void* allocator_ = nullptr;
  void* (*allocate_)(void*, std::size_t, cudaStream_t) = nullptr;
  void (*deallocate_)(void*, void*, std::size_t, cudaStream_t) = nullptr;
};

}  // namespace heddle
