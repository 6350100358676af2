#pragma once

#include <cmath>

#include <heddle/detail/pairwise_distance/problem.cuh>

// The gradient of point i is a sum over j, in which each term is the pair's weight times a slope for each coordinate.
// All the built-in metrics are symmetric, so q's gradient is p's with the two sets swapped.

namespace heddle::detail {

/// The metrics whose slope is p - q, and whose weight is the gradient over the distance.
template <class Metric>
inline constexpr bool is_length = is_one_of<Metric, euclidean, orthorhombic_box, triclinic_box>;

template <class Metric>
inline constexpr bool is_differentiable =
    is_length<Metric> || is_bilinear<Metric> || is_one_of<Metric, manhattan, chebyshev, minkowski, cosine, correlation>;

template <class Metric>
inline constexpr bool weight_needs_distance = is_length<Metric> || std::is_same_v<Metric, minkowski>;

/// The coordinates that add_slopes takes at once. They hold a box's three.
inline constexpr int slope_run = 4;

template <class Pairs, class D>
struct pair_gradients {
  using real = typename Pairs::real;
  using metric_type = typename Pairs::metric_type;

  Pairs pairs;
  matrix_set<const D> d, dd;

  [[nodiscard]] pair_gradients swapped() const {
    return {{pairs.q, pairs.p, pairs.metric}, d.transposed(), dd.transposed()};
  }
};

template <class Real>
struct pair_factors {
  Real weight, distance;
};

/// The factors of pair (i, j) of set b, given its entries of dd and d.
template <class Pairs, class Real>
HEDDLE_HOST_DEVICE pair_factors<Real> factors_of([[maybe_unused]] const Pairs& pairs, [[maybe_unused]] index_t b,
                                                 [[maybe_unused]] index_t i, [[maybe_unused]] index_t j, Real gradient,
                                                 Real distance) {
  using metric = typename Pairs::metric_type;
  if constexpr (weight_needs_distance<metric>) {
    const Real divisor = distance == 0 ? 1 : distance;
    const Real weight = is_length<metric> ? gradient * (1 / divisor) : gradient;
    return {distance == 0 ? 0 : weight, distance};
  } else if constexpr (std::is_same_v<metric, chebyshev>) {
    // The coordinates that tie share the gradient. They are found again, because d may have been rounded.
    const auto one = pairs.p[b].row(i);
    const auto other = pairs.q[b].row(j);
    Real most = 0;
    index_t ties = 0;
    for (index_t k = 0; k < one.size; ++k) {
      const Real gap = std::fabs(convert<Real>(one[k]) - convert<Real>(other[k]));
      ties = gap > most ? 1 : ties + index_t{gap == most};
      most = chebyshev{}.add(most, gap, Real{0});
    }
    return {std::isnan(most) ? most : gradient / static_cast<Real>(ties), most};
  } else {
    return {std::is_same_v<metric, squared_euclidean> ? 2 * gradient : gradient, distance};
  }
}

/// 0 and NaN stay as they are.
template <class Real>
HEDDLE_HOST_DEVICE Real sign_of(Real x) {
  return std::fabs(x) > 0 ? std::copysign(Real{1}, x) : x;
}

/// Adds a pair's term for a run of coordinates.
template <class Metric, class Real, class Sum>
HEDDLE_HOST_DEVICE void add_slopes([[maybe_unused]] const Metric& metric, const pair_factors<Real>& pair,
                                   const Real (&p)[slope_run], const Real (&q)[slope_run], Sum* sums) {
  if constexpr (is_3d_metric<Metric>) {
    Real gaps[] = {p[0] - q[0], p[1] - q[1], p[2] - q[2]};
    metric.wrap(gaps);
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) sums[k] += Sum{pair.weight} * gaps[k];
  } else {
    HEDDLE_UNROLL
    for (int k = 0; k < slope_run; ++k) {
      Real slope = std::is_same_v<Metric, inner_product> ? q[k] : p[k] - q[k];
      if constexpr (std::is_same_v<Metric, manhattan>) {
        slope = sign_of(slope);
      } else if constexpr (std::is_same_v<Metric, chebyshev>) {
        slope = std::fabs(slope) == pair.distance ? sign_of(slope) : 0;
      } else if constexpr (std::is_same_v<Metric, minkowski>) {
        const Real size = outlined_power(std::fabs(slope) / pair.distance, static_cast<Real>(metric.power - 1));
        slope = slope == 0 || pair.distance == 0 ? 0 : std::copysign(size, slope);
      }
      sums[k] += Sum{pair.weight} * slope;
    }
  }
}

}  // namespace heddle::detail
