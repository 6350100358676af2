#pragma once

#include <heddle/block/cluster.cuh>
#include <heddle/warp/permute.cuh>

namespace heddle::detail {

/// How a block's threads share the lines of a box. From the lowest, the bits of a thread's number are: some of its
/// line's, so that adjacent lanes take adjacent lines where those interleave; its lane in the line's team; the rest.
struct line_teams {
  int low_bits = 0, lane_bits = 0;
  /// Each thread's positions are shuffled by a number that follows from these, to keep it off its neighbours' banks.
  int skew = 0, skew_mask = 0;

  [[nodiscard]] HEDDLE_HOST_DEVICE int lanes() const { return 1 << lane_bits; }
  [[nodiscard]] HEDDLE_HOST_DEVICE int lane(int thread) const { return thread >> low_bits & (lanes() - 1); }
  [[nodiscard]] HEDDLE_HOST_DEVICE int line(int thread) const {
    return thread >> (low_bits + lane_bits) << low_bits | (thread & ((1 << low_bits) - 1));
  }
  [[nodiscard]] HEDDLE_HOST_DEVICE int rotation(int thread) const { return line(thread) * skew >> 4 & skew_mask; }
  [[nodiscard]] HEDDLE_HOST_DEVICE bool spans_warps() const { return lanes() << low_bits > warp_size; }

  /// Every thread gets its team's state. The whole block calls. If teams span warps, it has a barrier, and takes a slot
  /// for each thread.
  template <class State>
  HEDDLE_DEVICE State merge(State own, State* slots) const {
    const int end = lanes() << low_bits;
#pragma unroll 1
    for (int bit = 1 << low_bits; bit < smaller(end, warp_size); bit *= 2) {
      own.merge(warp::permute(own, lane_id() ^ bit));
    }
    // The first lane's state serves all, so that equal scores get equal shares.
    const int leader = thread_id() & ~(end - (1 << low_bits));
    if (end <= warp_size) return lane_bits > 0 ? warp::permute(own, leader) : own;
    slots[thread_id()] = own;
    __syncthreads();
    const State* const first = slots + leader;
    own = first[0];
#pragma unroll 1
    for (int at = warp_size; at < end; at += warp_size) own.merge(first[at]);
    return own;
  }
};

/// Merges the states of each line over the cluster, through a slot for each line. All threads call, and must call
/// cluster::leave() before they end.
template <class State>
static HEDDLE_DEVICE State merge_in_cluster(const line_teams& teams, const State& own, State* slots) {
  State* const slot = slots + teams.line(thread_id());
  if (teams.lane(thread_id()) == 0) *slot = own;
  cluster::sync();
  State parts[cluster::most_blocks];
#pragma unroll
  for (int rank = 0; rank < cluster::most_blocks; ++rank) {
    if (rank < cluster::size()) parts[rank] = cluster::read(slot, rank);
  }
#pragma unroll
  for (int rank = 1; rank < cluster::most_blocks; ++rank) {
    if (rank >= cluster::size()) break;
    parts[0].merge(parts[rank]);
  }
  return parts[0];
}

}  // namespace heddle::detail
