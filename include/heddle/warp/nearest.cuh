#pragma once

#include <heddle/core/numeric.cuh>
#include <heddle/warp/permute.cuh>

namespace heddle::warp {

/// The 32 least of the candidates that a warp has been offered, in order. Lane l holds the l-th in its own copy of this
/// object. Of equal values, the one that was offered first comes first, and a NaN is never taken.
///
/// All 32 lanes call together. It needs no shared memory and has no barrier. heddle::warp::top_k does the same for
/// longer lists and for smaller groups of lanes, and its ties do not depend on the order of the offers.
///
/// @tparam Real The type of the values.
/// @tparam Index The signed integer type that says where a value came from.
///
/// ```cpp
/// #include <heddle/warp/nearest.cuh>
///
/// // The columns of the 8 least values of each row of n, with a block of 32 threads for each row.
/// __global__ void eight_least(const float* x, int n, int* columns) {
///   const float* row = x + std::size_t{blockIdx.x} * n;
///   const int lane = threadIdx.x;
///   heddle::warp::nearest<float> list;
///   for (int j = lane; j - lane < n; j += 32) list.offer(j < n ? row[j] : NAN, j, 8);
///   if (lane < 8) columns[blockIdx.x * 8 + lane] = list.index;
/// }
/// ```
template <class Real, class Index = int>
struct nearest {
  Real value = detail::not_a_number<Real>;  ///< The value in this lane's place, or NaN while that is empty.
  Index index = -1;                         ///< The index that came with it, or -1.

  /// Each lane offers a candidate, in the order of the lanes; a lane with none offers a NaN. Only the first `count`
  /// places are kept right, and a smaller count is faster. Values are compared by `key(value)`, which must not decrease
  /// as they rise.
  template <class Key>
  HEDDLE_DEVICE void offer(Real own_value, Index own_index, int count, Key key) {
    const int lane = detail::lane_id();
    const auto passes = [&] { return !(own_value >= permute(value, count - 1)) && !std::isnan(own_value); };
    for (unsigned left = __ballot_sync(detail::all_lanes, passes()); left != 0;) {
      const int source = __ffs(static_cast<int>(left)) - 1;
      const nearest candidate{permute(own_value, source), permute(own_index, source)};
      const int place = __popc(__ballot_sync(detail::all_lanes, key(value) <= key(candidate.value)));
      const nearest before{permute(value, lane - 1), permute(index, lane - 1)};
      if (lane >= place) *this = lane == place ? candidate : before;
      left &= (left - 1) & __ballot_sync(detail::all_lanes, passes());
    }
  }

  /// The same, comparing the values themselves.
  HEDDLE_DEVICE void offer(Real own_value, Index own_index, int count = detail::warp_size) {
    offer(own_value, own_index, count, [](Real same) { return same; });
  }
};

}  // namespace heddle::warp
