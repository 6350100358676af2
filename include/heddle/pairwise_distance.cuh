#pragma once

// Calls on every pair of points from two sets.

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/common/reducers.cuh>
#include <heddle/detail/pairwise_distance/launch.cuh>
#include <heddle/functors/metric.cuh>
#include <heddle/functors/pairs.cuh>
#include <heddle/functors/periodic_box.cuh>
#include <heddle/functors/reducer.cuh>
#include <heddle/thread/logsumexp.cuh>
#include <heddle/thread/softmax.cuh>

namespace heddle {

/// Writes the distance from each point of p to each point of q. `p` is `[..., n, k]`, `q` is `[..., m, k]`, and `d` is
/// `[..., n, m]`. Equal points are exactly 0 apart wherever they lie, or sqrt(eps) for `euclidean{eps}`.
///
/// Options:
/// - A metric, which is `euclidean{}` if left out.
/// - `epilogue{f}` stores `f(i, j, distance)`, and d may then have any arithmetic type. If the views have leading axes,
///   f takes `(b, i, j, distance)`, where b is the row-major place among those.
/// - A `precision` lets the tensor cores trade accuracy for speed.
/// - `tile<Rows, Columns>{}` and `std::nothrow`.
///
/// `cosine` and `correlation` need scratch for a copy of the points. Other scratch only makes the call faster: the
/// tensor cores' operands, a bit for each pair of a band of rows, and partial sums for long points.
/// docs/pairwise_distance.md gives the sizes.
template <class Executor, class P, class Q, class D, class... Options>
static detail::result_t<Options...> pairwise_distance(const Executor& on, const P& p, const Q& q, const D& d,
                                                      const Options&... options) {
  using namespace detail;
  using Out = value_t<D>;
  allow_options<any_metric, epilogue<absent>, any_precision, any_tile>(options...);
  context_t<Executor> call(on, "pairwise_distance");
  const auto in = check_pairs(call, p, q, options...);
  constexpr bool is_any_number = has_option<epilogue<absent>, Options...> && (is_real<Out> || std::is_integral_v<Out>);
  static_assert(is_writable<D> && (goes_with<Out, value_t<P>> || is_any_number) && rank_of<D> == rank_of<P>,
                "heddle::pairwise_distance: d must be a writable view of p's rank and type (or float, for 16 bits, or "
                "any number, with an epilogue)");
  constexpr bool epilogue_fits = is_pair_function<Executor, function_t<epilogue, Options...>, P>;
  static_assert(epilogue_fits,
                "heddle::pairwise_distance: an epilogue must take (index_t i, index_t j, Real distance), or with "
                "leading axes (index_t b, index_t i, index_t j, Real distance)" HEDDLE_ON_THE_EXECUTOR);
  const argument out("d", d);
  call.require_shape(out, in.p.extents.with(-1, in.q.extents[-2]), in.p, " and ", in.q);

  if constexpr (epilogue_fits) {
    if (call.admit({in.p, in.q}, {out}) && out.has_elements()) {
      auto function = find_function<epilogue>(options...);
      with_forward_pairs<Options...>(call, in, [&](const auto& pairs) {
        return run_pairwise_distance<static_last_extent<P>>(
            call, pairs, as_matrices<Out>(out), pair_function<decltype(function), (rank_of<P> > 2)>{function},
            find_option<any_tile>(options...), tolerance_for<value_t<P>, Options...>);
      });
    }
  }
  return conclude<Options...>(call.outcome());
}

/// Writes the gradients of p and q, from the distances `d` that pairwise_distance wrote and their gradient `dd`. Either
/// gradient may be `not_wanted`. Near points lose no accuracy. Where a distance has no derivative, as between equal
/// points, the pair adds nothing.
///
/// The options are `std::nothrow` and the metric that gave `d`: any built-in one but `hamming`.
///
/// Scratch holds partial sums of a gradient, and copies of the points for `cosine` and `correlation`. With more than 64
/// dimensions, it may also hold an accumulator for each pair. docs/pairwise_distance.md gives the sizes.
template <class Executor, class P, class Q, class D, class Dd, class Dp, class Dq, class... Options>
static detail::result_t<Options...> pairwise_distance_backward(const Executor& on, const P& p, const Q& q, const D& d,
                                                               const Dd& dd, const Dp& dp, const Dq& dq,
                                                               const Options&... options) {
  using namespace detail;
  allow_options<any_metric>(options...);
  context_t<Executor> call(on, "pairwise_distance_backward");
  const auto in = check_pairs(call, p, q, options...);
  constexpr bool metric_fits = is_differentiable<decltype(in.metric)>;
  static_assert(metric_fits, "heddle::pairwise_distance_backward: the metric must be a built-in one, and not hamming");
  static_assert(
      goes_with<value_t<D>, value_t<P>> && rank_of<D> == rank_of<P> && !is_absent<Dd> && is_absent_or_like<Dd, D>,
      "heddle::pairwise_distance_backward: d and dd must be views of p's rank and type (or both of float, "
      "for 16 bits)");
  static_assert(takes_gradient_of<Dp, P> && takes_gradient_of<Dq, Q>,
                "heddle::pairwise_distance_backward: dp and dq must be writable views of p's rank and type, or "
                "not_wanted");
  const argument distances("d", d);
  const argument given("dd", dd);
  const argument of_p("dp", dp);
  const argument of_q("dq", dq);
  call.require_shape(distances, in.p.extents.with(-1, in.q.extents[-2]), in.p, " and ", in.q);
  call.require_shape(given, distances.extents, distances);
  call.require_shape(of_p, in.p.extents, in.p);
  call.require_shape(of_q, in.q.extents, in.q);

  if constexpr (metric_fits) {
    if (call.admit({in.p, in.q, distances, given}, {of_p, of_q}) && (of_p.has_elements() || of_q.has_elements())) {
      run_pairwise_distance_backward(call, in, as_matrices<const value_t<D>>(distances),
                                     as_matrices<const value_t<D>>(given), of_p, of_q);
    }
  }
  return conclude<Options...>(call.outcome());
}

/// Sums a function of the distance over the points of q, for each point of p, without storing the distance matrix. `p`
/// is `[..., n, k]`, `q` is `[..., m, k]`, and `y` is `[..., n]`. y may hold 32- or 64-bit integers.
///
/// `term` takes `(i, j, distance)`. If the views have leading axes, it and the options' functions first take b, the
/// row-major place among those.
///
/// Options:
/// - A metric, which is `euclidean{}` if left out.
/// - `reduce{f}` takes the place of the sum: any reducer that spmm takes, or `log_sum_exp{}`.
/// - With `values{v}` of `[..., m, c]`, each term multiplies `v[..., j, :]`, and y is `[..., n, c]`. `reduce` then
///   takes `sum`, `mean` or `softmax_mean`.
/// - `epilogue{f}` stores `f(i, result)`, or `f(i, column, result)` with values.
/// - `where{f}`, `exclude_self` and `segments` leave pairs out.
/// - A `precision`, `tile<Rows, Columns>{}` and `std::nothrow`, as for pairwise_distance.
///
/// Scratch is that of pairwise_distance, partial results if the rows are few, 16 bytes for each row with `segments`,
/// and for some shapes the distances of a band of rows. docs/pairwise_reduce.md gives the sizes.
template <class Executor, class P, class Q, class Term, class Y, class... Options>
static detail::result_t<Options...> pairwise_reduce(const Executor& on, const P& p, const Q& q, const Term& term,
                                                    const Y& y, const Options&... options) {
  using namespace detail;
  using Out = value_t<Y>;
  using Real = accumulator_t<value_t<P>>;
  allow_options<any_metric, reduce<absent>, values<absent>, epilogue<absent>, where<absent>, exclude_self_t,
                any_segments, any_precision, any_tile>(options...);
  context_t<Executor> call(on, "pairwise_reduce");
  const auto in = check_pairs(call, p, q, options...);
  const segment_arguments sets(call, find_option<any_segments>(options...));
  const auto v = value_or(find_option<values<absent>>(options...), values<absent>{}).vectors;
  using V = std::decay_t<decltype(v)>;
  constexpr bool is_batched = rank_of<P> > 2;
  if constexpr (is_absent<V>) {
    static_assert(is_writable<Y> && (goes_with<Out, value_t<P>> || is_index<Out>) && rank_of<Y> + 1 == rank_of<P>,
                  "heddle::pairwise_reduce: y must be a writable view one rank below p, of its type (or float, for 16 "
                  "bits) or of signed 32- or 64-bit integers");
  } else {
    static_assert(is_writable<Y> && goes_with<Out, value_t<P>> && goes_with<value_t<V>, value_t<P>> &&
                      rank_of<Y> == rank_of<P> && rank_of<V> == rank_of<P>,
                  "heddle::pairwise_reduce: values and a writable y must be views of p's rank and type (or float, for "
                  "16 bits)");
  }
  constexpr bool term_fits = is_pair_function<Executor, Term, P>;
  static_assert(term_fits,
                "heddle::pairwise_reduce: the term must take (index_t i, index_t j, Real distance), or with leading "
                "axes (index_t b, index_t i, index_t j, Real distance)" HEDDLE_ON_THE_EXECUTOR);
  constexpr bool reduce_fits =
      is_valid_reduce<Executor, Real, option_t<reduce<absent>, Options...>, log_sum_exp, softmax_mean>();
  static_assert(reduce_fits,
                "heddle::pairwise_reduce: reduce takes sum, mean, maximum, minimum, log_sum_exp, or a function that "
                "must take (Real a, Real b)" HEDDLE_ON_THE_EXECUTOR);
  constexpr bool where_fits = is_valid_where<Executor, P, Options...>;
  static_assert(where_fits,
                "heddle::pairwise_reduce: where's function must take (index_t i, index_t j), or with leading axes "
                "(index_t b, index_t i, index_t j)" HEDDLE_ON_THE_EXECUTOR);
  using Epilogue = function_t<epilogue, Options...>;
  constexpr bool epilogue_fits = is_absent<V>
                                     ? is_callable_with_index_if<Executor, Epilogue, is_batched, index_t,
                                                                 std::conditional_t<is_index<Out>, Out, Real>>()
                                     : is_pair_function<Executor, Epilogue, P>;
  static_assert(epilogue_fits,
                "heddle::pairwise_reduce: an epilogue must take (index_t i, Real result), or with values (index_t i, "
                "index_t column, Real result), after an index_t b with leading axes" HEDDLE_ON_THE_EXECUTOR);
  const argument out("y", y);
  const argument vectors("values", v);
  if constexpr (is_absent<V>) {
    call.require_shape(out, in.p.extents.without(-1), in.p);
  } else {
    call.require_shape(vectors, in.q.extents.with(-1, vectors.extents[-1]), in.q);
    call.require_shape(out, in.p.extents.with(-1, vectors.extents[-1]), in.p, " and ", vectors);
  }

  if constexpr (term_fits && reduce_fits && where_fits && epilogue_fits) {
    if (call.admit({in.p, in.q, vectors, sets.p_offsets, sets.q_offsets}, {out}) && out.has_elements()) {
      const auto reducer = make_pair_reducer<Out, Real, std::is_same_v<Executor, gpu>>(
          value_or(find_option<reduce<absent>>(options...), reduce{sum{}}), v);
      const auto output = make_reduction_output<Out, !is_absent<V>>(
          out, in.p.extents[-2], pair_function<Epilogue, is_batched>{find_function<epilogue>(options...)});
      const auto ranges = find_segments<Options...>(call, reporter::pairwise_reduce, sets, in.p, in.q);
      const reduction_problem problem{pair_function<Term, is_batched>{term},
                                      find_filter<P>(sets, ranges.get(), options...), reducer, output};
      with_forward_pairs<Options...>(call, in, [&](const auto& pairs) {
        return run_pairwise_reduce<static_last_extent<P>>(call, pairs, problem, find_option<any_tile>(options...),
                                                          tolerance_for<value_t<P>, Options...>);
      });
    }
  }
  return conclude<Options...>(call.outcome());
}

/// Finds the nearest points of q for each point of p, in order, without storing the distance matrix. `p` is
/// `[..., n, k]` and `q` is `[..., m, k]`. `distances` and `indices` are `[..., n, count]`, with a count of at most
/// 1024. Ties go to the lower index. A NaN is never near, and a place that no point fills gets infinity and -1.
///
/// Options:
/// - A metric, which is `euclidean{}` if left out.
/// - `where{f}`, `exclude_self` and `segments` leave pairs out.
/// - `largest` takes the greatest values, and fills with -infinity.
/// - `tile<Rows, Columns>{}` and `std::nothrow`.
///
/// Scratch is that of pairwise_distance, partial lists if the rows are few, and 16 bytes for each row with `segments`.
/// It may also hold a spatial index, or the distances of a band of rows. docs/nearest_neighbors.md gives the sizes.
template <class Executor, class P, class Q, class D, class Indices, class... Options>
static detail::result_t<Options...> nearest_neighbors(const Executor& on, const P& p, const Q& q, const D& distances,
                                                      const Indices& indices, const Options&... options) {
  using namespace detail;
  using Index = value_t<Indices>;
  allow_options<any_metric, where<absent>, exclude_self_t, any_segments, ranking, any_tile>(options...);
  context_t<Executor> call(on, "nearest_neighbors");
  const auto in = check_pairs(call, p, q, options...);
  const segment_arguments sets(call, find_option<any_segments>(options...));
  static_assert(is_writable<D> && goes_with<value_t<D>, value_t<P>> && rank_of<D> == rank_of<P>,
                "heddle::nearest_neighbors: distances must be a writable view of p's rank and type (or float, for 16 "
                "bits)");
  static_assert(
      is_writable<Indices> && is_index<Index> && rank_of<Indices> == rank_of<P>,
      "heddle::nearest_neighbors: indices must be a writable view of signed 32- or 64-bit integers, of p's rank");
  constexpr bool where_fits = is_valid_where<Executor, P, Options...>;
  static_assert(where_fits,
                "heddle::nearest_neighbors: where's function must take (index_t i, index_t j), or with leading axes "
                "(index_t b, index_t i, index_t j)" HEDDLE_ON_THE_EXECUTOR);
  const argument near("distances", distances);
  const argument which("indices", indices);
  call.require_shape(near, in.p.extents.with(-1, near.extents[-1]), in.p);
  call.require_shape(which, near.extents, near);
  call.require(near.extents[-1] <= max_neighbors, near, " asks for more than ", max_neighbors, " neighbours");
  call.require(in.q.extents[-2] <= std::numeric_limits<Index>::max(), which, " needs 64-bit integers for ", in.q);

  if constexpr (where_fits) {
    if (call.admit({in.p, in.q, sets.p_offsets, sets.q_offsets}, {near, which}) && near.has_elements()) {
      const auto ranges = find_segments<Options...>(call, reporter::nearest_neighbors, sets, in.p, in.q);
      const auto filter = find_filter<P>(sets, ranges.get(), options...);
      const ranking order = value_or(find_option<ranking>(options...), ranking::least_first);
      with_forward_pairs<Options...>(call, in, [&](const auto& pairs) {
        return run_nearest_neighbors<static_last_extent<P>>(call, pairs, sets, as_rows<value_t<D>>(near),
                                                            as_rows<Index>(which), filter, order,
                                                            find_option<any_tile>(options...));
      });
    }
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
