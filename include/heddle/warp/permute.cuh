#pragma once

#include <cstring>
#include <type_traits>

#include <heddle/arch/lane.cuh>

namespace heddle::warp {

/// Returns the `value` of lane `source` of this lane's group: a shuffle of any type.
///
/// All 32 lanes call together. Each group of Lanes adjacent lanes has data of its own, and lanes are numbered within
/// their group. There is no shared storage and no barrier.
///
/// @tparam Lanes The size of a group: a power of two up to 32.
/// @tparam T A trivially copyable type.
///
/// ```cpp
/// #include <heddle/warp/permute.cuh>
///
/// // Reverses each run of eight points.
/// __global__ void reverse_runs(float3* points) {
///   const int i = blockIdx.x * blockDim.x + threadIdx.x;
///   points[i] = heddle::warp::permute<8>(points[i], 7 - threadIdx.x % 8);
/// }
/// ```
template <int Lanes = 32, class T>
HEDDLE_DEVICE T permute(T value, int source) {
  static_assert(detail::is_lane_group<Lanes>, "heddle: Lanes must be a power of two up to 32");
  static_assert(std::is_trivially_copyable_v<T>, "heddle::warp::permute: the type must be trivially copyable");
  if constexpr (Lanes > 1) {
    unsigned words[detail::ceil_div(sizeof(T), sizeof(unsigned))] = {};
    memcpy(words, static_cast<const void*>(&value), sizeof(T));
#pragma unroll
    for (unsigned& word : words) word = __shfl_sync(detail::all_lanes, word, source, Lanes);
    memcpy(static_cast<void*>(&value), words, sizeof(T));
  }
  return value;
}

/// Returns item `source` of a row that the group holds striped: lane l has items l, l + Lanes, and so on.
///
/// It is called as permute is, and each lane may ask for another item. It takes a shuffle for each of a lane's Items.
template <int Lanes = 32, class T, int Items>
HEDDLE_DEVICE T permute_striped(const T (&items)[Items], int source) {
  T result = permute<Lanes>(items[0], source % Lanes);
#pragma unroll
  for (int i = 1; i < Items; ++i) {
    const T candidate = permute<Lanes>(items[i], source % Lanes);
    if (source / Lanes == i) result = candidate;
  }
  return result;
}

}  // namespace heddle::warp
