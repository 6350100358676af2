#pragma once

#include <cstdint>

#include <heddle/arch/lane.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/warp/all_reduce.cuh>

// A stable sort in one kernel, for so few keys that all pairs can be compared.

namespace heddle::detail {

/// A key and its position. No two are equal, and their order is the stable one.
HEDDLE_DEVICE std::uint64_t placed_key(std::uint32_t key, int at) {
  return std::uint64_t{key} << 32 | static_cast<unsigned>(at);
}

inline constexpr index_t most_ranked_keys = 5000;
inline constexpr int rank_sort_threads = 256;
inline constexpr int ranks_in_warp = 4;

/// Each warp counts the keys that come before a few of them.
template <class Value>
static __global__ void __launch_bounds__(rank_sort_threads)
    rank_sort_kernel(std::uint32_t* keys, Value* values, int count) {
  wait_for_previous_kernel();
  launch_dependents();
  const auto order_of = [&](int at) { return placed_key(keys[at], at); };
  const int first = (static_cast<int>(blockIdx.x) * rank_sort_threads + thread_id()) / warp_size * ranks_in_warp;
  if (first >= count) return;
  std::uint64_t own[ranks_in_warp];
  int ranks[ranks_in_warp] = {};
#pragma unroll
  for (int i = 0; i < ranks_in_warp; ++i) own[i] = order_of(smaller(first + i, count - 1));
  const Value value = values[smaller(first + lane_id(), count - 1)];
#pragma unroll 16
  for (int at = lane_id(); at < count; at += warp_size) {
    const std::uint64_t other = order_of(at);
#pragma unroll
    for (int i = 0; i < ranks_in_warp; ++i) ranks[i] += int{other < own[i]};
  }
  warp::all_sum(ranks, warp::lane_group{warp_size});
#pragma unroll
  for (int i = 0; i < ranks_in_warp; ++i) {
    if (lane_id() != i || first + i >= count) continue;
    keys[count + ranks[i]] = static_cast<std::uint32_t>(own[i] >> 32);
    values[count + ranks[i]] = value;
  }
}

/// Each array has room for twice `count`, and the result follows the input. Returns false, having done nothing, if the
/// keys are too many.
template <class Value>
static bool try_rank_sort(gpu_context& call, std::uint32_t* keys, Value* values, index_t count) {
  if (count > most_ranked_keys) return false;
  const grid size{ceil_div<index_t>(count, rank_sort_threads / warp_size * ranks_in_warp), rank_sort_threads};
  call.launch(rank_sort_kernel<Value>, dependent(call, size), keys, values, static_cast<int>(count));
  return true;
}

}  // namespace heddle::detail
