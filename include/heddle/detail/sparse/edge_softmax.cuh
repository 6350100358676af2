#pragma once

#include <heddle/detail/sparse/driver.cuh>
#include <heddle/thread/softmax.cuh>

// The softmax over each row's edges and its gradient. One fold reduces the rows, and a second applies each row's state
// to its edges. Without scratch for the states, the team that reduces a row does both.

namespace heddle::detail {

template <class Real>
struct softmax_rule : logsumexp_reducer<Real> {
  static constexpr int inputs = 1;

  static HEDDLE_HOST_DEVICE Real term(Real score, Real /*unused*/) { return score; }
  static HEDDLE_HOST_DEVICE Real apply(const thread::softmax_state<Real>& row, Real score, Real /*unused*/) {
    return row.softmax(score);
  }
};

template <class Real>
struct softmax_gradient_rule : sum_reducer<Real> {
  static constexpr int inputs = 2;

  static HEDDLE_HOST_DEVICE Real term(Real y, Real dy) { return y * dy; }
  static HEDDLE_HOST_DEVICE Real apply(Real row, Real y, Real dy) { return y * (dy - row); }
};

/// out[edge] = Rule::apply(the reduction of the row's Rule::term(first[edge], second[edge]), the same two).
template <template <class> class Rule, class T, class Y>
struct edge_rows_problem {
  using element = T;
  using real = accumulator_t<T>;
  template <class Real>
  using rule = Rule<Real>;
  using state = typename Rule<real>::state;

  matrix<const T> first, second;
  matrix<Y> out;
  matrix<state> states = {};
};

/// What the two folds share: a lane's heads of an edge.
template <class Problem, class State, int Items, bool Packed>
class edge_rows_fold : public thread::edge_fold<State, Items, Packed> {
 protected:
  using real = typename Problem::real;
  using rule = typename Problem::template rule<real>;
  using slice_type = thread::feature_slice<Items, Packed>;
  using reader = typename slice_type::template reader<typename Problem::element>;

  HEDDLE_DEVICE edge_rows_fold(const Problem& problem, const slice_type& own)
      : problem_(problem), slice_(own), first_(own, problem.first), second_(own, problem.second) {}

  [[nodiscard]] HEDDLE_DEVICE auto inputs_of(index_t edge) const {
    const auto one = first_(edge);
    return cuda::std::pair{one, rule::inputs == 2 ? second_(edge) : one};
  }

  template <class States, class Inputs>
  HEDDLE_DEVICE void apply(const States& row, const Inputs& in, index_t edge) const {
    real values[Items];
#pragma unroll
    for (int i = 0; i < Items; ++i)
      values[i] = rule::apply(row[i], convert<real>(in.first[i]), convert<real>(in.second[i]));
    slice_.store(problem_.out, edge, values);
  }

  const Problem& problem_;
  slice_type slice_;
  reader first_, second_;
};

template <class Problem, int Items, bool Packed>
class row_state_fold : public edge_rows_fold<Problem, typename Problem::state, Items, Packed> {
  using base = edge_rows_fold<Problem, typename Problem::state, Items, Packed>;
  using rule = typename base::rule;
  using real = typename base::real;

 public:
  using state = typename Problem::state;
  static constexpr bool reads_rows = false;
  static constexpr int in_flight = Items * rule::inputs * sizeof(real) > 16 ? 4 : 8;
  static constexpr int blocks_per_sm = Items == 1 && sizeof(real) == 4 ? 3 : 2;

  HEDDLE_DEVICE row_state_fold(const Problem& problem, const typename base::slice_type& own) : base(problem, own) {}

  [[nodiscard]] HEDDLE_DEVICE state combine(const state& a, const state& b) const { return rule{}.combine(a, b); }

  template <class Batch>
  [[nodiscard]] HEDDLE_DEVICE auto terms(const Batch& edges) const {
    return edges.load([&](const auto& at) { return this->inputs_of(at.edge); });
  }

  template <class Inputs, class Edge>
  HEDDLE_DEVICE void add(state (&row)[Items], const Inputs& in, const Edge& at) const {
#pragma unroll
    for (int i = 0; i < Items; ++i) {
      row[i] =
          combine(row[i], rule{}.lift(rule::term(convert<real>(in.first[i]), convert<real>(in.second[i])), at.edge));
    }
  }

  HEDDLE_DEVICE void finish(index_t row, const state (&all)[Items], index_t count) const {
    const matrix<state>& to = this->problem_.states;
    if (count > 0 && to.data != nullptr)
      this->slice_.for_each([&](int i) { to(row, this->slice_.feature(i)) = all[i]; });
  }

  HEDDLE_DEVICE void revisit(const state (&all)[Items], index_t first, index_t end, int step) const {
    if (this->problem_.states.data != nullptr) return;
#pragma unroll 1
    for (index_t edge = first; edge < end; edge += step) this->apply(all, this->inputs_of(edge), edge);
  }
};

template <class Problem, int Items, bool Packed>
inline constexpr bool revisits_edges<row_state_fold<Problem, Items, Packed>> = true;

template <class Problem, int Items, bool Packed>
class apply_state_fold : public edge_rows_fold<Problem, thread::no_state, Items, Packed> {
  using base = edge_rows_fold<Problem, thread::no_state, Items, Packed>;

 public:
  static constexpr int blocks_per_sm = sizeof(typename base::real) == 4 ? 3 : 2;

  HEDDLE_DEVICE apply_state_fold(const Problem& problem, const typename base::slice_type& own)
      : base(problem, own), states_(own, problem.states) {}

  template <class Batch>
  [[nodiscard]] HEDDLE_DEVICE auto terms(const Batch& edges) const {
    return edges.load([&](const auto& at) { return cuda::std::pair{this->inputs_of(at.edge), states_(at.row)}; });
  }

  template <class Loaded, class Edge>
  HEDDLE_DEVICE void add(typename base::states& /*none*/, const Loaded& loaded, const Edge& at) const {
    this->apply(loaded.second, loaded.first, at.edge);
  }

 private:
  typename base::slice_type::template reader<typename Problem::state> states_;
};

template <int Items, bool Packed, class Offset, class Problem>
static void run_edge_rows_folds(gpu_context& call, const checked_rows<Offset>& rows, Problem problem) {
  const checked_graph<Offset, no_columns> graph{rows, {}};
  const index_t heads = problem.out.columns;
  const auto states =
      call.scratch<typename Problem::state>(rows.edge_count > small_graph_edges ? rows.size() * heads : 0,
                                            /*is_required=*/false);
  problem.states = {states.get(), rows.size(), heads, heads, 1};
  fold_shape shape{heads, lanes_to_cover(ceil_div<index_t>(heads, Items))};
  shape.method = states ? fold_method::by_size_or_rows : fold_method::by_rows;
  shape.prefetched[0] = span_of(problem.first);
  run_fold<row_state_fold<Problem, Items, Packed>>(call, graph, problem, shape);
  if (states) run_fold<apply_state_fold<Problem, Items, Packed>>(call, graph, problem, shape);
}

/// Heads is the width of the matrices if the view's type fixes it, else -1.
template <index_t Heads, class Offset, class Problem>
static void run_edge_rows(gpu_context& call, const checked_rows<Offset>& rows, const Problem& problem) {
  constexpr int items = packet_size<typename Problem::real>;
  if constexpr (Heads < 0 || Heads % items == 0) {
    if (problem.out.columns % items == 0 && problem.first.rows_align_to(items) && problem.second.rows_align_to(items) &&
        problem.out.rows_align_to(items)) {
      run_edge_rows_folds<items, true>(call, rows, problem);
      return;
    }
  }
  run_edge_rows_folds<1, false>(call, rows, problem);
}

}  // namespace heddle::detail
