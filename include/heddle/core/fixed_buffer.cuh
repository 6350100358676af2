#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <mutex>

#include <heddle/core/config.cuh>

namespace heddle {

/// An allocator for `gpu::with_allocator` that hands out one block of your device memory. It makes no CUDA call, so a
/// captured graph gets no memory nodes, and can be cloned, nested, or be the body of a conditional node.
///
/// Each call uses the memory again from its start. So the calls that share a buffer, and the graphs that were captured
/// with it, must run one after another, as they do in one stream. The memory must outlive them all.
class fixed_buffer {
 public:
  /// Hands out the `bytes` bytes at `memory`, which stay yours and may have any alignment.
  fixed_buffer(void* memory, std::size_t bytes) : memory_(static_cast<char*>(memory)), bytes_(bytes) {}

  /// Returns the next `bytes` bytes, or null if the buffer is too small.
  void* allocate(std::size_t bytes, cudaStream_t /*stream*/) {
    const std::scoped_lock guard(lock_);
    if (bytes > bytes_ - used_) return nullptr;
    ++blocks_;
    used_ += bytes;
    peak_ = detail::larger(peak_, used_);
    return memory_ + (used_ - bytes);
  }

  /// Takes a block back. Its bytes are used again at once if it is the last in the buffer, and otherwise when all the
  /// blocks are back.
  void deallocate(void* block, std::size_t bytes, cudaStream_t /*stream*/) {
    const std::scoped_lock guard(lock_);
    if (static_cast<char*>(block) + bytes == memory_ + used_) used_ -= bytes;
    if (--blocks_ == 0) used_ = 0;
  }

  /// The size of the smallest buffer that would have served the requests that were granted so far.
  [[nodiscard]] std::size_t peak_bytes() const {
    const std::scoped_lock guard(lock_);
    return peak_;
  }

 private:
  char* memory_;
  std::size_t bytes_;
  std::size_t used_ = 0, peak_ = 0, blocks_ = 0;
  mutable std::mutex lock_;
};

}  // namespace heddle
