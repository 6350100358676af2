#pragma once

#include <cmath>

#include <heddle/arch/math.cuh>
#include <heddle/core/numeric.cuh>

namespace heddle {
namespace detail {

/// A tile would otherwise hold hundreds of copies of it.
template <class Real>
__host__ __device__ __noinline__ Real outlined_power(Real base, Real exponent) {
  return std::pow(base, exponent);
}

}  // namespace detail

/// The metric that is the sum of squared differences.
///
/// A metric folds the coordinates of two points with `add`, starting from 0, and turns the result into their distance
/// with `finish`. Any class with those two members, for the host and the device, is a metric.
struct squared_euclidean {
  /// Adds the square of `p - q` to the running sum.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real add(Real sum, Real p, Real q) const {
    return sum + (p - q) * (p - q);
  }
  /// Returns the sum as it is.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(Real sum) const {
    return sum;
  }
};

/// The metric sqrt(sum of squared differences + eps). It is the calls' default.
struct euclidean {
  double eps = 0;  ///< Added under the root. It must not be negative.

  /// Adds the square of `p - q` to the running sum.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real add(Real sum, Real p, Real q) const {
    return squared_euclidean{}.add(sum, p, q);
  }
  /// Returns the root of `sum + eps`.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(Real sum) const {
    return detail::root(sum + static_cast<Real>(eps));
  }
};

/// The metric that is the sum of absolute differences: the L1 or city-block distance.
struct manhattan {
  /// Adds the absolute value of `p - q` to the running sum.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real add(Real sum, Real p, Real q) const {
    return sum + std::fabs(p - q);
  }
  /// Returns the sum as it is.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(Real sum) const {
    return sum;
  }
};

/// The sum of products, in the place of a metric. To find the most similar points by it, pass heddle::largest too.
struct inner_product {
  /// Adds `p * q` to the running sum.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real add(Real sum, Real p, Real q) const {
    return sum + p * q;
  }
  /// Returns the sum as it is.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(Real sum) const {
    return sum;
  }
};

/// The metric that is the largest absolute difference: the L-infinity distance.
struct chebyshev {
  /// Returns the larger of `most` and the absolute value of `p - q`, or NaN if either is.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real add(Real most, Real p, Real q) const {
    const Real gap = std::fabs(p - q);
    return gap > most || std::isnan(gap) ? gap : most;
  }
  /// Returns the largest difference as it is.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(Real most) const {
    return most;
  }
};

/// The metric (sum of absolute differences^power)^(1 / power).
struct minkowski {
  double power = 2;  ///< The order of the norm. It must be positive and finite.

  /// Adds the absolute value of `p - q`, raised to the power, to the running sum.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real add(Real sum, Real p, Real q) const {
    return sum + detail::outlined_power(std::fabs(p - q), static_cast<Real>(power));
  }
  /// Raises the sum to `1 / power`.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(Real sum) const {
    return detail::outlined_power(sum, 1 / static_cast<Real>(power));
  }
};

/// The metric that is the share of the coordinates that differ, from 0 to 1. It is only an option of the calls: the
/// pieces do not take it.
struct hamming {};
/// The metric that is 1 minus the cosine of the angle between two points, or NaN if either is zero. It is only an
/// option of the calls: the pieces do not take it.
struct cosine {};
/// The metric that is 1 minus the correlation of two points' coordinates, or NaN if either's are all equal. It is only
/// an option of the calls: the pieces do not take it.
struct correlation {};

namespace detail {

struct share_that_differs {
  double dimensions;

  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real add(Real count, Real p, Real q) const {
    return p != q ? count + 1 : count;
  }
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(Real count) const {
    return count / static_cast<Real>(dimensions);
  }
};

/// The cosine distance of points of length 1, in a form that does not cancel.
struct half_squared_euclidean : squared_euclidean {
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(Real sum) const {
    return sum / 2;
  }
};

template <class Metric, class = void>
inline constexpr bool folds_coordinates = false;
template <class Metric>
inline constexpr bool folds_coordinates<Metric, std::void_t<decltype(std::declval<const Metric&>().add(0.F, 0.F, 0.F)),
                                                            decltype(std::declval<const Metric&>().finish(0.F))>> =
    true;

/// Such a metric takes the differences along three axes at once, in `length(x, y, z)`.
template <class Metric, class = void>
inline constexpr bool is_3d_metric = false;
template <class Metric>
inline constexpr bool is_3d_metric<Metric, std::void_t<decltype(std::declval<const Metric&>().length(0.F, 0.F, 0.F))>> =
    true;

template <class Metric>
inline constexpr bool sums_squares = is_one_of<Metric, euclidean, squared_euclidean, half_squared_euclidean>;

/// Whether tensor cores can take the metric's sum.
template <class Metric>
inline constexpr bool is_bilinear = sums_squares<Metric> || std::is_same_v<Metric, inner_product>;

/// Such a metric without its finish.
template <class Metric>
using terms_of = std::conditional_t<sums_squares<Metric>, squared_euclidean, inner_product>;

/// Whether the sums over two runs of coordinates add up to that over both.
template <class Metric>
inline constexpr bool is_additive = is_bilinear<Metric> || is_one_of<Metric, manhattan, minkowski, share_that_differs>;

// The kernels' form of a metric: a sum starts from first_sum, and ends in finish_finite. For `euclidean`, that spares
// each distance an addition and a test for infinity, so the caller must work out again one that is not finite.

template <class Real, class Metric>
HEDDLE_HOST_DEVICE Real first_sum([[maybe_unused]] const Metric& metric) {
  if constexpr (std::is_same_v<Metric, euclidean>) {
    return static_cast<Real>(metric.eps);
  } else {
    return 0;
  }
}

template <class Metric, class Real>
HEDDLE_HOST_DEVICE Real finish_finite([[maybe_unused]] const Metric& metric, Real sum) {
  if constexpr (std::is_same_v<Metric, euclidean>) {
    return finite_root(sum);
  } else {
    return metric.finish(sum);
  }
}

/// The same for a sum that started from 0.
template <class Metric, class Real>
HEDDLE_HOST_DEVICE Real finish_from_zero(const Metric& metric, Real sum) {
  return finish_finite(metric, std::is_same_v<Metric, euclidean> ? sum + first_sum<Real>(metric) : sum);
}

}  // namespace detail
}  // namespace heddle
