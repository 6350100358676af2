#pragma once

#include <heddle/detail/pairwise_distance/screen.cuh>
#include <heddle/detail/pairwise_distance/select.cuh>

// The second half of screen and refine: the direct distances of the pairs that the screen has left. They alone decide
// the lists, which therefore do not depend on the phase that finishes a span.

namespace heddle::detail {

enum class refine_phase : std::uint8_t {
  scores,  ///< each span, from the first pass
  parts,   ///< the same for the parts of the heavy spans
  rest,    ///< the spans that are still open: from their parts' lists, or from the second pass
};

/// The few spans with so many pairs to work out that the whole GPU would wait for their lanes, as an outlier's.
template <class Real>
struct heavy_spans {
  static constexpr int min_parts = 8;
  static constexpr int max_parts = 256;

  struct slot {
    strip_plan::place place;
    float threshold;
  };

  slot* slots;
  warp::candidate<Real>* lists;  ///< one for each part
  unsigned capacity, parts_in_all;

  [[nodiscard]] HEDDLE_DEVICE int parts_of_each(unsigned asked) const {
    return smaller<int>(parts_in_all / smaller(asked, capacity), max_parts);
  }
};

/// A job's columns are groups.
template <class Pairs, class Filter>
struct screened_source {
  using index = int;
  using real = typename Pairs::real;
  using list_type = warp::top_k<real>;
  using item = typename list_type::item;
  static constexpr int blocks = 4;

  pair_evaluator<Pairs> evaluate;  ///< of the band
  Filter filter;
  screen_bound<typename Pairs::metric_type> bound;
  summary_table<float> of_p, of_q;
  screen_state band;
  heavy_spans<real> heavy;
  index_t first_row;
  int count;
  /// A group is crowded if its second score passes too. Beyond so many a span is heavy, and beyond so many in all a
  /// second pass is cheaper.
  int max_crowded_in_span;
  unsigned long long max_crowded;
  refine_phase phase = refine_phase::scores;

  [[nodiscard]] HEDDLE_DEVICE bool is_needed() const {
    return phase == refine_phase::scores || band.totals->heavy != 0 ||
           (phase == refine_phase::rest && band.totals->needs_marks != 0);
  }

  HEDDLE_DEVICE bool feed(list_type& list, selection_job job) const {
    if (phase == refine_phase::rest) return take_rest(list, job);
    const float ceiling = phase == refine_phase::parts ? move_to_part(job) : infinity<float>;
    const point_summary<float> row = of_p.get(job.b, first_row + job.i);
    const int size = std::isnan(row.limit) ? 0 : static_cast<int>(job.columns.size());
    const auto find_threshold = [&] {
      list.finish();
      return std::fmin(bound.threshold(row, static_cast<float>(list.last().value)), ceiling);
    };
    const item last_taken = take_best(list, job, size);
    const int crowded = take_others(list, job, size, last_taken, find_threshold());
    open_span left;
    if (any_lane(crowded > 0)) {
      const float reached = find_threshold();
      if (phase == refine_phase::scores) left = put_off(job, crowded, reached);
      take_crowded(list, job, crowded > 0 && !is_open(left) ? size : 0, reached);
    }
    if (phase == refine_phase::scores && job.exists && job.lane == 0) left_of(job) = left;
    return job.exists && !is_open(left);
  }

 private:
  static HEDDLE_DEVICE bool is_open(const open_span& span) {
    return !std::isnan(span.threshold) || span.slot != open_span::no_slot;
  }
  [[nodiscard]] HEDDLE_DEVICE open_span& left_of(const selection_job& job) const {
    return band.open[(job.b * band.rows + job.i) * band.spans + job.span];
  }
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
  [[nodiscard]] HEDDLE_DEVICE open_span put_off(const selection_job& job, int crowded, float threshold) const {
    open_span left;
    if (crowded > 0 && job.lane == 0) {
      volatile int& needs_marks = band.totals->needs_marks;
      const bool is_affordable = needs_marks == 0 && atomicAdd(&band.totals->crowded, crowded) < max_crowded;
      const bool is_heavy = crowded > max_crowded_in_span;
      // Marks would rule out little of a span whose groups are nearly all crowded.
      const bool wants_slot = is_heavy && (is_affordable || crowded >= job.columns.size() * 15 / 16);
      const unsigned slot = wants_slot ? atomicAdd(&band.totals->heavy, 1) : heavy.capacity;
      if (slot < heavy.capacity) {
        heavy.slots[slot] = {job, threshold};
        left.slot = static_cast<int>(slot);
      } else if (is_heavy || !is_affordable) {
        needs_marks = 1;
        left.threshold = threshold;
      }
    }
    return warp::permute(left, lane_id() - job.lane);
  }

  /// Turns the job whose span is the number of a part into that part, and returns the whole span's threshold.
  HEDDLE_DEVICE float move_to_part(selection_job& job) const {
    const unsigned asked = band.totals->heavy;
    const int parts = heavy.parts_of_each(asked);
    const unsigned slot = static_cast<unsigned>(job.span) / parts;
    const int part = static_cast<int>(job.span) % parts;
    job.exists = job.exists && slot < smaller(asked, heavy.capacity);
    const auto [place, threshold] = heavy.slots[job.exists ? slot : 0];
    const index_t size = job.exists ? ceil_div(static_cast<int>(place.columns.size()), parts) : 0;
    const index_t first = place.columns.first + part * size;
    job.b = place.b;
    job.i = place.i;
    job.columns = {first, smaller(first + size, place.columns.end)};
    return threshold;
  }

  HEDDLE_DEVICE bool take_rest(list_type& list, const selection_job& job) const {
    const open_span left = job.exists ? left_of(job) : open_span{};
    if (any_lane(left.slot != open_span::no_slot)) {
      const int size = left.slot != open_span::no_slot ? heavy.parts_of_each(band.totals->heavy) * count : 0;
#pragma unroll 1
      for (int at = job.lane; any_lane(at < size); at += job.lanes) {
        list.offer(at < size ? heavy.lists[index_t{left.slot} * size + at] : item{});
      }
    }
    take_marked(list, job, std::isnan(left.threshold) ? 0 : static_cast<int>(job.columns.size()));
    return is_open(left);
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
        for (int first = 0; first < bound.order.size; first += job.lanes) {
          const int member = first + job.lane;
          const int j = point_of(job, which, member);
          list.offer(refine(job, left != 0 && member < bound.order.size && member != taken && counts(job, j), j));
        }
      }
    });
  }

  /// Each lane goes through its own groups at its own pace, so that all have a pair to offer for as long as can be.
  /// Rows of zeros are common as padding, and often near every point, so a lane works out only its first.
  HEDDLE_DEVICE void take_marked(list_type& list, const selection_job& job, int size) const {
    const std::uint64_t* const groups = groups_of(job);
    std::uint64_t left = 0;
    real to_origin = not_a_number<real>;
#pragma unroll 1
    for (int at = job.lane - job.lanes;; left &= left - 1) {
      while (left == 0 && at + job.lanes < size) left = groups[at += job.lanes];
      if (!any_lane(left != 0)) return;
      const int member = __ffsll(static_cast<long long>(left)) - 1;
      const int j = point_of(job, at, member);
      const bool is_wanted = left != 0 && counts(job, j);
      const unsigned column = bound.order.column_of(static_cast<unsigned>(job.columns.first) + at, member);
      const bool is_origin = is_wanted && of_q.get(job.b, column).limit != 0;
      const bool is_known = is_origin && !std::isnan(to_origin);
      item next{is_known ? to_origin : not_a_number<real>, j};
      if (any_lane(is_wanted && !is_known)) {
        const item found = refine(job, is_wanted && !is_known, j);
        if (!is_known) next = found;
        if (is_origin) to_origin = next.value;
      }
      list.offer(next);
    }
  }
};

}  // namespace heddle::detail
