#pragma once

#include <heddle/detail/sparse/cpu.cuh>
#include <heddle/detail/sparse/driver.cuh>
#include <heddle/detail/sparse/head_set.cuh>

// A caller's function of an edge_place as a fold.

namespace heddle::detail {

inline void require_column_count(call& call, index_t column_count) {
  call.require(column_count >= 0, "column_count is ", column_count, " but must not be negative");
}

/// y[row, head, feature] = the reduction of function(place) over the row's edges.
template <class Y, class Function, class Reducer>
struct edge_reduction {
  using real = accumulator_t<Y>;
  using state = typename Reducer::state;

  head_set<Y> y;
  head_map heads;
  Function function;
  Reducer reducer;
};

/// Calls function(place) for `width` places of each edge.
template <class Function>
struct edge_visit {
  index_t width;
  head_map heads;
  Function function;
};

/// A lane takes one feature. Calling the function for a whole batch first lets its loads overlap.
template <class Problem>
class edge_reduction_fold : public thread::edge_fold<typename Problem::state> {
  using real = typename Problem::real;

 public:
  using state = typename Problem::state;

  HEDDLE_DEVICE edge_reduction_fold(const Problem& problem, const thread::feature_slice<1, false>& own)
      : problem_(problem), exists_(own.has(0)), place_(problem.heads(exists_ ? own.feature(0) : 0)) {}

  [[nodiscard]] HEDDLE_DEVICE state identity() const { return problem_.reducer.identity(); }
  [[nodiscard]] HEDDLE_DEVICE state combine(state a, state b) const { return problem_.reducer.combine(a, b); }

  template <class Batch>
  [[nodiscard]] HEDDLE_DEVICE auto terms(const Batch& edges) const {
    return edges.load([&](const auto& at) {
      return convert<real>(
          problem_.function(edge_place{at.row, at.column, at.edge, place_.quotient, place_.remainder}));
    });
  }

  template <class Edge>
  HEDDLE_DEVICE void add(state (&row)[1], real term, const Edge& at) const {
    row[0] = combine(row[0], problem_.reducer.lift(term, at.edge));
  }

  HEDDLE_DEVICE void finish(index_t row, const state (&all)[1], index_t count) const {
    if (!exists_) return;
    auto& out = problem_.y(row, place_.quotient, place_.remainder);
    out = convert<std::decay_t<decltype(out)>>(problem_.reducer.finish(all[0], count));
  }

 private:
  const Problem& problem_;
  bool exists_;
  divisor::result place_;
};

template <class Problem>
class edge_visit_fold : public thread::edge_fold<thread::no_state> {
 public:
  HEDDLE_DEVICE edge_visit_fold(const Problem& problem, const slice& own)
      : problem_(problem), exists_(own.has(0)), place_(problem.heads(own.feature(0))) {}

  template <class Batch>
  [[nodiscard]] HEDDLE_DEVICE auto terms(const Batch& /*edges*/) const {
    return cuda::std::array<absent, Batch::size>{};
  }

  template <class Edge>
  HEDDLE_DEVICE void add(states& /*none*/, absent /*term*/, const Edge& at) const {
    if (exists_ && at.is_good()) {
      problem_.function(edge_place{at.row, at.column, at.edge, place_.quotient, place_.remainder});
    }
  }

 private:
  const Problem& problem_;
  bool exists_;
  divisor::result place_;
};

template <class Graph, class... Types>
static void run_edge_function(gpu_context& call, const Graph& graph, const edge_reduction<Types...>& problem) {
  run_fold<edge_reduction_fold<edge_reduction<Types...>>>(call, graph, problem,
                                                          {problem.y.width(), lanes_to_cover(problem.y.width())});
}

template <class Graph, class Function>
static void run_edge_function(gpu_context& call, const Graph& graph, const edge_visit<Function>& problem) {
  run_fold<edge_visit_fold<edge_visit<Function>>>(call, graph, problem, {problem.width, lanes_to_cover(problem.width)});
}

template <class Graph, class Y, class... Types>
void run_edge_function(cpu_context& /*call*/, const Graph& graph, const edge_reduction<Y, Types...>& problem) {
  using real = accumulator_t<Y>;
  const auto& reducer = problem.reducer;
  for (index_t row = 0; row < graph.rows.size(); ++row) {
    for (index_t at = 0; at < problem.y.width(); ++at) {
      const divisor::result place = problem.heads(at);
      auto state = reducer.identity();
      const index_t count = for_each_edge_on_host(graph, row, [&](index_t column, index_t edge) {
        const edge_place own{row, column, edge, place.quotient, place.remainder};
        state =
            reducer.combine(state, reducer.lift(column >= 0 ? convert<real>(problem.function(own)) : real{0}, edge));
      });
      problem.y(row, place.quotient, place.remainder) = convert<Y>(reducer.finish(state, count));
    }
  }
}

template <class Graph, class Function>
void run_edge_function(cpu_context& /*call*/, const Graph& graph, const edge_visit<Function>& problem) {
  for (index_t row = 0; row < graph.rows.size(); ++row) {
    for_each_edge_on_host(graph, row, [&](index_t column, index_t edge) {
      for (index_t at = 0; at < problem.width && column >= 0; ++at) {
        problem.function(edge_place{row, column, edge, problem.heads(at).quotient, problem.heads(at).remainder});
      }
    });
  }
}

}  // namespace heddle::detail
