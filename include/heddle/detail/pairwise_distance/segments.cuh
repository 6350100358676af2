#pragma once

#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/pairwise_distance/filter.cuh>

// From a call's options to its filter.

namespace heddle::detail {

/// Step on each set, which it checks, and on each row of p, whose columns it finds.
struct find_ranges {
  set_offsets of_p, of_q;
  fault_sink faults;
  column_range* ranges;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    if (at < of_p.sets && !(of_p.is_valid(at) && of_q.is_valid(at))) faults.report(fault::segment, at);
    if (at >= of_p.rows) return;
    const index_t set = of_p.set_of(at);
    ranges[at] = set >= 0 && of_q.is_valid(set) ? column_range{of_q[set], of_q[set + 1]} : column_range{};
  }
};

/// The columns of each row, in scratch of either executor's context; null without `segments`.
template <class... Options, class Context>
static auto find_segments([[maybe_unused]] Context& call, [[maybe_unused]] reporter name,
                          [[maybe_unused]] const segment_arguments& sets, [[maybe_unused]] const argument& p,
                          [[maybe_unused]] const argument& q) {
  if constexpr (!has_option<any_segments, Options...>) {
    return std::unique_ptr<column_range[]>();
  } else {
    auto ranges = call.template scratch<column_range>(p.extents[0]);
    for_each_index(call, larger(p.extents[0], sets.count()),
                   find_ranges{{sets.p_offsets, sets.count(), p.extents[0]},
                               {sets.q_offsets, sets.count(), q.extents[0]},
                               call.faults(name),
                               ranges.get()});
    return ranges;
  }
}

template <class Points, class... Options>
auto find_filter(const segment_arguments& sets, const column_range* ranges, const Options&... options) {
  static_assert(rank_of<Points> == 2 || !has_option<any_segments, Options...>,
                "heddle::segments: p and q must have rank 2");
  return pair_filter<function_t<where, Options...>, (rank_of<Points> > 2), has_option<exclude_self_t, Options...>,
                     has_option<any_segments, Options...>>{find_function<where>(options...), ranges,
                                                           larger<index_t>(sets.count(), 1)};
}

}  // namespace heddle::detail
