#pragma once

#include <cub/device/device_radix_sort.cuh>
#include <thread>
#include <utility>

#include <heddle/core/gpu_context.cuh>

namespace heddle::detail {

/// CUB clears its thread's last error and returns it as its own. While one of the caller's is pending, it therefore
/// runs on another thread.
template <class Enqueue>
static void call_cub(gpu_context& call, Enqueue enqueue) {
  if (!call.ok()) return;
  if (cudaPeekAtLastError() == cudaSuccess) {
    call.check(enqueue());
  } else if (call.stream() == cudaStreamPerThread) {
    call.fail(errc::cuda_failure, "cannot sort on a per-thread stream while an earlier CUDA error is pending");
  } else {
    std::thread([&] {
      call.check(cudaSetDevice(call.device().id));
      if (call.ok()) call.check(enqueue());
    }).join();
  }
}

/// A stable sort by keys of at most `largest`. Each array has room for twice `count`; returns where the result lies.
template <class Key, class Value>
static std::pair<const Key*, const Value*> sort_pairs(gpu_context& call, Key* keys, Value* values, index_t count,
                                                      Key largest) {
  if (count == 0) return {keys, values};
  int bits = 1;
  while (bits < int{sizeof(Key)} * 8 && largest >> bits != 0) ++bits;
  cub::DoubleBuffer<Key> key_buffers(keys, keys + count);
  cub::DoubleBuffer<Value> value_buffers(values, values + count);
  std::size_t bytes = 0;
  const auto sort = [&](void* workspace) {
    call_cub(call, [&] {
      return cub::DeviceRadixSort::SortPairs(workspace, bytes, key_buffers, value_buffers, static_cast<Value>(count), 0,
                                             bits, call.stream());
    });
  };
  sort(nullptr);
  sort(call.scratch<char>(static_cast<index_t>(bytes)).get());
  return {key_buffers.Current(), value_buffers.Current()};
}

}  // namespace heddle::detail
