#pragma once

#include <heddle/thread/logsumexp.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::warp {

/// Merges the states of each group of Lanes lanes; every lane gets its group's. All 32 lanes call. No shared storage.
template <int Lanes = 32, class Real>
HEDDLE_DEVICE thread::logsumexp_state<Real> logsumexp(thread::logsumexp_state<Real> state) {
  static_assert(detail::is_lane_group<Lanes>, "heddle: Lanes must be a power of two up to 32");
  return all_merge<Lanes>(state);
}

/// The same for groups whose size is known only at run time.
template <class Real>
HEDDLE_DEVICE thread::logsumexp_state<Real> logsumexp(thread::logsumexp_state<Real> own, lane_group group) {
  if (group.lanes == 1) return own;
  const Real max = all_max(own.max, group);
  // Beside +inf a sum only has to be positive, or NaN.
  const Real sum = std::fabs(max) < detail::infinity<Real> ? own.sum * detail::fast_exp(own.max - max) : own.sum;
  return {max, all_sum(sum, group)};
}

}  // namespace heddle::warp
