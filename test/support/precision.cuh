#pragma once

#include <catch2/catch_message.hpp>

#include <heddle/core/precision.cuh>

#include "reference/layers.hpp"

/// The types of data for `in_16_bits`.
#define HEDDLE_16_BIT_PATHS bfloat16, half, float

namespace test {

/// The rounding that a layer's options permit on data of type T.
template <class T, class... Options>
constexpr reference::arithmetic allowed_arithmetic() {
  namespace precision = heddle::precision;
  constexpr bool eleven_bits =
      ((std::is_same_v<Options, precision::f16_t> || std::is_same_v<Options, precision::tf32_t>) || ...);
  constexpr bool eight_bits = (std::is_same_v<Options, precision::bf16_t> || ...);
  if (eleven_bits) return {roundoff<float>, roundoff<half>, roundoff<half>};
  if (eight_bits) return {roundoff<float>, roundoff<bfloat16>, roundoff<bfloat16>};
  return reference::arithmetic_of<T>;
}

/// Calls `check` with the options for 16-bit arithmetic on data of type T.
template <class T, class Check>
void in_16_bits(const Check& check) {
  if constexpr (is_16_bit_float<T>) {
    check();
  } else {
    check(heddle::precision::f16);
  }
}

/// The same, and again with an explicit tile, which gives a main loop a narrower product.
template <class T, class Check>
void on_both_16_bit_kernels(const Check& check) {
  in_16_bits<T>([&](auto... precision) {
    check(precision...);
    INFO("with an explicit tile");
    check(precision..., heddle::tile<128, 64>{});
  });
}

}  // namespace test
