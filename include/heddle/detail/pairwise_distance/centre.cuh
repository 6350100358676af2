#pragma once

#include <cmath>

#include <heddle/arch/registers.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/thread/distance.cuh>

namespace heddle::detail {

/// Step (b, k): a coordinate of a point amid a set. Any centre gives right results, and a good one fast ones.
template <class T, class Centre>
struct find_centre {
  using real = accumulator_t<T>;
  static constexpr int samples = 32;

  matrix_set<const T> points;
  Centre* centres;  ///< [batch, pitch], padded with zeros
  index_t pitch;
  /// Whether the points less the centre must still be values of T. That holds for a centre in T that is far from the
  /// origin for the points' spread (Sterbenz's lemma), and a nearer one gains little.
  bool is_exact = false;

  HEDDLE_DEVICE void operator()(index_t at) const {
    const index_t k = at % pitch;
    const matrix<const T> all = points[at / pitch].from(0, smaller(k, points.first.columns - 1));
    real some[samples];
    const std::uint64_t rows = opaque(all.rows);  // else the steps' loop holds every sample's offset
#pragma unroll
    for (int i = 0; i < samples; ++i) some[i] = convert<real>(all(static_cast<index_t>(i * rows / samples), 0));
    real centre = trimmed_mean(some);
    if (is_exact) {
#pragma unroll
      for (real& each : some) each = std::fabs(each - centre);
      centre = std::fabs(centre) > 4 * trimmed_mean(some) ? convert<real>(convert<T>(centre)) : 0;
    }
    // A tiny centre would give points at the origin squares that underflow.
    const auto result = static_cast<Centre>(centre);
    const bool is_plain = std::isfinite(result) && std::fabs(result) >= plain_range<Centre>::min_coordinate;
    centres[at] = is_plain && k < points.first.columns ? result : 0;
  }

 private:
  static HEDDLE_DEVICE real mean_of_middle(real a, real b, real c, real d) {
    return (std::fmax(std::fmin(a, b), std::fmin(c, d)) + std::fmin(std::fmax(a, b), std::fmax(c, d))) / 2;
  }

  /// Two rounds that each drop the least and the greatest of four. It takes four outliers to move the result far.
  static HEDDLE_DEVICE real trimmed_mean(const real (&x)[samples]) {
    real y[samples / 4];
#pragma unroll
    for (int i = 0; i < samples / 4; ++i) y[i] = mean_of_middle(x[i], x[i + 8], x[i + 16], x[i + 24]);
    return (mean_of_middle(y[0], y[2], y[4], y[6]) + mean_of_middle(y[1], y[3], y[5], y[7])) / 2;
  }
};

}  // namespace heddle::detail
