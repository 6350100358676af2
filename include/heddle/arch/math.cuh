#pragma once

#include <cmath>
#include <cstring>
#include <type_traits>

#include <heddle/core/numeric.cuh>

namespace heddle::detail {

/// 2^x within 2 ulp. A subnormal result is 0.
HEDDLE_DEVICE float fast_exp2(float x) {
  float result = 0;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// exp(x). In float on the GPU the relative error grows with |x|, which suits terms that shrink as it does, and a
/// subnormal result is 0.
template <class Real>
HEDDLE_HOST_DEVICE Real fast_exp(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    return fast_exp2(x * 1.44269504F);
  } else
#endif
    return std::exp(x);
}

/// a / b for b >= 1. In float on the GPU it is within 2 ulp, and 0 for b > 2^126.
template <class Real>
HEDDLE_HOST_DEVICE Real fast_divide(Real a, Real b) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    float inverse = 0;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(b));
    return a * inverse;
  } else
#endif
    return a / b;
}

/// The standard normal probability above x >= 0, which is erfc(x / sqrt(2)) / 2. In float on the GPU it is a Gaussian
/// times a minimax polynomial, at half the cost of erfcf. That is within 2e-7, apart from fast_exp's error.
template <class Real>
HEDDLE_HOST_DEVICE Real normal_tail(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    constexpr float coefficients[] = {-0.0261680726F, 0.139147118F, -0.270771593F, 0.197955057F, -0.042252969F,
                                      0.114281535F,   0.115606569F, 0.136330932F,  0.135871425F};
    const float t = fast_divide(1.F, 1 + 0.340625F * x);
    float sum = coefficients[0];
#pragma unroll
    for (int i = 1; i < 9; ++i) sum = sum * t + coefficients[i];
    return sum * t * fast_exp(-0.5F * x * x);
  } else
#endif
    return static_cast<Real>(std::erfc(x * 0.70710678118654752440) / 2);
}

/// Puts the larger of two numbers first. A NaN goes second, unless both are.
template <class Real>
HEDDLE_HOST_DEVICE void sort_descending(Real& first, Real& second) {
  const Real one = first;
  first = std::fmax(one, second);
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<Real, float>) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(second) : "f"(one));
  } else
#endif
    second = first == one ? second : one;
}

/// 1 / sqrt(x), within 2 ulp.
template <class Real>
HEDDLE_HOST_DEVICE Real inverse_root(Real x) {
#ifdef __CUDA_ARCH__
  return rsqrt(x);
#else
  return 1 / std::sqrt(x);
#endif
}

/// sqrt(x) from an estimate of its inverse. One Newton step makes perfect squares exact, and unlike the GPU's own
/// square root it has no branch, so that neighbouring roots overlap in the pipeline.
template <class Real>
HEDDLE_HOST_DEVICE Real root_from_inverse(Real x, Real inverse) {
  const Real guess = x * inverse;
  const Real root = std::fma(std::fma(-guess, guess, x), inverse / 2, guess);
  return x == 0 || x == infinity<Real> ? x : root;
}

/// sqrt(x) for a finite x. In float on the GPU, the root of a subnormal number is only within 1e-19, and that of
/// infinity is NaN.
template <class Real>
HEDDLE_HOST_DEVICE Real finite_root(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    float inverse = 0;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(std::fmax(x, 0x1p-126F)));
    const float guess = x * inverse;
    return std::fma(std::fma(-guess, guess, x), inverse / 2, guess);
  } else {
    return root_from_inverse(x, inverse_root(x));
  }
#else
  return std::sqrt(x);
#endif
}

/// The same for any x.
template <class Real>
HEDDLE_HOST_DEVICE Real root(Real x) {
  const Real result = finite_root(x);
  return x == infinity<Real> ? x : result;
}

/// sqrt(x), which in float on the GPU is one instruction, within 2 ulp, and 0 for a subnormal x.
template <class Real>
HEDDLE_HOST_DEVICE Real fast_root(Real x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    float result = 0;
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
    return result;
  } else
#endif
    return finite_root(x);
}

/// Two floats rounded to a 16-bit type in one instruction, the first in the low half.
template <class T>
HEDDLE_DEVICE unsigned pack_pair(float first, float second) {
  unsigned word = 0;
  if constexpr (std::is_same_v<T, __half>) {
    const __half2_raw pair = __floats2half2_rn(first, second);
    memcpy(&word, &pair, sizeof word);
  } else {
    const __nv_bfloat162_raw pair = __floats2bfloat162_rn(first, second);
    memcpy(&word, &pair, sizeof word);
  }
  return word;
}

/// Two floats as sums of Parts values of a 16-bit type, largest first, each pair packed like that. One part is the
/// nearest value. Of several, which are bf16, the first is cut short so that it cannot overflow, and three are exact.
template <class T, int Parts>
HEDDLE_DEVICE void split_pair(float first, float second, unsigned (&words)[Parts]) {
#pragma unroll
  for (int part = 0; part < Parts; ++part) {
    words[part] = part == 0 && Parts > 1 ? __byte_perm(__float_as_uint(first), __float_as_uint(second), 0x7632)
                                         : pack_pair<T>(first, second);
    first -= __uint_as_float(words[part] << 16);
    second -= __uint_as_float(words[part] & 0xffff0000U);
  }
}

/// A float as its nearest TF32 plus the rest. A NaN that the rounding carries into something else survives in the tail.
struct tf32_parts {
  float head, tail;

  HEDDLE_DEVICE explicit tf32_parts(float whole) {
    head = __uint_as_float((__float_as_uint(whole) + 0x1000U) & ~0x1fffU);
    tail = whole - head;
  }
};

}  // namespace heddle::detail
