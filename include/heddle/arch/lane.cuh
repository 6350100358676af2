#pragma once

#include <cuda/ptx>

#include <heddle/core/config.cuh>

namespace heddle::detail {

inline constexpr unsigned all_lanes = 0xffffffffU;

/// This thread's place in its warp, whatever the shape of the block.
HEDDLE_DEVICE int lane_id() {
  return static_cast<int>(cuda::ptx::get_sreg_laneid() % warp_size);  // the remainder tells the compiler its range
}

/// This thread's place in a one-dimensional block.
HEDDLE_DEVICE int thread_id() { return static_cast<int>(threadIdx.x % 1024); }  // with its range, as above

/// Votes, in which all 32 lanes take part.
HEDDLE_DEVICE bool any_lane(bool condition) { return __any_sync(all_lanes, int{condition}) != 0; }
HEDDLE_DEVICE bool every_lane(bool condition) { return __all_sync(all_lanes, int{condition}) != 0; }

template <int Lanes>
inline constexpr bool is_lane_group = is_power_of_two(Lanes) && Lanes <= warp_size;

}  // namespace heddle::detail
