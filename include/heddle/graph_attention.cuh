#pragma once

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/graph_attention/launch.cuh>
#include <heddle/functors/attention.cuh>
#include <heddle/functors/graph.cuh>

namespace heddle {

/// Attention over the edges of a graph, in one pass that stores nothing for an edge.
///
/// `y[r]` is the sum over row r's edges of `weight * v[c]`. The weights are the softmax of the edges' scores, and an
/// edge's score comes from `p[r]` and `q[c]`.
///
/// v is [columns, features] and y is [rows, features], or both have an axis of heads before the features. p and q are
/// like y and v, with any number of features, or without that axis. An empty row gives 0, and so does one whose scores
/// are all -inf. An edge that is bad data, as for spmm, is left out.
///
/// Options: a score, which is `dot_product_score{scale}`, `gat_score{}`, `gatv2_score{weights}` or `score{f}`;
/// `edge_bias{b}`; `dropout{probability, seed}`; `score_logsumexp{out}`; `std::nothrow`. Above 16384 edges it needs
/// scratch for spmm's tiles; docs/graph_attention.md gives the size.
template <class Executor, class Offsets, class Columns, class P, class Q, class V, class Y, class... Options>
static detail::result_t<Options...> graph_attention(const Executor& on, const csr<Offsets, Columns>& a, const P& p,
                                                    const Q& q, const V& v, const Y& y, const Options&... options) {
  using namespace detail;
  using real = accumulator_t<value_t<V>>;
  using arguments = attention_arguments<Executor, P, Q, V, Options...>;
  using Totals = decltype(find_values<score_logsumexp>(options...));
  allow_options<any_score, edge_bias<absent>, dropout<absent>, score_logsumexp<absent>>(options...);
  static_assert(is_writable<Y> && goes_with<value_t<Y>, value_t<V>> && rank_of<Y> == rank_of<V>,
                "heddle::graph_attention: y must be a writable view of v's rank and type (or float, for 16 bits)");
  static_assert(
      is_absent<Totals> ||
          (is_writable<Totals> && std::is_same_v<value_t<Totals>, real> && rank_of<Totals> + 1 == rank_of<V>),
      "heddle::graph_attention: score_logsumexp must be a writable view of accumulators, of one rank less than v");
  static_assert(
      arguments::score_fits,
      "heddle::graph_attention: a score must take (Real p, Real q, heddle::edge_place)" HEDDLE_ON_THE_EXECUTOR);

  context_t<Executor> call(on, "graph_attention");
  const graph_argument<Offsets, Columns> graph(call, a);
  const arguments in(call, graph, p, q, v, options...);
  const argument out("y", y);
  const argument totals("score_logsumexp", find_values<score_logsumexp>(options...));
  call.require_shape(out, in.v.extents.with(0, graph.rows), graph.offsets, " and ", in.v);
  call.require_shape(totals, in.for_each_head(graph.rows), out);

  if constexpr (arguments::score_fits) {
    if (call.admit({graph.offsets, graph.columns, in.p, in.q, in.v, in.bias, in.score.weights, in.dropout.seed},
                   {out, totals}) &&
        (out.has_elements() || totals.has_elements())) {
      run_attention(call, graph.checked(in.v.extents[0], call.faults(reporter::graph_attention)),
                    attention_problem<typename arguments::inputs, value_t<Y>>{in.bound(), head_set<value_t<Y>>(out),
                                                                              as_edge_matrix<real>(totals)});
    }
  }
  return conclude<Options...>(call.outcome());
}

/// The gradients of graph_attention's p, q and v, from the `logsumexp` that it wrote and the gradient of y. Any of them
/// may be `not_wanted`.
///
/// Options: `with_transpose{t, order}`, which is required; the call's own score, `edge_bias` and `dropout`;
/// `bias_gradient{out}`; `score_weight_gradient{out}`; `std::nothrow`. Scratch is four accumulators for each row and
/// head, what spmm takes, and for `score_weight_gradient` an accumulator for each element of q.
template <class Executor, class Offsets, class Columns, class P, class Q, class V, class Totals, class Dy, class Dp,
          class Dq, class Dv, class... Options>
static detail::result_t<Options...> graph_attention_backward(const Executor& on, const csr<Offsets, Columns>& a,
                                                             const P& p, const Q& q, const V& v,
                                                             const Totals& logsumexp, const Dy& dy, const Dp& dp,
                                                             const Dq& dq, const Dv& dv, const Options&... options) {
  using namespace detail;
  using T = value_t<V>;
  using real = accumulator_t<T>;
  using arguments = attention_arguments<Executor, P, Q, V, Options...>;
  using inputs = typename arguments::inputs;
  using Dbias = decltype(find_values<bias_gradient>(options...));
  using Dweights = decltype(find_values<score_weight_gradient>(options...));
  allow_options<any_transpose, any_score, edge_bias<absent>, dropout<absent>, bias_gradient<absent>,
                score_weight_gradient<absent>>(options...);
  constexpr bool has_transpose = has_option<any_transpose, Options...>;
  static_assert(has_transpose, "heddle::graph_attention_backward needs with_transpose");
  static_assert(std::is_same_v<value_t<Totals>, real> && rank_of<Totals> + 1 == rank_of<V>,
                "heddle::graph_attention_backward: logsumexp must be a view of accumulators, of one rank less than v");
  static_assert(goes_with<value_t<Dy>, T> && rank_of<Dy> == rank_of<V>,
                "heddle::graph_attention_backward: dy must be a view of v's rank and type (or float, for 16 bits)");
  static_assert(takes_gradient_of<Dp, P> && takes_gradient_of<Dq, Q> && takes_gradient_of<Dv, V> &&
                    takes_gradient_of<Dbias, decltype(find_values<edge_bias>(options...))>,
                "heddle::graph_attention_backward: a gradient must be a writable view of its input's rank and type");
  static_assert(
      is_absent<Dweights> ||
          (has_weights<typename inputs::term_type> && is_writable<Dweights> && goes_with<value_t<Dweights>, T>),
      "heddle::graph_attention_backward: score_weight_gradient goes with gatv2_score, and must be a writable view of "
      "v's type (or float, for 16 bits)");
  constexpr bool score_fits = arguments::score_fits && has_term_gradient<typename inputs::term_type>;
  static_assert(score_fits,
                "heddle::graph_attention_backward: a score must take (Real p, Real q, heddle::edge_place), and have a "
                "member gradient() that takes the same and returns a term_gradient");

  context_t<Executor> call(on, "graph_attention_backward");
  const graph_argument<Offsets, Columns> graph(call, a);
  const arguments in(call, graph, p, q, v, options...);
  const auto transpose = bind_transpose(call, find_option<any_transpose>(options...), graph.columns, in.v);
  const argument totals("logsumexp", logsumexp);
  const argument given("dy", dy);
  const argument of_p("dp", dp);
  const argument of_q("dq", dq);
  const argument of_v("dv", dv);
  const argument of_bias("bias_gradient", find_values<bias_gradient>(options...));
  const argument of_weights("score_weight_gradient", find_values<score_weight_gradient>(options...));
  call.require_shape(given, in.v.extents.with(0, graph.rows), graph.offsets, " and ", in.v);
  call.require_shape(totals, in.for_each_head(graph.rows), given);
  call.require_shape(of_p, in.p.extents, in.p);
  call.require_shape(of_q, in.q.extents, in.q);
  call.require_shape(of_v, in.v.extents, in.v);
  call.require_shape(of_bias, in.bias.extents, in.bias);
  call.require_shape(of_weights, in.score.weights.extents, in.score.weights);

  if constexpr (score_fits && has_transpose) {
    if (call.admit({graph.offsets, graph.columns, transpose.offsets, transpose.columns, transpose.order, in.p, in.q,
                    in.v, in.bias, in.score.weights, in.dropout.seed, totals, given},
                   {of_p, of_q, of_v, of_bias, of_weights})) {
      const fault_sink faults = call.faults(reporter::graph_attention_backward);
      run_attention_backward(
          call, graph.checked(in.v.extents[0], faults), transpose.checked(graph.rows, faults),
          attention_gradient_problem<inputs, value_t<Dy>>{
              in.bound(), columns_as_heads(as_edge_matrix<const real>(totals)), head_set<const value_t<Dy>>(given),
              arguments::template as_score_heads<value_t<P>>(of_p),
              arguments::template as_score_heads<value_t<P>>(of_q), head_set<T>(of_v),
              as_edge_matrix<typename inputs::bias_element>(of_bias), weight_target(of_weights, rank_of<V> == 3)});
    }
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
