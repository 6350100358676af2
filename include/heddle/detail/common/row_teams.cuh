#pragma once

#include <heddle/arch/lane.cuh>

namespace heddle::detail {

/// Splits a block of Threads into teams, one for each row that it works on. A team's size is a power of two that the
/// host chooses, up to the whole block.
template <int Threads>
class row_teams {
 public:
  /// The smallest teams with at least that many lanes, or else the largest. Adjacent threads share a row; or, with
  /// `across`, they take adjacent rows, which suits data whose columns are contiguous.
  row_teams(index_t wanted_lanes, bool across) : across_(across) {
    while (lanes() < smaller<index_t>(wanted_lanes, Threads)) ++lane_bits_;
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE int lanes() const { return 1 << lane_bits_; }
  /// The teams of a block.
  [[nodiscard]] HEDDLE_HOST_DEVICE int rows() const { return Threads >> lane_bits_; }

  [[nodiscard]] HEDDLE_DEVICE int lane() const {
    return across_ ? thread_id() >> row_bits() : thread_id() & (lanes() - 1);
  }
  [[nodiscard]] HEDDLE_DEVICE int row() const {
    return across_ ? thread_id() & (rows() - 1) : thread_id() >> lane_bits_;
  }

  /// The teams of those threads that have the same lane here.
  [[nodiscard]] HEDDLE_DEVICE row_teams transposed() const {
    row_teams result = *this;
    result.lane_bits_ = row_bits();
    result.across_ = !across_;
    return result;
  }

  /// Whether the condition holds in any of the threads that must call all_sum together. The whole block calls.
  [[nodiscard]] HEDDLE_DEVICE bool any(bool condition) const {
    const bool spans_warps = across_ ? lane_bits_ > 0 : lanes() > warp_size;
    return spans_warps ? __syncthreads_or(int{condition}) != 0 : any_lane(condition);
  }

  /// Replaces each thread's numbers by their sums over its team, with the same bits. The whole block calls. It may have
  /// barriers.
  template <class Real, int N>
  HEDDLE_DEVICE void all_sum(Real (&own)[N]) const {
    __shared__ Real sums[N][Threads];
    const int first_bit = across_ ? rows() : 1;
    const int end_bit = first_bit << lane_bits_;
#pragma unroll
    for (int bit = 1; bit < warp_size; bit *= 2) {
      if (((end_bit - first_bit) & bit) == 0) continue;
#pragma unroll
      for (Real& each : own) each += __shfl_xor_sync(all_lanes, each, bit);
    }
    const int step = larger(first_bit, warp_size);
    if (step >= end_bit) return;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      sums[i][thread_id()] = own[i];
      own[i] = 0;
    }
    __syncthreads();
    const int first = thread_id() & ~(end_bit - step);
#pragma unroll 1
    for (int offset = 0; offset < end_bit; offset += step) {
#pragma unroll
      for (int i = 0; i < N; ++i) own[i] += sums[i][first + offset];
    }
    __syncthreads();
  }

 private:
  [[nodiscard]] HEDDLE_DEVICE int row_bits() const { return __ffs(Threads) - 1 - lane_bits_; }

  int lane_bits_ = 0;
  bool across_;
};

}  // namespace heddle::detail
