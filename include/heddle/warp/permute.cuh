#pragma once

#include <cstring>
#include <type_traits>

#include <heddle/arch/lane.cuh>

// Every warp piece is called by all 32 lanes together. With `Lanes` below 32, each group of that many adjacent lanes
// works on data of its own, and lanes are numbered within their group. None has a block-wide barrier.

namespace heddle::warp {

/// Returns the `value` of lane `source` of this lane's group. T is any trivially copyable type.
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
