#pragma once

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/common/sum_target.cuh>
#include <heddle/detail/graph_attention/scores.cuh>

namespace heddle::detail {

/// What both directions read. With IsScalar, p and q have one number for each head.
template <class T, class P, class Bias, class Term, bool IsScalar>
struct attention_inputs {
  using element = T;
  using score_element = P;
  using bias_element = Bias;
  using real = accumulator_t<T>;
  using term_type = Term;
  static constexpr bool is_scalar = IsScalar;

  head_set<const P> p, q;
  head_set<const T> v;
  Term term;
  real scale;
  matrix<const Bias> bias;  ///< null if there is none
  dropout_rule<real> dropout;
};

template <class Inputs, class Y>
struct attention_problem {
  Inputs in;
  head_set<Y> y;
  matrix<typename Inputs::real> logsumexp;  ///< null if it is not wanted
};

/// What the pass over the columns needs to know of a row and head. A weight is exp(score - shift) * inverse_total.
template <class Real>
struct alignas(packet_bytes) row_summary {
  Real shift, inverse_total;
  Real mean_slope;  ///< the weighted mean of the gradients of the row's weights, which is dy . y
  Real scalar_p;    ///< here it costs no further sector
};

/// A gradient that is not wanted is null.
template <class Inputs, class Dy>
struct attention_gradient_problem {
  using real = typename Inputs::real;
  using gradient_element = Dy;

  Inputs in;
  head_set<const real> logsumexp;
  head_set<const Dy> dy;
  head_set<typename Inputs::score_element> dp, dq;
  head_set<typename Inputs::element> dv;
  matrix<typename Inputs::bias_element> dbias;
  sum_target dweights;  ///< as [heads, features]

  head_set<row_summary<real>> summaries = {};  ///< scratch
  head_set<real> weight_terms = {};            ///< scratch of q's shape: each column's part of dweights

  [[nodiscard]] bool wants_columns() const {
    return dq.first.data != nullptr || dv.first.data != nullptr || dbias.data != nullptr || dweights.is_wanted();
  }
};

/// The arguments and options that graph_attention and its backward pass share.
template <class Executor, class P, class Q, class V, class... Options>
class attention_arguments {
  using T = value_t<V>;
  using real = accumulator_t<T>;
  static constexpr bool has_heads = rank_of<V> == 3;
  static constexpr bool is_scalar = rank_of<P> < rank_of<V>;
  using Bias = decltype(find_values<edge_bias>(std::declval<Options>()...));
  using bias_element = std::conditional_t<is_absent<Bias>, real, value_t<Bias>>;
  using score_type = decltype(bind_score<real>(std::declval<call&>(), std::declval<option_t<any_score, Options...>>(),
                                               std::declval<score_operand>()));

  static_assert((rank_of<V> == 2 || rank_of<V> == 3) && is_real<T>,
                "heddle::graph_attention: v must be a floating-point view of rank 2 or 3");
  static_assert(
      goes_with<value_t<P>, T> && (rank_of<P> == rank_of<V> || rank_of<P> + 1 == rank_of<V>),
      "heddle::graph_attention: p must be a view of v's type (or float, for 16 bits), and of its rank or one less");
  static_assert(!is_absent<Q> && is_absent_or_like<Q, P>,
                "heddle::graph_attention: q must be a view of p's rank and type");
  static_assert(
      is_absent<Bias> || (goes_with<bias_element, T> && rank_of<Bias> + 1 == rank_of<V>),
      "heddle::graph_attention: edge_bias must be a view of v's type (or float, for 16 bits) and one rank less");

 public:
  using inputs = attention_inputs<T, value_t<P>, bias_element, decltype(score_type::term), is_scalar>;
  static constexpr bool score_fits = is_callable<Executor, decltype(score_type::term), real, real, edge_place>();

  argument p, q, v, bias;
  score_type score;
  bound_dropout<real> dropout;

  template <class Graph>
  attention_arguments(call& call, const Graph& graph, const P& of_rows, const Q& of_columns, const V& vectors,
                      const Options&... options)
      : p("p", of_rows),
        q("q", of_columns),
        v("v", vectors),
        bias("edge_bias", find_values<edge_bias>(options...)),
        score(
            bind_score<real>(call, find_option<any_score>(options...), {p, is_scalar ? 1 : p.extents[-1], has_heads})),
        dropout(bind_dropout<real>(call, find_option<heddle::dropout<absent>>(options...))) {
    const shape like_v = is_scalar ? v.extents.without(-1) : v.extents.with(-1, p.extents[-1]);
    call.require_shape(p, like_v.with(0, graph.rows), graph.offsets, " and ", v);
    call.require_shape(q, like_v, p, " and ", v);
    call.require_shape(bias, for_each_head(graph.edges()), graph.columns, " and ", v);
  }

  /// [count] or [count, heads].
  [[nodiscard]] shape for_each_head(index_t count) const { return v.extents.without(-1).with(0, count); }

  /// An argument of p's form.
  template <class Element>
  static head_set<Element> as_score_heads(const argument& a) {
    return is_scalar ? columns_as_heads(as_edge_matrix<Element>(a)) : head_set<Element>(a);
  }

  [[nodiscard]] inputs bound() const {
    return {
        as_score_heads<const value_t<P>>(p), as_score_heads<const value_t<P>>(q),      head_set<const T>(v), score.term,
        static_cast<real>(score.scale),      as_edge_matrix<const bias_element>(bias), dropout.rule};
  }
};

}  // namespace heddle::detail
