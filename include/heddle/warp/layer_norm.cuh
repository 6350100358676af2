#pragma once

#include <heddle/thread/moments.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::warp {

/// LayerNorm of a row of any width that a group of Lanes lanes shares in any way. Each lane brings the moments of its
/// part, and gets the map that standardises the row; with `own.about_zero()` it is RMSNorm. All 32 lanes call. No
/// shared storage.
template <int Lanes = 32, class Real>
HEDDLE_DEVICE thread::standardizer<Real> layer_norm(const thread::moments<Real>& own, accumulator_t<Real> eps) {
  static_assert(detail::is_lane_group<Lanes>, "heddle: Lanes must be a power of two up to 32");
  return {all_merge<Lanes>(own), eps};
}

/// Standardises, in place, a row of Lanes * Items values of which each lane holds Items.
template <int Lanes = 32, class Real, int Items>
HEDDLE_DEVICE void layer_norm(Real (&items)[Items], accumulator_t<Real> eps) {
  thread::moments<Real> own;
  own.push(items);
  const auto standardize = layer_norm<Lanes>(own, eps);
#pragma unroll
  for (Real& item : items) item = standardize(item);
}

}  // namespace heddle::warp
