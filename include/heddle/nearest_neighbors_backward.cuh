#pragma once

// The backward pass of nearest_neighbors, whose forward call is in <heddle/pairwise_distance.cuh>.

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/pairwise_distance/neighbors_backward.cuh>
#include <heddle/functors/metric.cuh>
#include <heddle/functors/periodic_box.cuh>

namespace heddle {

/// Writes the gradients of p and q, from the `distances` and `indices` that nearest_neighbors wrote and the distances'
/// gradient. Those three are `[..., n, count]`, `p` is `[..., n, k]`, and `q` is `[..., m, k]`. Either gradient may be
/// `not_wanted`.
///
/// An index of -1 adds nothing, and any other that is out of range is bad data. Near points lose no accuracy. Where a
/// distance has no derivative, as between equal points, the pair adds nothing.
///
/// The options are `std::nothrow` and the metric that gave the distances: any built-in one but `hamming`. Scratch is a
/// few words for each index, and the partial sums of points that are in many pairs. docs/nearest_neighbors_backward.md
/// gives the sizes.
template <class Executor, class P, class Q, class D, class Indices, class Dd, class Dp, class Dq, class... Options>
static detail::result_t<Options...> nearest_neighbors_backward(const Executor& on, const P& p, const Q& q,
                                                               const D& distances, const Indices& indices,
                                                               const Dd& d_distances, const Dp& dp, const Dq& dq,
                                                               const Options&... options) {
  using namespace detail;
  allow_options<any_metric>(options...);
  context_t<Executor> call(on, "nearest_neighbors_backward");
  const auto in = check_pairs(call, p, q, options...);
  constexpr bool metric_fits = is_differentiable<decltype(in.metric)>;
  static_assert(metric_fits, "heddle::nearest_neighbors_backward: the metric must be a built-in one, and not hamming");
  static_assert(
      goes_with<value_t<D>, value_t<P>> && rank_of<D> == rank_of<P> && !is_absent<Dd> && is_absent_or_like<Dd, D>,
      "heddle::nearest_neighbors_backward: distances and d_distances must be views of p's rank and type (or both of "
      "float, for 16 bits)");
  static_assert(
      is_index<value_t<Indices>> && rank_of<Indices> == rank_of<P>,
      "heddle::nearest_neighbors_backward: indices must be a view of signed 32- or 64-bit integers, of p's rank");
  static_assert(takes_gradient_of<Dp, P> && takes_gradient_of<Dq, Q>,
                "heddle::nearest_neighbors_backward: dp and dq must be writable views of p's rank and type, or "
                "not_wanted");
  const argument near("distances", distances);
  const argument which("indices", indices);
  const argument given("d_distances", d_distances);
  const argument of_p("dp", dp);
  const argument of_q("dq", dq);
  call.require_shape(near, in.p.extents.with(-1, near.extents[-1]), in.p);
  call.require_shape(which, near.extents, near);
  call.require_shape(given, near.extents, near);
  call.require_shape(of_p, in.p.extents, in.p);
  call.require_shape(of_q, in.q.extents, in.q);

  if constexpr (metric_fits) {
    if (call.admit({in.p, in.q, near, which, given}, {of_p, of_q}) && (of_p.has_elements() || of_q.has_elements())) {
      const index_t lists = in.q.extents.without(-1).with(-1, in.q.extents[-2] + 1).size();
      call.require(which.extents.size() <= max_neighbor_pairs, which, " must have fewer than 2^31 elements");
      call.require(lists <= max_neighbor_pairs, in.q, " must have fewer than 2^31 points and sets together");
      if (call.ok()) {
        run_nearest_neighbors_backward(call, in, as_rows<const value_t<D>>(near),
                                       as_rows<const value_t<Indices>>(which), as_rows<const value_t<D>>(given), of_p,
                                       of_q);
      }
    }
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
