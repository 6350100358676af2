#pragma once

#include "pairwise_distance/problem.cuh"

namespace test {

/// The arrays of a backward pass, with the reference's distances.
template <class T, class D = wide<T>>
struct gradient_problem {
  gradient_problem(trial& t, const tensor& left, const tensor& right, const tensor& gradient,
                   const reference::distance_function& distance = reference::euclidean)
      : t(t),
        p(t.input<T, 3>("p", left, /*broadcastable=*/2)),
        q(t.input<T, 3>("q", right, /*broadcastable=*/2)),
        d(t.input<D, 3>("d", reference::all_pairs(t.given(p), t.given(q), distance), /*broadcastable=*/0)),
        dd(t.input<D, 3>("dd", gradient)),
        dp(t.output<T, 3>("dp", left.extents)),
        dq(t.output<T, 3>("dq", right.extents)) {}

  /// Random values, for sizes {batch, n, m, k}.
  gradient_problem(trial& t, const shape& sizes, const reference::distance_function& distance = reference::euclidean)
      : gradient_problem{t, t.uniform({sizes[0], sizes[1], sizes[3]}), t.uniform({sizes[0], sizes[2], sizes[3]}),
                         t.uniform({sizes[0], sizes[1], sizes[2]}), distance} {}

  template <class Executor, class... Options>
  void run(const Executor& on, const Options&... options) const {
    heddle::pairwise_distance_backward(on, p, q, d, dd, dp, dq, options...);
  }

  [[nodiscard]] reference::point_gradients expected(
      const reference::slope_function& slope = reference::direction) const {
    return reference::all_pairs_backward(t.given(p), t.given(q), t.given(dd), slope);
  }

  /// `share` is of the sum of the lengths of a point's terms.
  static tolerance allowed(double share = std::is_same_v<T, double> ? 1e-13 : 1e-5 + roundoff<D>) {
    return {element_of<T>().underflow, roundoff<T>, share};
  }

  void check(const reference::slope_function& slope = reference::direction, const tolerance& within = allowed()) const {
    const reference::point_gradients both = expected(slope);
    CHECK(t.matches(dp, both.p, within));
    CHECK(t.matches(dq, both.q, within));
  }

  trial& t;
  input_view<T, 3> p, q;
  input_view<D, 3> d, dd;
  output_view<T, 3> dp, dq;
};

}  // namespace test
