#pragma once

#include <heddle/detail/pairwise_distance/screen.cuh>
#include <heddle/detail/pairwise_distance/select.cuh>

// The second half of screen and refine: the direct distances of the pairs that the screen has left. They alone decide
// the lists, which therefore do not depend on whether a second pass was made.

namespace heddle::detail {

/// A job's columns are groups.
template <class Pairs, class Filter>
struct screened_source {
  using index = int;
  using real = typename Pairs::real;
  using list_type = warp::top_k<real>;
  using item = typename list_type::item;

  pair_evaluator<Pairs> evaluate;  ///< of the band
  Filter filter;
  screen_bound<typename Pairs::metric_type> bound;
  summary_table<float> of_p;
  screen_state band;
  index_t first_row;
  /// A group is crowded if its second score passes too. Beyond so many, in a span or in all, a second pass is cheaper.
  int max_crowded_in_span;
  unsigned long long max_crowded;
  bool has_marks = false;

  [[nodiscard]] HEDDLE_DEVICE bool is_needed() const { return !has_marks || band.totals->needs_marks != 0; }

  HEDDLE_DEVICE bool feed(list_type& list, const selection_job& job) const {
    float& threshold = band.thresholds[(job.b * band.rows + job.i) * band.spans + job.span];
    if (has_marks) {
      const bool is_open = job.exists && !std::isnan(threshold);
      if (any_lane(is_open)) take_marked(list, job, is_open);
      return is_open;
    }
    const point_summary<float> row = of_p.get(job.b, first_row + job.i);
    const int size = std::isnan(row.limit) ? 0 : static_cast<int>(job.columns.size());
    const auto find_threshold = [&] {
      list.finish();
      return bound.threshold(row, static_cast<float>(list.last().value));
    };
    const item last_taken = take_best(list, job, size);
    const int crowded = take_others(list, job, size, last_taken, find_threshold());
    bool is_done = true;
    float reached = not_a_number<float>;
    if (any_lane(crowded > 0)) {
      reached = find_threshold();
      is_done = may_take_whole(job, crowded);
      take_crowded(list, job, is_done && crowded > 0 ? size : 0, reached);
    }
    if (job.exists && job.lane == 0) threshold = is_done ? not_a_number<float> : reached;
    return is_done;
  }

 private:
  [[nodiscard]] HEDDLE_DEVICE const std::uint64_t* groups_of(const selection_job& job) const {
    return band.groups + (job.b * band.rows + job.i) * band.groups_in_row + job.columns.first;
  }
  [[nodiscard]] HEDDLE_DEVICE const least_scores* scores_of(const selection_job& job) const {
    return reinterpret_cast<const least_scores*>(groups_of(job));
  }
  [[nodiscard]] HEDDLE_DEVICE int point_of(const selection_job& job, int at, int member) const {
    return bound.order.point_of(static_cast<unsigned>(job.columns.first) + at, member);
  }
  [[nodiscard]] HEDDLE_DEVICE bool counts(const selection_job& job, int j) const {
    return j < evaluate.pairs.q.first.rows && filter.keeps_on_device(job.b, first_row + job.i, j);
  }

  /// All 32 lanes call.
  [[nodiscard]] HEDDLE_DEVICE item refine(const selection_job& job, bool is_wanted, int j) const {
    return {bound.sign * evaluate(is_wanted, job.b, job.i, j), j};
  }

  /// Fills the list from the groups with the least scores, and returns the last score that it took.
  HEDDLE_DEVICE item take_best(list_type& list, const selection_job& job, int size) const {
    const least_scores* const scores = scores_of(job);
    offer_all(
        list, job, size, [&](int at) -> real { return scores[at].first; },
        [&](int at, real score) {
          const int j = point_of(job, at, least_scores{static_cast<float>(score), 0}.member());
          return counts(job, j) ? item{score, j} : item{};
        });
    list.finish();
    const item last = list.last();
    list.replace([&](const item& each) { return refine(job, !each.is_empty(), each.index); });
    return last;
  }

  /// Calls visit(at, scores) for each group, in the lanes of a warp together, but skips stretches where none passes.
  template <class Visit>
  HEDDLE_DEVICE void for_each_near(const selection_job& job, int size, float threshold, const Visit& visit) const {
    constexpr int at_once = 4;
    const least_scores* const scores = scores_of(job);
    const auto load = [&](int at) {
      return at < size ? scores[at] : least_scores{not_a_number<float>, not_a_number<float>};
    };
#pragma unroll 1
    for (int first = job.lane; any_lane(first < size); first += at_once * job.lanes) {
      unsigned near = 0;
#pragma unroll
      for (int n = 0; n < at_once; ++n) near |= load(first + n * job.lanes).first <= threshold ? 1U << n : 0;
#pragma unroll 1
      for (; any_lane(near != 0); near &= near - 1) {
        const int at = near != 0 ? first + (__ffs(static_cast<int>(near)) - 1) * job.lanes : size;
        visit(at, load(at));
      }
    }
  }

  /// Takes the first of each other group that passes, and returns how many groups are crowded.
  HEDDLE_DEVICE int take_others(list_type& list, const selection_job& job, int size, const item& last_taken,
                                float threshold) const {
    int crowded = 0;
    for_each_near(job, size, threshold, [&](int at, const least_scores& group) {
      const int j = point_of(job, at, group.member());
      const bool is_wanted = last_taken < item{group.first, j} && counts(job, j);
      if (any_lane(is_wanted)) list.offer(refine(job, is_wanted, j));
      crowded += group.second <= threshold ? 1 : 0;
    });
    return warp::all_sum(crowded, warp::lane_group{job.lanes});
  }

  /// Spans take their crowded groups whole until that has cost as much as a second pass, and then all ask for one.
  HEDDLE_DEVICE bool may_take_whole(const selection_job& job, int crowded) const {
    bool may = true;
    if (crowded > 0 && job.lane == 0) {
      volatile int& needs_marks = band.totals->needs_marks;
      may =
          crowded <= max_crowded_in_span && needs_marks == 0 && atomicAdd(&band.totals->crowded, crowded) < max_crowded;
      if (!may) needs_marks = 1;
    }
    return warp::permute(may, lane_id() - job.lane);
  }

  /// Takes the rest of each crowded group.
  HEDDLE_DEVICE void take_crowded(list_type& list, const selection_job& job, int size, float threshold) const {
    const unsigned own_lanes = all_lanes >> (warp_size - job.lanes) << (lane_id() - job.lane);
    for_each_near(job, size, threshold, [&](int at, const least_scores& group) {
      unsigned left = __ballot_sync(all_lanes, int{group.second <= threshold}) & own_lanes;
#pragma unroll 1
      for (; any_lane(left != 0); left &= left - 1) {
        const int source = __ffs(static_cast<int>(left)) - 1;
        const int which = warp::permute(at, source);
        const int taken = warp::permute(group.member(), source);
#pragma unroll 1
        for (int member = job.lane; member < group_size; member += job.lanes) {
          const int j = point_of(job, which, member);
          list.offer(refine(job, left != 0 && member != taken && counts(job, j), j));
        }
      }
    });
  }

  /// Each lane goes through its own groups at its own pace, so that all have a pair to offer for as long as can be.
  HEDDLE_DEVICE void take_marked(list_type& list, const selection_job& job, bool is_open) const {
    const std::uint64_t* const groups = groups_of(job);
    const int size = is_open ? static_cast<int>(job.columns.size()) : 0;
    std::uint64_t left = 0;
#pragma unroll 1
    for (int at = job.lane - job.lanes;; left &= left - 1) {
      while (left == 0 && at + job.lanes < size) left = groups[at += job.lanes];
      if (!any_lane(left != 0)) return;
      const int j = point_of(job, at, __ffsll(static_cast<long long>(left)) - 1);
      list.offer(refine(job, left != 0 && counts(job, j), j));
    }
  }
};

/// Returns false if its scratch is refused.
template <class Pairs, class Filter, class Lists>
static bool try_screen_and_refine(gpu_context& call, const Pairs& pairs, const pair_costs& costs, const Filter& filter,
                                  const Lists& lists) {
  const index_t groups = ceil_div<index_t>(costs.m, tile_summaries<float>::size) * groups_in_tile;
  const index_t rows = costs.band_rows(groups * index_t{sizeof(least_scores)}, pair_loop<float>::rows);
  const index_t wanted = index_t{24} * costs.multiprocessors / (costs.sets * rows) + 1;
  const auto plan_for = [&](index_t height) {
    return strip_plan(costs.sets, height, groups, 1, groups_in_tile, wanted * costs.sets * height,
                      larger<index_t>(16 * lists.count(), 256));
  };
  const strip_plan whole = plan_for(rows);

  spare_memory memory(call, costs.may_grow_graphs());
  const pair_operands<float> operands(memory, costs, groups * group_size, 1, /*splits=*/false);
  auto* const centres = take_centres<Pairs>(memory, operands);
  screen_state state{memory.take<std::uint64_t>(costs.sets * rows * groups),
                     memory.take<float>(costs.sets * rows * whole.spans),
                     memory.take<screen_state::counters>(1),
                     rows,
                     groups,
                     whole.spans,
                     divisor(whole.span_columns)};
  auto* const partials = memory.take<typename Lists::partial>(lists.partials_for(rows, whole.spans));
  if (!memory.is_whole()) return false;

  const screen_bound<typename Pairs::metric_type> bound{
      {static_cast<unsigned>(groups)},
      static_cast<float>(lists.sign),
      static_cast<float>(expansion<float>::rounded_error(operands.depth)),
      pairs.metric};
  write_operands(call, pairs.p, pairs.q, operands, centres, /*has_exact_centres=*/false, bound);
  for (index_t first = 0; first < costs.n; first += rows) {
    state.rows = smaller(rows, costs.n - first);
    const auto product = operands.plan(call.device(), first, rows, product_options<float>);
    const strip_plan plan = plan_for(state.rows);
    Lists output = lists.band(first, state.rows, plan, partials);
    output.span_columns = 0;

    const pair_evaluator<Pairs> evaluate(pairs.band(first, rows));
    const double pass = costs.screen_pass() * static_cast<double>(state.rows) / static_cast<double>(costs.n);
    const double group_in_series = static_cast<double>(group_size) / evaluate.groups();
    screened_source<Pairs, Filter> source{evaluate,
                                          filter,
                                          bound,
                                          operands.sides[0].summaries,
                                          state,
                                          first,
                                          static_cast<int>(smaller(pass / group_in_series, 1e6)) + 1,
                                          static_cast<unsigned long long>(pass / costs.single_pairs(group_size))};
    const index_t lanes = larger<index_t>(larger<index_t>(whole.span_columns / 8, evaluate.groups()),
                                          index_t{costs.multiprocessors} * 1024 / plan.jobs);
    multiply_pairs(call, operands, product, first, screen_epilogue{state, /*marks=*/false});
    select_neighbors(call, source, output, plan, lanes);
    source.has_marks = true;
    multiply_pairs(call, operands, product, first, screen_epilogue{state, /*marks=*/true});
    select_neighbors(call, source, output, plan, lanes, /*max_blocks=*/index_t{24} * costs.multiprocessors);
    merge_spans(call, output);
  }
  return true;
}

}  // namespace heddle::detail
