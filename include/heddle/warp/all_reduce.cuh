#pragma once

#include <cmath>
#include <type_traits>

#include <heddle/warp/permute.cuh>

namespace heddle {

namespace detail {

template <class Combine, class T, class = void>
inline constexpr bool has_combine = false;
template <class Combine, class T>
inline constexpr bool has_combine<
    Combine, T, std::void_t<decltype(std::declval<const Combine&>().combine(std::declval<T&>(), std::declval<T&>()))>> =
    true;

}  // namespace detail

namespace warp {

/// An argument in place of `Lanes`, for groups whose size is known only at run time.
struct lane_group {
  int lanes;  ///< a power of two up to 32, and the same in the whole warp
};

/// Combines the values of a group of lanes, and leaves the result, with the same bits, in every lane of the group.
///
/// CUB's `WarpReduce` leaves it in the first lane alone. All 32 lanes call together. There is no shared storage and no
/// barrier.
///
/// @tparam Lanes The number of adjacent lanes in a group: a power of two up to 32.
/// @tparam T A trivially copyable type.
/// @param value This lane's value.
/// @param op A function of two values, or a reducer whose states they are. It must be associative and commutative up to
///   rounding. Lower lanes give its first argument.
/// @param stride A power of two. Only lanes that are a multiple of it apart are combined. So if a warp holds a matrix
///   of `stride` columns in row-major order, each lane gets the reduction of its column.
///
/// ```cpp
/// #include <heddle/warp/all_reduce.cuh>
///
/// // Divides each run of eight numbers by its largest magnitude.
/// __global__ void scale_runs(float* x) {
///   const int i = blockIdx.x * blockDim.x + threadIdx.x;
///   const float own = x[i];
///   x[i] = own / heddle::warp::all_reduce<8>(fabsf(own), [](float a, float b) { return fmaxf(a, b); });
/// }
/// ```
template <int Lanes = 32, class T, class Op>
HEDDLE_DEVICE T all_reduce(T value, const Op& op, int stride = 1) {
  static_assert(detail::is_lane_group<Lanes>, "heddle: Lanes must be a power of two up to 32");
  static_assert(detail::has_combine<Op, T> || std::is_invocable_v<const Op&, T&, T&>,
                "heddle::warp::all_reduce: op must be a reducer, or be callable as op(value, value)");
#pragma unroll
  for (int bit = Lanes / 2; bit > 0; bit /= 2) {
    if (bit < stride) break;
    const T other = permute(value, detail::lane_id() ^ bit);
    const bool is_upper = (detail::lane_id() & bit) != 0;
    T lower = is_upper ? other : value;
    T upper = is_upper ? value : other;
    if constexpr (detail::has_combine<Op, T>) {
      value = op.combine(lower, upper);
    } else if constexpr (std::is_invocable_v<const Op&, T&, T&>) {
      value = op(lower, upper);
    }
  }
  return value;
}

/// As all_reduce with `Lanes`, for a reducer's states in groups whose size is known only at run time.
template <class T, class Reducer>
HEDDLE_DEVICE T all_reduce(T value, const Reducer& reducer, lane_group group) {
#pragma unroll 1
  for (int bit = group.lanes / 2; bit > 0; bit /= 2) {
    const T other = permute(value, detail::lane_id() ^ bit);
    const bool is_upper = (detail::lane_id() & bit) != 0;
    value = reducer.combine(is_upper ? other : value, is_upper ? value : other);
  }
  return value;
}

/// Merges the group's states, which have a member `merge(other)`: `thread::softmax_state` or `thread::moments`, say.
///
/// `Lanes`, `stride` and the lanes that call are as for all_reduce.
template <int Lanes = 32, class State>
HEDDLE_DEVICE State all_merge(const State& state, int stride = 1) {
  const auto merge = [](State a, const State& b) {
    a.merge(b);
    return a;
  };
  return all_reduce<Lanes>(state, merge, stride);
}

/// Adds up the group's numbers. Since a + b is exactly b + a, it is cheaper than all_reduce.
///
/// `Lanes`, `stride` and the lanes that call are as for all_reduce.
template <int Lanes = 32, class T>
HEDDLE_DEVICE T all_sum(T value, int stride = 1) {
  static_assert(detail::is_lane_group<Lanes>, "heddle: Lanes must be a power of two up to 32");
#pragma unroll
  for (int bit = Lanes / 2; bit > 0; bit /= 2) {
    if (bit >= stride) value += __shfl_xor_sync(detail::all_lanes, value, bit);
  }
  return value;
}

/// Replaces each of several numbers by its sum over the group. Their shuffles overlap.
template <class T, int N>
HEDDLE_DEVICE void all_sum(T (&values)[N], lane_group group) {
  for (int bit = group.lanes / 2; bit > 0; bit /= 2) {
#pragma unroll
    for (T& value : values) value += permute(value, detail::lane_id() ^ bit);
  }
}

/// Adds up the numbers of a group whose size is known only at run time. All 32 lanes call.
template <class T>
HEDDLE_DEVICE T all_sum(T value, lane_group group) {
#pragma unroll 1
  for (int bit = group.lanes / 2; bit > 0; bit /= 2) value += __shfl_xor_sync(detail::all_lanes, value, bit);
  return value;
}

/// The least of the whole warp's integers, which is one instruction from sm_80. All 32 lanes call.
HEDDLE_DEVICE int all_min(int value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  return __reduce_min_sync(detail::all_lanes, value);
#else
  return all_reduce(value, [](int a, int b) { return detail::smaller(a, b); });
#endif
}

}  // namespace warp
}  // namespace heddle
