#pragma once

#include <heddle/core/config.cuh>

// The family's tuning table.

namespace heddle::detail {

/// Up to so many dimensions of full covariances, a thread scores its own points, and adds up their moments and their
/// gradients. Above, the tensor cores do.
inline constexpr int most_narrow_score_dimensions = 8;
inline constexpr int most_narrow_moment_dimensions = 4;

inline constexpr int mixture_warps = 8;
inline constexpr int mixture_threads = mixture_warps * warp_size;

/// Few points have their components split among blocks, up to this many, until each multiprocessor has a few blocks.
inline constexpr int most_component_splits = 128;
inline constexpr int mixture_blocks_per_sm = 4;

/// The points that are scored at once, for the statistics or the gradients. Their shares go through scratch.
constexpr index_t points_in_run(index_t points, index_t components) {
  return smaller(points, larger<index_t>((index_t{1} << 25) / larger<index_t>(components, 1), 8192));
}

/// The same within the scratch that the statistics are sure to work with.
constexpr index_t points_in_short_run(index_t points, index_t components) {
  const index_t most = smaller(ceil_div<index_t>(points, 8), (index_t{1} << 23) / larger<index_t>(components, 1));
  return smaller(points, larger<index_t>(most, 1024));
}

/// The partial sums of the statistics take at most this much more than one array of them.
inline constexpr index_t most_partial_bytes = index_t{16} << 20;

}  // namespace heddle::detail
