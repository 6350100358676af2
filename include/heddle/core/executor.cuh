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

/// The executor that runs calls on the calling thread, with no GPU or driver.
///
/// Its loops are plain, and meant for tests and small inputs. A call is complete, or has thrown, when it returns, so
/// the members only exist for code that is written for both executors.
struct cpu {
  // NOLINTBEGIN(readability-convert-member-functions-to-static): they mirror gpu's
  ///@{
  /// Does nothing, and never fails. It mirrors the member of `gpu` that has the same name.
  void wait() const {}
  void check() const {}
  void release_scratch() const {}
  status wait(std::nothrow_t /*tag*/) const { return {}; }
  status check(std::nothrow_t /*tag*/) const { return {}; }
  status release_scratch(std::nothrow_t /*tag*/) const { return {}; }
  ///@}
  // NOLINTEND(readability-convert-member-functions-to-static)
};

/// A place for reports of bad data, for work whose errors should stay apart from those of other work.
///
/// Give it to `gpu::with_record`. Without one, all the streams of a CUDA context share a record.
/// It must outlive that work, and may not be used once the CUDA context that it was made in has ended. If it cannot be
/// allocated, the calls that use it fail.
class error_record {
 public:
  /// Allocates the record, in mapped host memory.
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

/// The executor that enqueues calls on a CUDA stream.
///
/// It is a cheap, copyable handle that owns nothing. A call never synchronises, so invalid values that a kernel finds,
/// such as an index out of range, are reported later, by `wait` or `check`.
///
/// ```cpp
/// #include <heddle/core/executor.cuh>
/// #include <heddle/logsumexp.cuh>
///
/// void reduce_rows(cudaStream_t stream, const float* x, int rows, int columns, float* y) {
///   const heddle::gpu on{stream};
///   heddle::logsumexp(on, heddle::view(x, rows, columns), heddle::view(y, rows), 1);
///   on.wait();
/// }
/// ```
class gpu {
 public:
  /// The default stream of whichever device is current at each call.
  gpu() = default;
  /// Runs calls on that stream, which may belong to any device or context.
  explicit gpu(cudaStream_t stream) : stream_(stream) {}
  /// The same for libcu++'s stream handle.
  explicit gpu(cuda::stream_ref stream) : stream_(stream.get()) {}

  /// Whether this machine has a driver and a device.
  HEDDLE_PER_MODULE static bool available() {
    const detail::last_error_guard guard;
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
  }

  /// The stream that was given; null for the default stream.
  [[nodiscard]] cudaStream_t stream() const { return stream_; }

  /// A copy that takes scratch from `allocator.allocate(bytes, stream)`, which fails by returning null or throwing,
  /// and hands it back with `allocator.deallocate(pointer, bytes, stream)`. Both are in stream order: a call hands its
  /// scratch back as soon as its kernels are enqueued. The allocator must outlive the calls that use it.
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

  /// A copy that reports bad data to `record`, and not to the one that the CUDA context's streams share.
  [[nodiscard]] gpu with_record(error_record& record) const {
    gpu result = *this;
    result.record_ = &record;
    return result;
  }

  /// Waits for the stream, then throws and clears any report of bad data.
  __forceinline__ void wait() const { detail::raise_if_failed(wait(std::nothrow)); }
  /// As `wait()`, but returns the failure.
  __forceinline__ status wait(std::nothrow_t /*tag*/) const {  // inlined: the caller's file says what null means
    const detail::context_scope scope(stream_);
    const cudaError_t code = scope.code() == cudaSuccess ? cudaStreamSynchronize(stream_) : scope.code();
    return code == cudaSuccess ? check(std::nothrow) : detail::cuda_failure("wait", code);
  }

  /// Throws and clears any report of bad data that has arrived so far. Does not wait.
  __forceinline__ void check() const { detail::raise_if_failed(check(std::nothrow)); }
  /// As `check()`, but returns the failure.
  HEDDLE_PER_MODULE status check(std::nothrow_t /*tag*/) const {
    const detail::context_scope scope(stream_);
    const cudaError_t code = readiness(scope);
    return code == cudaSuccess ? detail::take_fault(*record(scope)) : detail::cuda_failure("check", code);
  }

  /// Returns the memory of the device's scratch pool to the system, except what unfinished calls hold. It also returns
  /// what the device keeps for graphs that are not running, since captured calls take their scratch from that.
  __forceinline__ void release_scratch() const { detail::raise_if_failed(release_scratch(std::nothrow)); }
  /// As `release_scratch()`, but returns any failure.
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
