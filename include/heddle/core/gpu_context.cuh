#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <type_traits>
#include <utility>

#include <heddle/core/bad_data.cuh>
#include <heddle/core/call.cuh>
#include <heddle/core/device.cuh>
#include <heddle/core/executor.cuh>
#include <heddle/core/launch.cuh>

namespace heddle::detail {

/// A call on the GPU executor.
class HEDDLE_PER_MODULE gpu_context : public call {
 public:
  static constexpr std::size_t scratch_alignment = 256;

  struct scratch_deleter {
    const gpu_context* call;
    void* block;
    std::size_t bytes;

    void operator()(const void* /*aligned*/) const { call->deallocate(block, bytes); }
  };

  /// The default argument is evaluated in the wrapper's own file.
  gpu_context(const gpu& on, const char* name, cudaStream_t if_null = null_stream())
      : call(name), on_(on), stream_(on.stream() != nullptr ? on.stream() : if_null), scope_(on.stream()) {}

  /// Checks the device and the arguments' memory; returns whether the call may go on. What follows requires that.
  bool admit(std::initializer_list<argument> inputs, std::initializer_list<argument> outputs, bool in_place = false) {
    check(on_.readiness(scope_));
    const auto reaches = [this](const void* pointer) { return this->reaches(pointer); };
    check_memory(inputs, outputs, in_place, reaches, " is not in memory that this GPU can reach");
    return ok();
  }

  [[nodiscard]] const device_state& device() const { return scope_.device(); }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  [[nodiscard]] fault_sink faults(reporter call) const { return {on_.record(scope_), call}; }
  [[nodiscard]] const status& outcome() const { return first_failure(); }

  HEDDLE_OUTLINE void check(cudaError_t code) {
    if (code != cudaSuccess) adopt(cuda_failure(name(), code));
  }

  /// Uninitialised device memory, handed back in stream order; null after a failure or for a count of 0.
  template <class T>
  std::unique_ptr<T[], scratch_deleter> scratch(index_t count, bool is_required = true) {
    // The slack is for a caller's allocator, which promises no alignment.
    const std::size_t bytes = count * sizeof(T) + scratch_alignment;
    void* block = ok() && count > 0 ? allocate(bytes, is_required) : nullptr;
    const std::size_t skip = -reinterpret_cast<std::uintptr_t>(block) % scratch_alignment;
    return {reinterpret_cast<T*>(static_cast<char*>(block) + skip), {this, block, bytes}};
  }

  /// The same for a call that promises to work with none. It is null, with no failure, if the allocator refuses, and
  /// in a capture with the default pool, whose memory nodes would keep the graph from being cloned.
  template <class T>
  std::unique_ptr<T[], scratch_deleter> optional_scratch(index_t count) {
    const bool may_ask =
        count > 0 && (on_.allocator_ != nullptr || (device().pool != nullptr && !is_capturing(stream())));
    return scratch<T>(may_ask ? count : 0, false);
  }

  /// Runs work(), whose scratch then comes out of memory that this call already has.
  template <class Work>
  void with_scratch_from(void* memory, index_t bytes, const Work& work) {
    fixed_buffer buffer(memory, bytes);
    const gpu outer = std::exchange(on_, on_.with_allocator(buffer));
    work();
    on_ = outer;
  }

  /// How many blocks of a kernel the device runs at once.
  template <class... Parameters>
  index_t resident_blocks(void (*kernel)(Parameters...), int threads, std::size_t shared_bytes = 0) {
    const auto* address = reinterpret_cast<const void*>(kernel);
    int each = 0;
    if (has_room_for(shared_bytes)) check(allow_shared_memory(device(), address, shared_bytes));
    if (ok()) check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, address, threads, shared_bytes));
    return index_t{larger(each, 1)} * device().multiprocessors;
  }

  /// The most threads that a block of a kernel may have, in the code that this device runs; 0 after a failure.
  template <class... Parameters>
  int launch_bound(void (*kernel)(Parameters...)) {
    cudaFuncAttributes attributes{};
    if (ok()) check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kernel)));
    return attributes.maxThreadsPerBlock;
  }

  template <class... Parameters>
  void launch(void (*kernel)(Parameters...), const grid& size, const std::decay_t<Parameters>&... arguments) {
    const void* addresses[] = {static_cast<const void*>(&arguments)...};
    if (size.blocks == 0 || !has_room_for(size.shared_bytes)) return;
    check(enqueue(device(), stream(), reinterpret_cast<const void*>(kernel), size, addresses));
  }

  /// For a kernel that does one job a block, with no loop. Its first parameter is the job of its first block.
  template <class... Parameters, class... Arguments>
  void launch_jobs(void (*kernel)(index_t, Parameters...), grid size, const Arguments&... arguments) {
    const index_t jobs = size.blocks;
    const index_t most = grid::max_blocks - grid::max_blocks % size.cluster;
    for (index_t first = 0; first < jobs; first += most) {
      size.blocks = smaller(jobs - first, most);
      launch(kernel, size, first, arguments...);
    }
  }

 private:
  /// Returns whether the call may go on.
  HEDDLE_OUTLINE bool has_room_for(std::size_t shared_bytes) {
    const int most = device().shared_bytes_per_block;
    require(shared_bytes <= static_cast<std::size_t>(most), "the tile needs ", static_cast<index_t>(shared_bytes),
            " bytes of shared memory but this GPU has ", most);
    return ok();
  }

  bool reaches(const void* pointer) const {
    cudaPointerAttributes where{};
    if (cudaPointerGetAttributes(&where, pointer) != cudaSuccess) return false;
    if (where.type != cudaMemoryTypeUnregistered) return where.devicePointer == pointer;
    // What a graph allocates during its capture looks just like pageable memory.
    return device().reads_pageable_memory != 0 || is_capturing(stream());
  }

  HEDDLE_OUTLINE void* allocate(std::size_t bytes, bool is_required) {
    void* block = nullptr;
    if (on_.allocator_ != nullptr) {
      block = on_.allocate_(on_.allocator_, bytes, on_.stream());
    } else if (device().pool == nullptr) {
      fail(errc::cuda_failure, "this device has no memory pools: give the executor an allocator");
    } else {
      const relaxed_capture relaxed;
      // Unlike the runtime's, a failure of the driver's allocation leaves the caller's pending error alone.
      const cudaError_t code = as_runtime_error(
          driver().allocate_from_pool(reinterpret_cast<CUdeviceptr*>(&block), bytes, device().pool, stream()));
      if (code != cudaSuccess) block = nullptr;
      if (code != cudaErrorMemoryAllocation) check(code);
    }
    if (block == nullptr && is_required)
      fail(errc::out_of_memory, "cannot allocate ", static_cast<index_t>(bytes), " bytes of scratch");
    return block;
  }

  HEDDLE_OUTLINE void deallocate(void* block, std::size_t bytes) const {
    if (on_.allocator_ != nullptr) {
      on_.deallocate_(on_.allocator_, block, bytes, on_.stream());
    } else {
      const relaxed_capture relaxed;
      cudaFreeAsync(block, stream());
    }
  }

  gpu on_;               ///< its allocator gets its stream as the caller spelled it
  cudaStream_t stream_;  ///< never null
  context_scope scope_;
};

}  // namespace heddle::detail
