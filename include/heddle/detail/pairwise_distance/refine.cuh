#pragma once

#include <heddle/detail/pairwise_distance/screen.cuh>
#include <heddle/detail/pairwise_distance/select.cuh>

// The second half of screen and refine: the direct distances of the pairs that the screen has left. They alone decide
// the lists, which therefore do not depend on the phase that finishes a span.
//
// A group is ambiguous if both of its two least scores pass the threshold, so that any of its other members might too.
// A span is heavy if it has too many such groups for its own lanes to work out.

namespace heddle::detail {

enum class refine_phase : std::uint8_t {
  scores,  ///< each span, from the first pass
  parts,   ///< the same for the parts of the heavy spans
  rest,    ///< the spans that are still open: from their parts' lists, or from the second pass
};

/// The place of a selection_job whose columns are groups. A product's extents fit an int.
struct group_span {
  int b, i, span;
  int first, size;
};

/// A job as its lanes see it. Its place lies in shared memory, which spares registers across the calls that they make.
struct screened_job {
  const group_span& at;  ///< in an array with one for each lane
  int lane, lanes;
};

/// The few spans with so many pairs to work out that the whole GPU would wait for their lanes, as an outlier's.
template <class Real>
struct heavy_spans {
  static constexpr int min_parts = 8;
  static constexpr int max_parts = 256;

  struct slot {
    group_span whole;
    float threshold;
    bool is_full;  ///< whether marks would rule out little of it
  };

  slot* slots;
  warp::candidate<Real>* lists;  ///< one for each part
  unsigned capacity, parts_in_all;

  /// Whether a span with a slot is cut into parts. If more were heavy than got one, the second pass takes them all.
  [[nodiscard]] HEDDLE_DEVICE bool is_cut(const slot& span, const screen_state::counters& totals) const {
    return totals.needs_marks == 0 || (span.is_full && totals.heavy <= capacity);
  }

  [[nodiscard]] HEDDLE_DEVICE int parts_of_each(unsigned asked) const {
    return smaller<int>(parts_in_all / smaller(asked, capacity), max_parts);
  }
};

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
  summary_table<float> of_p;
  screen_state band;
  heavy_spans<real> heavy;
  index_t first_row;
  int count;
  /// With more ambiguous groups than the first, a span is heavy. With more than the second in all, a second pass is
  /// cheaper than working them out.
  int max_ambiguous_in_span;
  unsigned long long max_ambiguous;
  refine_phase phase = refine_phase::scores;

  [[nodiscard]] HEDDLE_DEVICE bool is_needed() const {
    return phase == refine_phase::scores || band.totals->heavy != 0 ||
           (phase == refine_phase::rest && band.totals->needs_marks != 0);
  }

  HEDDLE_DEVICE bool feed(list_type& list, const selection_job& given) const {
    __shared__ group_span places[selection_threads];
    const auto narrow = [](index_t value) { return static_cast<int>(value); };
    group_span own{narrow(given.b), narrow(given.i), narrow(given.span), narrow(given.columns.first),
                   narrow(given.columns.size())};
    bool exists = given.exists;
    const float ceiling = phase == refine_phase::parts ? move_to_part(own, exists) : infinity<float>;
    __syncwarp();
    places[thread_id()] = own;
    __syncwarp();
    const screened_job job{places[thread_id()], given.lane, given.lanes};
    if (phase == refine_phase::rest) return take_rest(list, job, exists ? left_of(job) : open_span{});
    const point_summary<float> row = of_p.get(job.at.b, first_row + job.at.i);
    const int size = std::isnan(row.limit) ? 0 : job.at.size;
    const auto find_threshold = [&] {
      list.finish();
      return std::fmin(bound.threshold(row, static_cast<float>(list.last().value)), ceiling);
    };
    const item last_taken = take_best(list, job, size);
    const int ambiguous = take_others(list, job, size, last_taken, find_threshold());
    open_span left;
    if (any_lane(ambiguous > 0)) {
      const float reached = find_threshold();
      if (phase == refine_phase::scores) left = put_off(job, ambiguous, reached);
      take_ambiguous(list, job, ambiguous > 0 && !is_open(left) ? size : 0, reached);
    }
    if (phase == refine_phase::scores && exists && job.lane == 0) left_of(job) = left;
    return exists && !is_open(left);
  }

 private:
  static HEDDLE_DEVICE bool is_open(const open_span& span) { return !std::isnan(span.threshold); }
  [[nodiscard]] HEDDLE_DEVICE open_span& left_of(const screened_job& job) const {
    return band.open[(job.at.b * band.rows + job.at.i) * band.spans + job.at.span];
  }
  [[nodiscard]] HEDDLE_DEVICE const std::uint64_t* groups_of(const screened_job& job) const {
    return band.groups + (job.at.b * band.rows + job.at.i) * band.groups_in_row + job.at.first;
  }
  [[nodiscard]] HEDDLE_DEVICE const least_scores* scores_of(const screened_job& job) const {
    return reinterpret_cast<const least_scores*>(groups_of(job));
  }
  [[nodiscard]] HEDDLE_DEVICE int point_of(const screened_job& job, int at, int member) const {
    return bound.order.point_of(job.at.first + at, member);
  }
  [[nodiscard]] HEDDLE_DEVICE bool counts(index_t b, index_t i, int j) const {
    return j < evaluate.pairs.q.first.rows && filter.keeps_on_device(b, first_row + i, j);
  }

  /// All 32 lanes call.
  [[nodiscard]] HEDDLE_DEVICE item refine(index_t b, index_t i, bool is_wanted, int j) const {
    return {bound.sign * evaluate(is_wanted, b, i, j), j};
  }

  /// Fills the list from the groups with the least scores, and returns the last score that it took.
  HEDDLE_DEVICE item take_best(list_type& list, const screened_job& job, int size) const {
    const least_scores* const scores = scores_of(job);
    offer_all(
        list, job, size, [&](int at) -> real { return scores[at].first; },
        [&](int at, real score) {
          const int j = point_of(job, at, least_scores{static_cast<float>(score), 0}.member());
          return counts(job.at.b, job.at.i, j) ? item{score, j} : item{};
        });
    list.finish();
    const item last = list.last();
    list.replace([&](const item& each) { return refine(job.at.b, job.at.i, !each.is_empty(), each.index); });
    return last;
  }

  /// Calls visit(at, scores) for each group, in the lanes of a warp together, but skips stretches where none passes.
  template <class Visit>
  HEDDLE_DEVICE void for_each_near(const screened_job& job, int size, float threshold, const Visit& visit) const {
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

  /// Takes the first of each other group that passes, and returns how many groups are ambiguous. A span that proves
  /// heavy will start again, and only counts.
  HEDDLE_DEVICE int take_others(list_type& list, const screened_job& job, int size, const item& last_taken,
                                float threshold) const {
    const unsigned own_lanes = all_lanes >> (warp_size - job.lanes) << (lane_id() - job.lane);
    int ambiguous = 0;
    for_each_near(job, size, threshold, [&](int at, const least_scores& group) {
      ambiguous += __popc(__ballot_sync(all_lanes, int{group.second <= threshold}) & own_lanes);
      const bool is_heavy = phase == refine_phase::scores && ambiguous > max_ambiguous_in_span;
      const int j = point_of(job, at, group.member());
      const bool is_wanted = !is_heavy && last_taken < item{group.first, j} && counts(job.at.b, job.at.i, j);
      if (any_lane(is_wanted)) list.offer(refine(job.at.b, job.at.i, is_wanted, j));
    });
    return ambiguous;
  }

  /// Spans take their ambiguous groups whole until that has cost as much as a second pass, and then all ask for one.
  [[nodiscard]] HEDDLE_DEVICE open_span put_off(const screened_job& job, int ambiguous, float threshold) const {
    open_span left;
    if (ambiguous > 0 && job.lane == 0) {
      volatile int& needs_marks = band.totals->needs_marks;
      const bool is_affordable = needs_marks == 0 && atomicAdd(&band.totals->ambiguous, ambiguous) < max_ambiguous;
      const bool is_heavy = ambiguous > max_ambiguous_in_span;
      // Marks would rule out little of a span whose groups are nearly all ambiguous. Others take them if there are any.
      const bool is_full = ambiguous >= job.at.size - job.at.size / 16;
      const unsigned slot = is_heavy && (is_affordable || is_full) ? atomicAdd(&band.totals->heavy, 1) : heavy.capacity;
      if (slot < heavy.capacity) {
        heavy.slots[slot] = {job.at, threshold, is_full};
        left = {threshold, static_cast<int>(slot)};
      } else if (is_heavy || !is_affordable) {
        needs_marks = 1;
        left.threshold = threshold;
      }
    }
    return warp::permute(left, lane_id() - job.lane);
  }

  /// Turns the job whose span is the number of a part into that part, and returns the whole span's threshold.
  HEDDLE_DEVICE float move_to_part(group_span& own, bool& exists) const {
    const unsigned asked = band.totals->heavy;
    const int parts = heavy.parts_of_each(asked);
    const auto slot = static_cast<unsigned>(own.span / parts);
    exists = exists && slot < smaller(asked, heavy.capacity);
    const typename heavy_spans<real>::slot span = heavy.slots[exists ? slot : 0];
    const group_span& whole = span.whole;
    exists = exists && heavy.is_cut(span, *band.totals);
    const int each = ceil_div(whole.size, parts);
    const int skipped = own.span % parts * each;
    own = {whole.b, whole.i, whole.span, whole.first + skipped, exists ? count_before(whole.size, skipped, each) : 0};
    return span.threshold;
  }

  HEDDLE_DEVICE bool take_rest(list_type& list, const screened_job& job, const open_span& left) const {
    const bool has_parts = left.slot != open_span::no_slot && heavy.is_cut(heavy.slots[left.slot], *band.totals);
    const bool has_marks = is_open(left) && !has_parts;
    if (any_lane(has_parts)) {
      const int size = has_parts ? heavy.parts_of_each(band.totals->heavy) * count : 0;
#pragma unroll 1
      for (int at = job.lane; any_lane(at < size); at += job.lanes) {
        list.offer(at < size ? heavy.lists[index_t{left.slot} * size + at] : item{});
      }
    }
    take_marked(list, job, has_marks ? job.at.size : 0);
    return is_open(left);
  }

  /// Takes the rest of each ambiguous group. The whole warp works out one group's pairs, whoever's it is.
  HEDDLE_DEVICE void take_ambiguous(list_type& list, const screened_job& job, int size, float threshold) const {
    for_each_near(job, size, threshold, [&](int at, const least_scores& group) {
#pragma unroll 1
      for (unsigned left = __ballot_sync(all_lanes, int{group.second <= threshold}); left != 0; left &= left - 1) {
        const int owner = __ffs(static_cast<int>(left)) - 1;
        const group_span& theirs = (&job.at)[owner - lane_id()];
        const unsigned which = theirs.first + warp::permute(at, owner);
        const int taken = warp::permute(group.member(), owner);
#pragma unroll 1
        for (int member = lane_id(); member - lane_id() < bound.order.size; member += warp_size) {
          const int j = bound.order.point_of(which, member);
          const bool is_wanted = member < bound.order.size && member != taken && counts(theirs.b, theirs.i, j);
          hand_over(list, job, owner, refine(theirs.b, theirs.i, is_wanted, j));
        }
      }
    });
  }

  /// Offers what each lane of the warp has found to the list that `owner` shares.
  static HEDDLE_DEVICE void hand_over(list_type& list, const screened_job& job, int owner, const item& found) {
    const bool is_own = lane_id() - job.lane == (owner & -job.lanes);
    const unsigned near = __ballot_sync(all_lanes, int{found < warp::permute(list.last(), owner)});
#pragma unroll 1
    for (int first = 0; first < warp_size; first += job.lanes) {
      if ((near >> first & all_lanes >> (warp_size - job.lanes)) == 0) continue;
      const item next = warp::permute(found, first + job.lane);
      list.offer(is_own ? next : item{});
    }
  }

  /// Each lane goes through its own groups at its own pace, so that all have a pair to work out for as long as can be.
  /// Rows of zeros are common as padding, and often near every point, so a lane works out only its first, and goes
  /// past the others unless they can enter the list.
  HEDDLE_DEVICE void take_marked(list_type& list, const screened_job& job, int size) const {
    const std::uint64_t* const groups = groups_of(job);
    const std::uint64_t* const origins = band.origins + job.at.b * band.groups_in_row + job.at.first;
    std::uint64_t left = 0;
    std::uint64_t at_origin = 0;
    real to_origin = not_a_number<real>;
    const auto first_of = [&](int at, std::uint64_t bits) {
      return point_of(job, at, __ffsll(static_cast<long long>(bits)) - 1);
    };
#pragma unroll 1
    for (int at = job.lane - job.lanes;; left &= left - 1) {
      while (left == 0 && at + job.lanes < size) {
        left = groups[at += job.lanes];
        at_origin = origins[at];
        // A group's members come in the order of their indices.
        const bool is_late = !std::isnan(to_origin) && !(item{to_origin, first_of(at, at_origin)} < list.last());
        if (is_late) left &= ~at_origin;
      }
      if (!any_lane(left != 0)) return;
      const int j = first_of(at, left);
      const bool is_wanted = left != 0 && counts(job.at.b, job.at.i, j);
      const bool is_origin = is_wanted && (left & -left & at_origin) != 0;
      const bool is_known = is_origin && !std::isnan(to_origin);
      item next{is_known ? to_origin : not_a_number<real>, j};
      if (any_lane(is_wanted && !is_known)) {
        const item found = refine(job.at.b, job.at.i, is_wanted && !is_known, j);
        if (!is_known) next = found;
        if (is_origin) to_origin = next.value;
      }
      list.offer(next);
    }
  }
};

}  // namespace heddle::detail
