#pragma once

#include <cmath>
#include <cuda/std/tuple>

#include <heddle/core/call.cuh>
#include <heddle/core/callable.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/options.cuh>
#include <heddle/core/precision.cuh>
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

  /// The same with up to `rows` points of each set of p, from `first` on.
  [[nodiscard]] point_pairs band(index_t first, index_t rows) const {
    return {p.part(first, 0, rows, p.first.columns), q, metric};
  }
};

inline constexpr index_t max_neighbors = 1024;

/// The most that one result of the tensor cores may lose, as a share of it, where float's promise does not apply.
struct product_tolerance {
  float share = 0;

  [[nodiscard]] bool allows_rounding() const { return share > 0; }
};

/// What a `precision` among the options allows, for points of type T. They all round to half, with a scale for each
/// point.
template <class T, class... Options>
inline constexpr product_tolerance tolerance_for{std::is_same_v<arithmetic_t<T, Options...>, T> ? 0 : 0x1p-7F};

/// Whether both sets of points consist of whole, aligned packets.
template <class Pairs>
bool has_packets(const Pairs& pairs) {
  constexpr int wide = packet_size<typename Pairs::element>;
  return pairs.p.rows_align_to(wide) && pairs.q.rows_align_to(wide) && pairs.p.first.columns % wide == 0;
}

/// A caller's function of indices and a value, with the place in the batch before those if the views have one. An
/// absent one gives the value.
template <class Function, bool Batched>
struct pair_function {
  static constexpr bool batched = Batched;
  Function function;
};

using distance_itself = pair_function<absent, false>;

/// The caller's function is called from device code, so that one which only runs on the host fails to compile.
template <class Function, class... Rest>
HEDDLE_DEVICE auto call_on_device(const Function& each, [[maybe_unused]] index_t b, Rest... rest) {
  if constexpr (is_absent<decltype(each.function)>) {
    return cuda::std::get<sizeof...(Rest) - 1>(cuda::std::tuple<Rest...>(rest...));
  } else if constexpr (Function::batched) {
    return each.function(b, rest...);
  } else {
    return each.function(rest...);
  }
}

template <class Function, class... Rest>
auto call_on_host(const Function& each, [[maybe_unused]] index_t b, Rest... rest) {
  if constexpr (is_absent<decltype(each.function)>) {
    return cuda::std::get<sizeof...(Rest) - 1>(cuda::std::tuple<Rest...>(rest...));
  } else if constexpr (Function::batched) {
    return each.function(b, rest...);
  } else {
    return each.function(rest...);
  }
}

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
