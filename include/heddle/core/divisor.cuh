#pragma once

#include <heddle/core/config.cuh>

namespace heddle::detail {

/// A positive divisor, prepared on the host so that the GPU divides by one multiplication (Granlund and Montgomery).
class divisor {
 public:
  struct result {
    index_t quotient, remainder;
  };

  divisor() = default;
  explicit divisor(index_t value) : value_(value) {
    const auto d = static_cast<std::uint64_t>(value);
    while ((std::uint64_t{1} << shift_) < d) ++shift_;
    const auto excess = static_cast<__uint128_t>((std::uint64_t{1} << shift_) - d);
    multiplier_ = static_cast<std::uint64_t>((excess << 64) / d) + 1;
  }

  /// `n` must not be negative.
  [[nodiscard]] HEDDLE_HOST_DEVICE result divide(index_t n) const {
#ifdef __CUDA_ARCH__
    const auto u = static_cast<std::uint64_t>(n);
    const auto quotient = static_cast<index_t>((__umul64hi(u, multiplier_) + u) >> shift_);
#else
    const index_t quotient = n / value_;
#endif
    return {quotient, n - quotient * value_};
  }

 private:
  index_t value_ = 1;
  std::uint64_t multiplier_ = 1;
  int shift_ = 0;
};

/// The same in fewer instructions, for a divisor and dividends below 2^31.
class divisor32 {
 public:
  struct result {
    unsigned quotient, remainder;
  };

  divisor32() = default;
  explicit divisor32(index_t value) : value_(static_cast<unsigned>(value)) {
    while ((index_t{1} << shift_) < value) ++shift_;
    multiplier_ = static_cast<unsigned>((((index_t{1} << shift_) - value) << 32) / value) + 1;
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE result divide(unsigned n) const {
    const unsigned quotient = (static_cast<unsigned>(std::uint64_t{n} * multiplier_ >> 32) + n) >> shift_;
    return {quotient, n - quotient * value_};
  }

 private:
  unsigned value_ = 1, multiplier_ = 1, shift_ = 0;
};

}  // namespace heddle::detail
