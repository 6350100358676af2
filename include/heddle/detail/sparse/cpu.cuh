#pragma once

#include <algorithm>

#include <heddle/core/cpu_context.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/detail/sparse/problem.cuh>
#include <heddle/thread/edge_fold.cuh>

namespace heddle::detail {

/// Calls visit(column, edge) for a row's edges, with a column of -1 for bad data. Returns how many there are.
template <class Graph, class Visit>
index_t for_each_edge_on_host(const Graph& graph, index_t row, Visit visit) {
  const edge_range edges = graph.rows[row];
  for (index_t position = edges.begin; position < edges.end; ++position) {
    visit(index_t{graph.columns.resolve(graph.columns[position], position)}, edge_at(graph.columns, position));
  }
  return edges.end - edges.begin;
}

template <class Problem>
void finish_row_on_host(const Problem& problem, index_t row, const typename Problem::state* states, index_t count) {
  using real = typename Problem::real;
  for (index_t f = 0; f < problem.y.columns; ++f) {
    auto value = static_cast<real>(problem.reducer.finish(states[f], count));
    if constexpr (Problem::has_epilogue && Problem::rank == 3) {
      value = convert<real>(problem.epilogue(row, problem.heads(f).quotient, problem.heads(f).remainder, value));
    } else if constexpr (Problem::has_epilogue) {
      value = convert<real>(problem.epilogue(row, f, value));
    }
    problem.y(row, f) = convert<std::decay_t<decltype(problem.y(0, 0))>>(value);
    if constexpr (Problem::has_winners) problem.winners(row, f) = states[f].edge;
  }
}

template <class Problem>
auto term_on_host(const Problem& problem, typename Problem::real weight, index_t column, [[maybe_unused]] index_t edge,
                  index_t f) {
  using real = typename Problem::real;
  if constexpr (Problem::has_gate) {
    if (problem.gate(column, f) != edge) return real{0};
  }
  real term = weight * convert<real>(problem.x(column, f));
  if constexpr (Problem::has_factors) {
    term *= convert<real>(problem.factors.values(edge, problem.factors.by_feature ? f : problem.heads(f).quotient));
  }
  return term;
}

template <index_t Features, class Graph, class Problem, class Tile>
void run_spmm(cpu_context& call, const Graph& graph, const Problem& problem, Tile /*tile*/) {
  using real = typename Problem::real;
  const auto& reducer = problem.reducer;
  const auto states = call.scratch<typename Problem::state>(problem.y.columns);
  for (index_t row = 0; row < problem.y.rows && call.ok(); ++row) {
    std::fill_n(states.get(), problem.y.columns, reducer.identity());
    const index_t count = for_each_edge_on_host(graph, row, [&](index_t column, index_t edge) {
      const real weight = column >= 0 ? convert<real>(problem.scale(row, column, edge)) : real{0};
      for (index_t f = 0; f < problem.y.columns; ++f) {
        const real term = column >= 0 ? term_on_host(problem, weight, column, edge, f) : real{0};
        states[f] = reducer.combine(states[f], reducer.lift(term, edge));
      }
    });
    finish_row_on_host(problem, row, states.get(), count);
  }
}

/// The sum of term(p[row, head, f], q[column, head, f], place) over the features.
template <class Real, class P, class Q, class Term>
double sum_on_host(const head_set<const P>& p, const head_set<const Q>& q, edge_place at, const Term& term) {
  double total = 0;
  for (at.feature = 0; at.feature < p.features(); ++at.feature) {
    total += term(convert<Real>(p(at.row, at.head, at.feature)), convert<Real>(q(at.column, at.head, at.feature)), at);
  }
  return total;
}

template <class Graph, class Problem>
void run_sddmm(cpu_context& /*call*/, const Graph& graph, const Problem& problem) {
  using real = typename Problem::real;
  for (index_t row = 0; row < graph.rows.size(); ++row) {
    for_each_edge_on_host(graph, row, [&](index_t column, index_t edge) {
      for (index_t head = 0; head < problem.p.heads; ++head) {
        const edge_place at{row, column, edge, head, 0};
        const auto sum = static_cast<real>(column >= 0 ? sum_on_host<real>(problem.p, problem.q, at, problem.term) : 0);
        problem.scores(edge, head) = convert<typename Problem::output>(problem.epilogue(at, sum));
      }
    });
  }
}

template <index_t Heads, class Offset, class Problem>
void run_edge_rows(cpu_context& /*call*/, const checked_rows<Offset>& rows, const Problem& problem) {
  const typename Problem::template rule<double> rule;
  for (index_t row = 0; row < rows.size(); ++row) {
    const edge_range edges = rows[row];
    for (index_t head = 0; head < problem.out.columns; ++head) {
      const auto first = [&](index_t edge) { return convert<double>(problem.first(edge, head)); };
      const auto second = [&](index_t edge) { return convert<double>(problem.second(edge, head)); };
      auto state = rule.identity();
      for (index_t edge = edges.begin; edge < edges.end; ++edge) {
        state = rule.combine(state, rule.lift(rule.term(first(edge), second(edge)), edge));
      }
      for (index_t edge = edges.begin; edge < edges.end; ++edge) {
        auto& out = problem.out(edge, head);
        out = convert<std::decay_t<decltype(out)>>(rule.apply(state, first(edge), second(edge)));
      }
    }
  }
}

}  // namespace heddle::detail
