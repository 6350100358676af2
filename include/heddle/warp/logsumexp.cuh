#pragma once

#include <heddle/thread/logsumexp.cuh>
#include <heddle/thread/softmax.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::warp {

/// Merges the logsumexp states of a group of lanes, and gives every lane its group's.
///
/// All 32 lanes call together. There is no shared storage and no barrier. For a thread::softmax_state, use all_merge.
///
/// @tparam Lanes The number of adjacent lanes in a group: a power of two up to 32.
/// @tparam Real float or double.
///
/// ```cpp
/// #include <heddle/warp/logsumexp.cuh>
///
/// // A block of one warp reduces a row.
/// __global__ void row_logsumexp(const float* x, int columns, float* y) {
///   heddle::thread::logsumexp_state<float> own;
///   for (int j = threadIdx.x; j < columns; j += 32) own.push(x[blockIdx.x * columns + j]);
///   const float all = heddle::warp::logsumexp(own).value();
///   if (threadIdx.x == 0) y[blockIdx.x] = all;
/// }
/// ```
template <int Lanes = 32, class Real>
HEDDLE_DEVICE thread::logsumexp_state<Real> logsumexp(thread::logsumexp_state<Real> state) {
  static_assert(detail::is_lane_group<Lanes>, "heddle: Lanes must be a power of two up to 32");
  return all_merge<Lanes>(state);
}

}  // namespace heddle::warp
