#pragma once

#include <cstring>

#include <heddle/detail/scatter_add/runs.cuh>

// With an index for each element, the elements themselves are sorted by their places in y. Their sums then read memory
// in order.

namespace heddle::detail {

/// What the sort carries: the bits of an accumulator.
template <class Real>
using sorted_bits = std::conditional_t<sizeof(Real) == sizeof(int), int, index_t>;

/// An element that goes nowhere gets `spare_key` and the value 0.
template <class Problem, class T>
struct element_key_step {
  using real = typename Problem::real;

  Problem problem;
  line_elements<const T> x;
  index_t first_term, first_target, targets, spare_key;
  scatter_key* keys;
  sorted_bits<real>* values;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const auto [o, j, i] = x.place_at(first_term + at);
    const auto element = convert<real>(x.lines.line(o, i)[j]);
    const index_t target = problem.target_of(o, j, i);
    const index_t key = (o * problem.y.length + target) * x.lines.inner.size + i - first_target;
    const bool counts_here = target >= 0 && 0 <= key && key < targets;
    const real value = counts_here ? element : real{0};
    keys[at] = static_cast<scatter_key>(counts_here ? key : spare_key);
    memcpy(values + at, &value, sizeof value);
  }
};

template <class Real, class Y>
struct element_sums {
  const Real* terms;
  line_elements<Y> y;
  run_targets targets;
};

template <class Real, class Y>
class element_sum_fold : public thread::edge_fold<Real> {
 public:
  using prepared = Real;
  static constexpr bool reads_rows = false;
  static constexpr int in_flight = 8;
  static constexpr int blocks_per_sm = sizeof(Real) == sizeof(float) ? 4 : 2;

  HEDDLE_DEVICE element_sum_fold(const element_sums<Real, Y>& sums, const thread::feature_slice<1, false>& /*own*/)
      : sums_(sums) {}

  /// Here adjacent threads read adjacent terms.
  [[nodiscard]] HEDDLE_DEVICE Real prepare(index_t /*row*/, index_t /*column*/, index_t edge) const {
    return sums_.terms[edge];
  }

  template <class Batch>
  [[nodiscard]] HEDDLE_DEVICE Batch terms(const Batch& edges) const {
    return edges;
  }

  template <class Edge>
  HEDDLE_DEVICE void add(Real (&row)[1], const Edge& /*term*/, const Edge& at) const {
    row[0] += at.prepared;
  }

  HEDDLE_DEVICE void finish(index_t row, const Real (&all)[1], index_t count) const {
    if (count == 0) return;
    Y& element = sums_.y[sums_.targets[row]];
    element = convert<Y>(convert<Real>(element) + all[0]);
  }

 private:
  const element_sums<Real, Y>& sums_;
};

template <class T, class Y, class Indices, class Counts>
static void scatter_elements(gpu_context& call, const scatter_problem<T, Y, Indices, Counts>& problem) {
  using real = accumulator_t<T>;
  using bits = sorted_bits<real>;
  const line_elements<const T> x(problem.x);
  const line_elements<Y> y(problem.y);
  for_each_window(x.size(), y.size(), [&](index_t first_term, index_t terms, index_t first_target, index_t targets) {
    // A key of its own could cost the sort a pass, and a term of 0 harms only the counts.
    const index_t spare_key = is_absent<Counts> ? 0 : targets;
    const auto make_step = [&](auto* keys, auto* values) {
      return element_key_step<scatter_problem<T, Y, Indices, Counts>, T>{problem, x,         first_term, first_target,
                                                                         targets, spare_key, keys,       values};
    };
    with_sorted_runs<bits>(call, terms, first_target, targets, larger(targets - 1, spare_key), make_step,
                           [&](const sorted_runs<bits>& runs) {
                             run_fold<element_sum_fold<real, Y>>(
                                 call, checked_graph<int, no_columns>{runs.rows, {}},
                                 element_sums<real, Y>{reinterpret_cast<const real*>(runs.values), y, runs.targets},
                                 {1, 1});
                             count_runs(call, runs, problem.counts);
                           });
  });
}

}  // namespace heddle::detail
