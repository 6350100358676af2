// Counter-based random numbers. Element i depends on the seed and i alone, and has the same bits on host and device,
// so the device fills an input and the host recomputes just the elements that a check needs.
#pragma once

#include <cstdint>

#include "support/call.hpp"

namespace bench {

/// The SplitMix64 sequence; each seed starts far from the others.
struct random_bits {
  std::uint64_t seed;

  __host__ __device__ std::uint64_t operator()(index_t i) const {
    std::uint64_t bits = ((seed << 40) + i + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  /// An integer in [0, end).
  __host__ __device__ index_t below(index_t end, index_t i) const { return static_cast<index_t>((*this)(i) % end); }
};

/// Floats between `low` and `high`.
struct uniform {
  random_bits bits;
  float low = 0;
  float high = 1;

  __host__ __device__ float operator()(index_t i) const {
    // The product is exact in double, so it does not matter that only the device fuses it with the sum.
    const double fraction = static_cast<double>(bits(i) >> 40) * 0x1p-24;
    return static_cast<float>(low + fraction * (high - low));
  }
};

/// Random values that repeat after a prime number of them, so that the host can sum a line of any length quickly.
struct repeating {
  static constexpr index_t period = 4093;
  uniform values;

  __host__ __device__ float operator()(index_t i) const { return values(i % period); }

  /// Of term(i) for i below `count`, where each term depends on evenly spaced values alone.
  template <class Term>
  static double sum(index_t count, const Term& term) {
    double all = 0;
    for (index_t i = 0; i < count && i < period; ++i) {
      const index_t times = (count - 1 - i) / period + 1;
      all += static_cast<double>(times) * term(i);
    }
    return all;
  }
};

/// True with the given probability.
struct bernoulli {
  random_bits bits;
  float probability;

  __host__ __device__ bool operator()(index_t i) const { return uniform{bits}(i) < probability; }
};

}  // namespace bench
