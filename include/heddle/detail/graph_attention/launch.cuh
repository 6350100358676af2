#pragma once

#include <tuple>

#include <heddle/detail/common/partial_sums.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/graph_attention/backward.cuh>
#include <heddle/detail/graph_attention/cpu.cuh>
#include <heddle/detail/graph_attention/forward.cuh>

// The family's launchers, on both executors: run_attention and run_attention_backward.

namespace heddle::detail {

/// Puts copies of p, q and v in their places, where those are faster to gather. They last as long as the result.
template <class Graph, class Inputs>
static auto gather_inputs(gpu_context& call, Graph& graph, Inputs& in) {
  const index_t edges = graph.rows.edge_count;
  std::tuple copies{gathered_rows(call, in.p, edges), gathered_rows(call, in.q, edges),
                    gathered_rows(call, in.v, edges)};
  const auto& [p, q, v] = copies;
  in.p = p.get();
  in.q = q.get();
  in.v = v.get();
  graph.may_lack_scratch = p.is_copy() || q.is_copy() || v.is_copy();
  return copies;
}

/// Whether packets suit p, q and v, and other operands of their forms.
template <class Inputs, class... Sets>
bool scores_have_packets(const Inputs& in, const Sets&... like_p) {
  constexpr int items = attention_items<Inputs>;
  return Inputs::is_scalar || (in.p.features() > 0 && in.p.has_packets_of(items) && in.q.has_packets_of(items) &&
                               (like_p.has_packets_of(items) && ...));
}
template <class Inputs, class... Sets>
bool values_have_packets(const Inputs& in, const Sets&... like_v) {
  constexpr int items = attention_items<Inputs>;
  return in.v.features() > 0 && in.v.has_packets_of(items) && (like_v.has_packets_of(items) && ...);
}

template <class Fold, class Graph, class Problem>
static void run_attention_fold(gpu_context& call, const Graph& graph, const Problem& problem, index_t held_features,
                               byte_range gathered) {
  using inputs = decltype(Problem::in);
  const head_layout layout(call, problem.in.v.heads, problem.in.p.features(), held_features, attention_items<inputs>);
  fold_shape shape = layout.shape();
  shape.prefetched[0] = gathered;
  shape.prefetched[1] = span_of(problem.in.q);
  run_fold<Fold>(call, graph, with_layout<Problem>{problem, layout}, shape);
}

template <class Graph, class Inputs, class Y>
static void run_attention(gpu_context& call, Graph graph, attention_problem<Inputs, Y> problem) {
  using problem_type = attention_problem<Inputs, Y>;
  const auto copies = gather_inputs(call, graph, problem.in);
  Inputs& in = problem.in;
  const auto run = [&] {
    if (scores_have_packets(in) && values_have_packets(in, problem.y)) {
      run_attention_fold<attention_fold<problem_type, true>>(call, graph, problem, in.v.features(), span_of(in.v));
    } else {
      run_attention_fold<attention_fold<problem_type, false>>(call, graph, problem, in.v.features(), span_of(in.v));
    }
  };
  constexpr int items = attention_items<Inputs>;
  if constexpr (items > 2 && Inputs::is_scalar) {
    with_padded_rows<items>(call, graph, in.v, run, in.v, problem.y);
  } else if constexpr (items > 2 && ignores_padding<typename Inputs::term_type>) {
    with_padded_rows<items>(call, graph, in.v, run, in.v, problem.y, in.p, in.q);
  } else if constexpr (items > 2 && has_weights<typename Inputs::term_type>) {
    head_set weights(in.term.weights, 1, 0);
    const auto run_with_weights = [&] {
      in.term.weights = weights.first;
      run();
    };
    with_padded_rows<items>(call, graph, in.v, run_with_weights, in.v, problem.y, in.p, in.q, weights);
  } else {
    run();
  }
}

/// Adds up every `parts`-th row of a dense matrix, for each of its columns.
template <class Real>
struct part_of_rows_step {
  const Real* terms;
  index_t size, step;
  Real* sums;

  HEDDLE_HOST_DEVICE void operator()(index_t first) const {
    Real sum = 0;
    for (index_t at = first; at < size; at += step) sum += terms[at];
    sums[first] = sum;
  }
};

template <class Graph, class Transpose, class Problem>
static void run_attention_backward(gpu_context& call, Graph graph, Transpose transpose, Problem problem) {
  using real = typename Problem::real;
  using inputs = decltype(Problem::in);
  inputs& in = problem.in;
  const index_t heads = in.v.heads;
  const auto summaries = call.scratch<row_summary<real>>(problem.wants_columns() ? graph.rows.size() * heads : 0);
  const index_t weights = problem.dweights.is_wanted() ? in.q.width() : 0;
  const auto weight_terms = call.scratch<real>(in.q.rows() * weights);
  const int parts = static_cast<int>(smaller<index_t>(in.q.rows() / 64 + 1, 2048));
  const scratch_sums<real> weight_sums(call, {problem.dweights}, parts);
  problem.summaries = head_set<row_summary<real>>::packed(summaries.get(), graph.rows.size(), heads, 1);
  problem.weight_terms = head_set<real>::packed(weight_terms.get(), in.q.rows(), heads, in.q.features());
  const auto copies = gather_inputs(call, graph, problem.in);
  const auto dy = gathered_rows(call, problem.dy, graph.rows.edge_count);
  problem.dy = dy.get();
  graph.may_lack_scratch = graph.may_lack_scratch || dy.is_copy();

  const auto run_folds = [&](auto packed) {
    const index_t held = larger(in.v.features(), in.p.features());
    run_attention_fold<row_gradient_fold<Problem, packed()>>(call, graph, problem, held, span_of(in.v));
    if (!problem.wants_columns()) return;
    transpose.may_lack_scratch = graph.may_lack_scratch;
    run_attention_fold<column_gradient_fold<Problem, packed()>>(call, transpose, problem, held, span_of(problem.dy));
  };
  const auto run = [&] {
    if (scores_have_packets(in, problem.dp, problem.dq) && values_have_packets(in, problem.dy, problem.dv)) {
      run_folds(std::true_type{});
    } else {
      run_folds(std::false_type{});
    }
  };
  constexpr int items = attention_items<inputs>;
  using term = typename inputs::term_type;
  if constexpr (items > 2 && inputs::is_scalar) {
    with_padded_rows<items>(call, graph, in.v, run, in.v, problem.dy, problem.dv);
  } else if constexpr (items > 2 && ignores_padding<term>) {
    with_padded_rows<items>(call, graph, in.v, run, in.v, problem.dy, problem.dv, in.p, in.q, problem.dp, problem.dq);
  } else {
    run();
  }
  if constexpr (has_weights<typename inputs::term_type>) {
    if (weights == 0) return;
    for_each_index(call, parts * weights,
                   part_of_rows_step<real>{weight_terms.get(), in.q.rows() * weights, parts * weights,
                                           weight_sums.get().first[0]});
    add_up<typename inputs::element>(call, weight_sums.get());
  }
}

}  // namespace heddle::detail
