#pragma once

#include <cmath>

#include <heddle/core/call.cuh>
#include <heddle/core/callable.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/options.cuh>
#include <heddle/detail/pairwise_distance/filter.cuh>
#include <heddle/functors/metric.cuh>
#include <heddle/functors/periodic_box.cuh>

// What the calls on pairs of points share: their two sets of points, and their metric.

namespace heddle::detail {

template <class Option>
inline constexpr bool has_key<any_metric, Option> =
    folds_coordinates<Option> || is_3d_metric<Option> || is_one_of<Option, hamming, cosine, correlation>;

template <class T, class Metric>
struct point_pairs {
  using element = T;
  using real = accumulator_t<T>;
  using metric_type = Metric;

  matrix_set<const T> p, q;
  Metric metric;
};

/// A caller's function of (i, j, distance), with the place in the batch before those if the views have one.
template <class Function, bool Batched>
struct pair_function {
  static constexpr bool batched = Batched;
  Function function;
};

template <class Executor, class Function, class Points>
inline constexpr bool is_pair_function = is_callable_with_index_if<Executor, Function, (rank_of<Points> > 2), index_t,
                                                                   index_t, accumulator_t<value_t<Points>>>();

/// The views p and q and the metric among the options, checked.
template <class T, class Metric>
struct pair_arguments {
  argument p, q;
  Metric metric;

  template <class P, class Q>
  pair_arguments(call& call, const P& these, const Q& those, const Metric& chosen)
      : p("p", these), q("q", those), metric(chosen) {
    call.require_shape(q, p.extents.with(-2, q.extents[-2]), p);
    if constexpr (std::is_same_v<Metric, euclidean>) {
      call.require(metric.eps >= 0, "eps must not be negative or NaN");
    } else if constexpr (std::is_same_v<Metric, minkowski>) {
      call.require(metric.power > 0 && std::isfinite(metric.power), "the power must be positive and finite");
    } else if constexpr (is_one_of<Metric, orthorhombic_box, triclinic_box>) {
      call.require(metric.is_valid(), "the box must have a positive volume");
    }
    call.require(!is_3d_metric<Metric> || p.extents[-1] <= 3, p, " has more than the 3 dimensions of a box");
  }
};

template <class P, class Q, class... Options>
auto check_pairs(call& call, const P& p, const Q& q, const Options&... options) {
  using T = value_t<P>;
  static_assert(rank_of<P> >= 2 && is_real<T>, "heddle: p must be a floating-point view of rank 2 to 6");
  static_assert(std::is_same_v<value_t<Q>, T> && rank_of<Q> == rank_of<P>,
                "heddle: q must be a view with p's element type and rank");
  auto metric = value_or(find_option<any_metric>(options...), euclidean{});
  return pair_arguments<T, decltype(metric)>(call, p, q, metric);
}

}  // namespace heddle::detail
