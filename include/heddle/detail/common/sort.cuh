#pragma once

#include <algorithm>
#include <cub/device/device_radix_sort.cuh>
#include <thread>
#include <utility>

#include <heddle/core/cpu_context.cuh>
#include <heddle/core/gpu_context.cuh>

namespace heddle::detail {

/// Whether call_cub would run what it is given.
static inline bool can_call_cub(const gpu_context& call) {
  return call.stream() != cudaStreamPerThread || cudaPeekAtLastError() == cudaSuccess;
}

/// CUB clears its thread's last error and returns it as its own. While one of the caller's is pending, it therefore
/// runs on another thread.
template <class Enqueue>
static void call_cub(gpu_context& call, Enqueue enqueue) {
  if (!call.ok()) return;
  if (cudaPeekAtLastError() == cudaSuccess) {
    call.check(enqueue());
  } else if (!can_call_cub(call)) {
    call.fail(errc::cuda_failure, "cannot sort on a per-thread stream while an earlier CUDA error is pending");
  } else {
    CUcontext context = nullptr;
    call.check(as_runtime_error(driver().get_context(&context)));
    std::thread([&] {
      call.check(as_runtime_error(driver().set_context(context)));
      if (call.ok()) call.check(enqueue());
    }).join();
  }
}

/// The most scratch that sort_pairs takes.
template <class Key, class Value>
static index_t sort_workspace_bytes(gpu_context& call, index_t count) {
  cub::DoubleBuffer<Key> keys;
  cub::DoubleBuffer<Value> values;
  std::size_t bytes = 0;
  call_cub(call, [&] {
    return cub::DeviceRadixSort::SortPairs(nullptr, bytes, keys, values, static_cast<Value>(count), 0,
                                           int{sizeof(Key)} * 8, call.stream());
  });
  return static_cast<index_t>(bytes);
}

/// A stable sort by keys of at most `max_key`. Each array has room for twice `count`; returns where the result lies.
template <class Key, class Value>
static std::pair<const Key*, const Value*> sort_pairs(gpu_context& call, Key* keys, Value* values, index_t count,
                                                      Key max_key) {
  if (count == 0) return {keys, values};
  int bits = 1;
  while (bits < int{sizeof(Key)} * 8 && max_key >> bits != 0) ++bits;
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

/// As on the GPU. The values must be 0, 1, 2 and so on.
template <class Key, class Value>
std::pair<const Key*, const Value*> sort_pairs(cpu_context& call, Key* keys, Value* values, index_t count,
                                               Key /*max_key*/) {
  if (!call.ok()) return {};
  std::sort(values, values + count, [keys](Value a, Value b) { return std::pair(keys[a], a) < std::pair(keys[b], b); });
  std::transform(values, values + count, keys + count, [keys](Value each) { return keys[each]; });
  return {keys + count, values};
}

}  // namespace heddle::detail
