#pragma once

#include <heddle/thread/logsumexp.cuh>
#include <heddle/thread/softmax.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::warp {

/// Merges the states of each group of Lanes lanes; every lane gets its group's. All 32 lanes call. No shared storage.
template <int Lanes = 32, class Real>
HEDDLE_DEVICE thread::logsumexp_state<Real> logsumexp(thread::logsumexp_state<Real> state) {
  static_assert(detail::is_lane_group<Lanes>, "heddle: Lanes must be a power of two up to 32");
  return all_merge<Lanes>(state);
}

/// The same for softmax states, in groups whose size is known only at run time. For a fixed size there is all_merge.
template <class Real>
HEDDLE_DEVICE thread::softmax_state<Real> logsumexp(thread::softmax_state<Real> own, lane_group group) {
  if (group.lanes == 1) return own;
  const Real max = all_max(own.max, group);
  // The first lane that has the group's max leaves its 1 out of the sum, and each other lane puts its own in.
  const int first_lane = detail::lane_id() & -group.lanes;
  const unsigned with_max = __ballot_sync(detail::all_lanes, own.max == max) >> first_lane;
  const bool leads = __ffs(static_cast<int>(with_max)) == detail::lane_id() - first_lane + 1;
  const Real factor = own.max == max ? Real{1} : detail::fast_exp(own.max - max);
  return {max, all_sum(leads ? own.rest : (1 + own.rest) * factor, group)};
}

}  // namespace heddle::warp
