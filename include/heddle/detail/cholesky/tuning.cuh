#pragma once

#include <heddle/block/tiled_cholesky.cuh>
#include <heddle/core/device.cuh>

// The family's tuning table.

namespace heddle::detail {

/// Up to this order, a thread holds a whole matrix or solves for a whole vector.
inline constexpr int largest_thread_order = 8;

/// Up to this order, a thread also solves for a whole vector if several share a factor.
inline constexpr int largest_shared_thread_order = 20;

/// With up to this many right-hand sides for each factor, each vector is spread over lanes.
inline constexpr int most_striped_columns = 3;

/// Such a solve takes up to so many rows past a multiple of 16 one by one.
inline constexpr int most_border_rows = 3;

/// The order to which a matrix is padded in registers, or 0 if it is factored in shared memory.
constexpr int register_factor_order(index_t order) {
  if (order <= 4) return 4;
  return order <= 32 ? round_up(static_cast<int>(order), 8) : 0;
}

/// Lanes for a matrix in registers, by that order.
constexpr int register_factor_lanes(int padded) {
  if (padded <= largest_thread_order) return 1;
  return padded <= 24 ? 8 : 16;
}

inline constexpr int most_factor_warps = 8;

/// Enough warps to keep a multiprocessor busy with as many matrices as fit there.
template <class Real>
constexpr int tiled_factor_warps(int order) {
  constexpr std::size_t bytes_for_warp = sizeof(Real) == 4 ? 20 << 10 : 24 << 10;
  int warps = 1;
  while (warps < most_factor_warps && warps * bytes_for_warp < block::tiled_cholesky<Real>::storage_bytes(order)) {
    warps *= 2;
  }
  return warps;
}

template <class Real>
int largest_tiled_order(const device_state& device) {
  int order = 512;
  while (block::tiled_cholesky<Real>::storage_bytes(order) > static_cast<std::size_t>(device.shared_bytes_per_block)) {
    order -= 16;
  }
  return order;
}

/// Past the orders that fit on chip, the diagonal blocks have this order. Every GPU has room for it.
inline constexpr int panel_order = 96;

}  // namespace heddle::detail
