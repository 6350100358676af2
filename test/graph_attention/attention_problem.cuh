#pragma once

#include <heddle/graph_attention.cuh>

#include "reference/attention.hpp"
#include "sparse/graphs.cuh"

namespace test {

using reference_term = decltype(reference::attention_inputs::term);

inline reference_term scaled_product(double scale) {
  return [=](double p, double q, const reference::attention_place& /*at*/) {
    return reference::differentiated_term{scale * p * q, scale * q, scale * p};
  };
}

/// `weights` has one for each head and feature, or is empty.
inline reference_term leaky_sum(double negative_slope, const tensor& weights = {}) {
  return [=](double p, double q, const reference::attention_place& at) {
    const double slope = p + q > 0 ? 1 : negative_slope;
    const double weight = weights.size() > 0 ? weights[at.head * weights.extents.back() + at.feature] : 1;
    return reference::differentiated_term{weight * slope * (p + q), weight * slope, weight * slope, slope * (p + q)};
  };
}

inline shape with_first(index_t first, shape rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

/// The arrays of both directions. The two shapes are those of one row of p and of v.
template <class T, std::size_t ScoreRank, std::size_t Rank, class P = T>
struct attention_problem {
  using real = wide<T>;

  attention_problem(trial& t, const graph& g, const shape& of_scores, const shape& of_values, double spread = 2)
      : attention_problem(t, g, t.uniform(with_first(rows_of(g), of_scores), -spread, spread),
                          t.uniform(with_first(g.nodes, of_scores), -spread, spread),
                          t.uniform(with_first(g.nodes, of_values))) {}

  attention_problem(trial& t, const graph& g, const tensor& of_rows, const tensor& of_columns, const tensor& vectors)
      : t(t),
        a(pattern_of(t, g)),
        transpose(transpose_of(t, g)),
        p(t.input<P, ScoreRank>("p", of_rows)),
        q(t.input<P, ScoreRank>("q", of_columns)),
        v(t.input<T, Rank>("v", vectors)),
        y_extents(with_first(rows_of(g), {vectors.extents.begin() + 1, vectors.extents.end()})),
        edge_extents(with_first(g.columns.size(), {vectors.extents.begin() + 1, vectors.extents.end() - 1})),
        y(t.output<T, Rank>("y", y_extents)),
        logsumexp(t.output<real, Rank - 1>("score_logsumexp", {y_extents.begin(), y_extents.end() - 1})),
        dy(t.input<T, Rank>("dy", t.uniform(y_extents))),
        dp(t.output<P, ScoreRank>("dp", of_rows.extents)),
        dq(t.output<P, ScoreRank>("dq", of_columns.extents)),
        dv(t.output<T, Rank>("dv", vectors.extents)) {}

  template <class Executor, class... Options>
  void forward(const Executor& on, const Options&... options) const {
    heddle::graph_attention(on, a, p, q, v, y, heddle::score_logsumexp{logsumexp}, options...);
  }

  template <class Executor, class... Options>
  void backward(const Executor& on, const Options&... options) const {
    heddle::graph_attention_backward(on, a, p, q, v, logsumexp, dy, dp, dq, dv, transpose, options...);
  }

  [[nodiscard]] reference::attention_inputs inputs(const reference_term& term) const {
    return {t.given(a.offsets), t.given(a.columns), t.given(p), t.given(q), t.given(v), term, {}};
  }

  /// Checks the results of both directions, and returns what was expected.
  reference::attention_results check(const reference::attention_inputs& in) const {
    const auto expected = reference::graph_attention(in, t.given(dy), roundoff<real>);
    CHECK(t.matches(y, expected.y));
    CHECK(t.matches(logsumexp, expected.logsumexp));
    CHECK(t.matches(dp, expected.dp));
    CHECK(t.matches(dq, expected.dq));
    CHECK(t.matches(dv, expected.dv));
    return expected;
  }

  template <class Executor, class... Options>
  void run_and_check(const Executor& on, const reference::attention_inputs& in, const Options&... options) const {
    forward(on, options...);
    backward(on, options...);
    check(in);
  }

  trial& t;
  heddle::csr<input_view<int, 1>, input_view<int, 1>> a;
  heddle::with_transpose<input_view<int, 1>, input_view<int, 1>, input_view<int, 1>> transpose;
  input_view<P, ScoreRank> p, q;
  input_view<T, Rank> v;
  shape y_extents, edge_extents;
  output_view<T, Rank> y;
  output_view<real, Rank - 1> logsumexp;
  input_view<T, Rank> dy;
  output_view<P, ScoreRank> dp, dq;
  output_view<T, Rank> dv;
};

}  // namespace test
