#pragma once

#include <heddle/core/config.cuh>

// The family's tuning table.

namespace heddle::detail {

/// A block has a thread for each so many bytes of its box, within these bounds.
inline constexpr index_t box_bytes_for_thread = 256;
inline constexpr int least_line_threads = 128;
inline constexpr int most_line_threads = 512;

/// Smaller teams would meet bank conflicts, and spend more on the ends of a line than packets save.
inline constexpr int least_lanes_for_packets = 8;

/// The shared memory that a box aims at. Small problems take less, down to the least, so that the GPU is full.
inline constexpr index_t usual_box_bytes = 24 << 10;
inline constexpr index_t least_box_bytes = 2 << 10;

/// Lines that take more than the first are split among the blocks of a cluster, into parts of about the second. Small
/// problems split them sooner, but not below the third.
inline constexpr index_t most_unsplit_bytes = 56 << 10;
inline constexpr index_t cluster_part_bytes = 32 << 10;
inline constexpr index_t least_split_bytes = 16 << 10;

/// Interleaved lines whose parts would take more are read twice, since a multiprocessor needs two such blocks at once.
inline constexpr index_t most_strip_bytes = 108 << 10;

/// The contiguous bytes that a box takes of interleaved lines: when it holds them whole, and when it does not. If they
/// do not start on sectors it takes more, so that fewer sectors are written in part.
inline constexpr index_t held_run_bytes = 128;
inline constexpr index_t streamed_run_bytes = 512;

/// The lines in a box that is read along them and written across them, when it does not hold them whole.
inline constexpr index_t turned_lines = 128;

/// Lines that are not held whole are split until there are so many blocks for each multiprocessor.
inline constexpr index_t line_blocks_per_sm = 24;

/// Shorter lines take no scratch in boxes.
inline constexpr index_t least_length_for_scratch = 2048;

inline constexpr int logsumexp_threads = 256;

/// logsumexp's threads for a contiguous row, by its length in packets. Each has four loads in flight.
constexpr int logsumexp_lanes(index_t packets) {
  if (packets <= 8) return 1;
  if (packets <= 128) return 8;
  return packets <= 2048 ? 32 : logsumexp_threads;
}

/// Where logsumexp leaves the boxes for its own kernels: for short rows, for long ones, for interleaved ones of which
/// enough lie side by side, and for those again if they do not come in packets.
inline constexpr index_t most_short_length = 15;
inline constexpr index_t least_packets_along = 128;
inline constexpr index_t least_bytes_across = 128;
inline constexpr index_t least_unpacked_length_across = 64;

}  // namespace heddle::detail
