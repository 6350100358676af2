#pragma once

#include <algorithm>

#include <heddle/core/cpu_context.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/detail/sparse/problem.cuh>
#include <heddle/thread/softmax.cuh>

namespace heddle::detail {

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

template <index_t Features, class Problem, class Tile>
void run_spmm(cpu_context& call, const Problem& problem, Tile /*tile*/) {
  using real = typename Problem::real;
  const auto& reducer = problem.reducer;
  const auto states = call.scratch<typename Problem::state>(problem.y.columns);
  for (index_t row = 0; row < problem.y.rows && call.ok(); ++row) {
    std::fill_n(states.get(), problem.y.columns, reducer.identity());
    const edge_range edges = problem.rows[row];
    for (index_t edge = edges.begin; edge < edges.end; ++edge) {
      const index_t column = problem.columns.resolve(problem.columns[edge], edge);
      const real weight = column >= 0 ? convert<real>(problem.scale(row, column, edge)) : real{0};
      for (index_t f = 0; f < problem.y.columns; ++f) {
        real term = column >= 0 ? weight * convert<real>(problem.x(column, f)) : real{0};
        if constexpr (Problem::has_head_weights) {
          if (column >= 0) term *= convert<real>(problem.head_weights(edge, problem.heads(f).quotient));
        }
        states[f] = reducer.combine(states[f], reducer.lift(term, edge));
      }
    }
    finish_row_on_host(problem, row, states.get(), edges.end - edges.begin);
  }
}

template <class Problem>
double score_on_host(const Problem& problem, index_t row, index_t column, index_t head) {
  using real = typename Problem::real;
  double total = 0;
  for (index_t f = 0; f < problem.p.first.columns; ++f) {
    const auto one = convert<real>(problem.p.merged(head, 1)(row, f));
    const auto other = convert<real>(problem.q.merged(head, 1)(column, f));
    if constexpr (Problem::has_term) {
      total += convert<double>(problem.term(one, other, head, f));
    } else {
      total += one * other;
    }
  }
  return total;
}

template <class Problem>
void run_sddmm(cpu_context& /*call*/, const Problem& problem) {
  using real = typename Problem::real;
  for (index_t row = 0; row < problem.rows.size(); ++row) {
    const edge_range edges = problem.rows[row];
    for (index_t edge = edges.begin; edge < edges.end; ++edge) {
      const index_t column = problem.columns.resolve(problem.columns[edge], edge);
      for (index_t head = 0; head < problem.p.heads; ++head) {
        auto score = static_cast<real>(column >= 0 ? score_on_host(problem, row, column, head) : 0);
        if constexpr (Problem::has_epilogue && Problem::rank == 3) {
          score = convert<real>(problem.epilogue(edge, head, score));
        } else if constexpr (Problem::has_epilogue) {
          score = convert<real>(problem.epilogue(edge, score));
        }
        problem.scores(edge, head) = convert<typename Problem::output>(score);
      }
    }
  }
}

template <index_t Heads, class T, class Y, class Offset>
void run_edge_softmax(cpu_context& /*call*/, const checked_rows<Offset>& rows, const matrix<const T>& scores,
                      const matrix<Y>& y) {
  for (index_t row = 0; row < rows.size(); ++row) {
    const edge_range edges = rows[row];
    for (index_t head = 0; head < y.columns; ++head) {
      thread::softmax_state<double> state;
      for (index_t edge = edges.begin; edge < edges.end; ++edge) state.push(convert<double>(scores(edge, head)));
      for (index_t edge = edges.begin; edge < edges.end; ++edge) {
        y(edge, head) = convert<Y>(state.softmax(convert<double>(scores(edge, head))));
      }
    }
  }
}

}  // namespace heddle::detail
