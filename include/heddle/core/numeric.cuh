#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>
#include <limits>
#include <type_traits>

#include <heddle/core/config.cuh>

namespace heddle {

/// The type in which elements of type T are added up: double for double, else float.
template <class T>
using accumulator_t = std::conditional_t<std::is_same_v<std::remove_cv_t<T>, double>, double, float>;

/// Converts between arithmetic and 16-bit types, rounding to nearest, also where their own conversions are disabled.
template <class To, class From>
HEDDLE_HOST_DEVICE To convert(From x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (std::is_same_v<From, __half>) {
    return convert<To>(__half2float(x));
  } else if constexpr (std::is_same_v<From, __nv_bfloat16>) {
    // Unlike the intrinsic's, this shift merges with the one that took x out of a word.
    const std::uint32_t bits = std::uint32_t{static_cast<__nv_bfloat16_raw>(x).x} << 16;
    float wide = 0;
    memcpy(&wide, &bits, sizeof wide);
    return convert<To>(wide);
  } else if constexpr (std::is_same_v<To, __half>) {
    return __float2half_rn(static_cast<float>(x));
  } else if constexpr (std::is_same_v<To, __nv_bfloat16>) {
    return __float2bfloat16_rn(static_cast<float>(x));
  } else {
    return static_cast<To>(x);
  }
}

namespace detail {

template <class T, class... Candidates>
inline constexpr bool is_one_of = (std::is_same_v<T, Candidates> || ...);

template <class T>
inline constexpr bool is_16_bit = is_one_of<T, __half, __nv_bfloat16>;

template <class T>
inline constexpr bool is_real = is_16_bit<T> || is_one_of<T, float, double>;

template <class T>
inline constexpr bool is_index = is_one_of<T, int, long, long long>;

/// Whether outputs and parameters of type U go with data of type T.
template <class U, class T>
inline constexpr bool goes_with = is_one_of<U, T, accumulator_t<T>>;

template <class Real>
inline constexpr Real infinity = std::numeric_limits<Real>::infinity();

template <class Real>
inline constexpr Real largest_finite = std::numeric_limits<Real>::max();

template <class Real>
inline constexpr Real not_a_number = std::numeric_limits<Real>::quiet_NaN();

}  // namespace detail
}  // namespace heddle
