#pragma once

#include <heddle/nearest_neighbors_backward.cuh>

#include "reference/distances.hpp"
#include "reference/neighbor_gradients.hpp"
#include "reference/primitives.hpp"
#include "support/cases.cuh"

namespace test {

/// Indices from -1 to m - 1. The call does not ask whether they are the nearest, or distinct.
inline tensor any_neighbors(trial& t, const shape& extents, index_t m) {
  const tensor drawn = t.uniform(extents, -1, static_cast<double>(m));
  return tabulate(extents, [&](index_t at) { return std::min(std::floor(drawn[at]), static_cast<double>(m - 1)); });
}

/// Its last part is a share of the sum of the lengths of a point's terms.
template <class T>
tolerance gradient_tolerance() {
  return {element_of<T>().underflow, roundoff<T>, std::is_same_v<T, double> ? 1e-13 : 1e-5};
}

/// The arrays of a backward pass, with the reference's distances.
template <class T, class D = wide<T>, class Index = int, std::size_t Rank = 3>
struct neighbor_problem {
  neighbor_problem(trial& t, const tensor& left, const tensor& right, const tensor& which, const tensor& gradient,
                   const reference::distance_function& distance = reference::euclidean)
      : t(t),
        p(t.input<T, Rank>("p", left, /*broadcastable=*/Rank - 1)),
        q(t.input<T, Rank>("q", right, /*broadcastable=*/Rank - 1)),
        indices(t.input<Index, Rank>("indices", which)),
        d(t.input<D, Rank>("distances",
                           reference::neighbor_distances(t.given(p), t.given(q), t.given(indices), distance),
                           /*broadcastable=*/0)),
        dd(t.input<D, Rank>("d_distances", gradient)),
        dp(t.output<T, Rank>("dp", left.extents)),
        dq(t.output<T, Rank>("dq", right.extents)) {}

  /// Random values, for sizes {batch, n, m, count, dimensions}.
  neighbor_problem(trial& t, const shape& sizes, const reference::distance_function& distance = reference::euclidean)
      : neighbor_problem{t,
                         t.uniform({sizes[0], sizes[1], sizes[4]}),
                         t.uniform({sizes[0], sizes[2], sizes[4]}),
                         any_neighbors(t, {sizes[0], sizes[1], sizes[3]}, sizes[2]),
                         t.uniform({sizes[0], sizes[1], sizes[3]}),
                         distance} {}

  template <class Executor, class... Options>
  void run(const Executor& on, const Options&... options) const {
    heddle::nearest_neighbors_backward(on, p, q, d, indices, dd, dp, dq, options...);
  }

  void check(const reference::slope_function& slope = reference::direction) const {
    const reference::point_gradients both =
        reference::neighbors_backward(t.given(p), t.given(q), t.given(indices), t.given(dd), slope);
    CHECK(t.matches(dp, both.p, gradient_tolerance<T>()));
    CHECK(t.matches(dq, both.q, gradient_tolerance<T>()));
  }

  trial& t;
  input_view<T, Rank> p, q;
  input_view<Index, Rank> indices;
  input_view<D, Rank> d, dd;
  output_view<T, Rank> dp, dq;
};

}  // namespace test
