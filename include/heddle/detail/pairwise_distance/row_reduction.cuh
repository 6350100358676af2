#pragma once

#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/pairwise_distance/reduction.cuh>
#include <heddle/detail/pairwise_distance/strips.cuh>
#include <heddle/warp/all_reduce.cuh>

// The part of pairwise_reduce that all its kernels share.

namespace heddle::detail {

template <class State>
struct counted_state {
  State inner;
  index_t count;
};

/// Adds scores in three instructions each, by leaving the state's `max` as it is unless one lies well above it. The
/// state is then only good for merging and for its logsumexp.
template <class Real, int N>
HEDDLE_DEVICE void push_lazily(thread::softmax_state<Real>& to, const Real (&scores)[N]) {
  if constexpr (std::is_same_v<Real, float> && N > 1) {
    constexpr float log2_e = 1.44269504F;
    const float shift = -to.max * log2_e;
    float sum = fast_exp2(std::fma(scores[0], log2_e, shift));
#pragma unroll
    for (int n = 1; n < N; ++n) sum += fast_exp2(std::fma(scores[n], log2_e, shift));
    if (sum < 4 * N && std::fabs(shift) < 0x1p20F) {
      to.rest += sum;
      return;
    }
  }
  to.push(scores);
}

/// The reduction of a band's rows, each in one or more spans. A row's `i` counts from the band's first.
template <class Problem>
struct row_reduction {
  using reducer = decltype(Problem::reducer);
  using inner_state = typename reducer_of_set_t<reducer>::state;
  using term = typename term_of<reducer>::type;
  /// Rows from which a filter has taken pairs count their own.
  static constexpr bool counts = !decltype(Problem::filter)::keeps_all && needs_count<reducer>;
  using state = std::conditional_t<counts, counted_state<inner_state>, inner_state>;
  static constexpr bool takes_scores = std::is_same_v<reducer, logsumexp_reducer<term>>;

  Problem problem;
  index_t first_row, rows, columns;
  index_t spans;
  state* partials;         ///< [sets, rows, spans], if there are several spans
  index_t first_span = 0;  ///< of this kernel

  [[nodiscard]] HEDDLE_DEVICE state identity() const { return with_count(reducer_of(0).identity(), 0); }

  [[nodiscard]] HEDDLE_DEVICE state combine(const state& a, const state& b) const {
    if constexpr (counts) {
      return {reducer_of(0).combine(a.inner, b.inner), a.count + b.count};
    } else {
      return reducer_of(0).combine(a, b);
    }
  }

  [[nodiscard]] HEDDLE_DEVICE auto reducer_of(index_t b) const { return reducer_of_set(problem.reducer, b); }

  [[nodiscard]] HEDDLE_DEVICE bool keeps(index_t b, index_t i, index_t j) const {
    return problem.filter.keeps_on_device(b, first_row + i, j);
  }

  template <class Real>
  [[nodiscard]] HEDDLE_DEVICE term term_of_pair(index_t b, index_t i, index_t j, Real distance) const {
    return convert<term>(call_on_device(problem.term, b, first_row + i, j, distance));
  }

  /// Adds those of N pairs of a row that exist and count. `own` is reducer_of(b), and the functions take 0 to N - 1.
  template <int N, class Own, class Exists, class Column, class Distance>
  HEDDLE_DEVICE void add(const Own& own, state& to, index_t b, index_t i, const Exists& exists, const Column& column,
                         const Distance& distance) const {
    if constexpr (takes_scores) {
      term scores[N];
#pragma unroll
      for (int n = 0; n < N; ++n) {
        scores[n] = exists(n) && keeps(b, i, column(n)) ? term_of_pair(b, i, column(n), distance(n)) : -infinity<term>;
      }
      push_lazily(to, scores);
    } else {
      // A short sum of its own keeps the running one accurate.
      state part = identity();
#pragma unroll
      for (int n = 0; n < N; ++n) {
        if (!exists(n) || !keeps(b, i, column(n))) continue;
        const state one = with_count(own.lift(term_of_pair(b, i, column(n), distance(n)), column(n)), 1);
        part = n == 0 ? one : combine(part, one);
      }
      to = combine(to, part);
    }
  }

  template <class Real>
  HEDDLE_DEVICE void add_pair(state& to, index_t b, index_t i, index_t j, Real distance) const {
    add<1>(
        reducer_of(b), to, b, i, [](int /*n*/) { return true; }, [&](int /*n*/) { return j; },
        [&](int /*n*/) { return distance; });
  }

  /// One thread calls, with the state of a span of a row.
  HEDDLE_DEVICE void finish_span(index_t b, index_t i, index_t span, const state& all) const {
    if (spans > 1) {
      partials[(b * rows + i) * spans + first_span + span] = all;
    } else {
      finish_row(b, i, all);
    }
  }

  HEDDLE_DEVICE void finish_row(index_t b, index_t i, const state& all) const {
    if constexpr (counts) {
      problem.output.write_on_device(b, first_row + i, reducer_of(b).finish(all.inner, all.count));
    } else {
      problem.output.write_on_device(b, first_row + i, reducer_of(b).finish(all, columns));
    }
  }

 private:
  static HEDDLE_DEVICE state with_count(const inner_state& inner, [[maybe_unused]] index_t count) {
    if constexpr (counts) {
      return {inner, count};
    } else {
      return inner;
    }
  }
};

inline constexpr int row_threads = 128;

template <class Reduction>
static __global__ void __launch_bounds__(row_threads)
    combine_spans_kernel(index_t first_block, const __grid_constant__ Reduction reduction, lane_jobs jobs) {
  wait_for_previous_kernel();
  launch_dependents();
  const index_t row = jobs.own(first_block);
  auto all = reduction.identity();
#pragma unroll 4
  for (index_t span = jobs.lane(); span < (row < jobs.count ? reduction.spans : 0); span += jobs.lanes) {
    all = reduction.combine(all, reduction.partials[row * reduction.spans + span]);
  }
  all = warp::all_reduce(all, reduction, warp::lane_group{jobs.lanes});
  if (row < jobs.count && jobs.lane() == 0) reduction.finish_row(row / reduction.rows, row % reduction.rows, all);
}

template <class Problem>
static void combine_spans(gpu_context& call, index_t sets, const row_reduction<Problem>& reduction) {
  if (reduction.spans == 1) return;
  const lane_jobs jobs{sets * reduction.rows, lanes_for(reduction.spans / 4)};
  call.launch_jobs(combine_spans_kernel<row_reduction<Problem>>,
                   dependent(call, {jobs.blocks(row_threads), row_threads}), reduction, jobs);
}

/// Calls launch(reduction) for all the rows at once, in so many spans, once for each pass over the values.
template <class Pairs, class Problem, class Launch>
static void reduce_in_spans(gpu_context& call, const Pairs& pairs, const Problem& problem, index_t spans,
                            const Launch& launch) {
  using reduction = row_reduction<Problem>;
  const index_t sets = pairs.p.batch.size;
  const auto partials = call.scratch<typename reduction::state>(spans > 1 ? sets * pairs.p.first.rows * spans : 0);
  for (index_t column = 0; column < problem.output.y.columns; column += values_in_pass) {
    const reduction all{problem.pass(column), 0, pairs.p.first.rows, pairs.q.first.rows, spans, partials.get()};
    launch(all);
    combine_spans(call, sets, all);
  }
}

}  // namespace heddle::detail
