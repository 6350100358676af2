#pragma once

#include <heddle/detail/common/checked_csr.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/pairwise_distance/filter.cuh>

// From a call's options to its filter.

namespace heddle::detail {

/// Step on each set, which it checks, and on each row of p, whose columns it finds.
template <class Offset>
struct find_ranges {
  strided<const Offset> p_offsets, q_offsets;
  index_t n, m;
  fault_sink faults;
  column_range* ranges;

  [[nodiscard]] HEDDLE_HOST_DEVICE bool is_valid(index_t set) const {
    const auto fits = [&](const strided<const Offset>& offsets, index_t count) {
      return 0 <= offsets[set] && offsets[set] <= offsets[set + 1] && offsets[set + 1] <= count;
    };
    return fits(p_offsets, n) && fits(q_offsets, m);
  }

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const index_t sets = p_offsets.size - 1;
    if (at < sets && !is_valid(at)) faults.report(fault::segment, at);
    if (at >= n) return;
    index_t set = 0;  // the last that starts at or before this row
    for (index_t end = sets; end - set > 1;) {
      const index_t middle = (set + end) / 2;
      (p_offsets[middle] <= at ? set : end) = middle;
    }
    const bool is_in_set = sets > 0 && is_valid(set) && p_offsets[set] <= at && at < p_offsets[set + 1];
    ranges[at] = is_in_set ? column_range{q_offsets[set], q_offsets[set + 1]} : column_range{};
  }
};

/// The views of the option `segments`, checked; or none.
struct segment_arguments {
  argument p_offsets, q_offsets;

  template <class Points>
  segment_arguments(call& /*call*/, const Points& /*p*/, absent /*option*/) {}

  template <class Points, class P, class Q>
  segment_arguments(call& call, const Points& /*p*/, const segments<P, Q>& option)
      : p_offsets("p_offsets", option.p_offsets), q_offsets("q_offsets", option.q_offsets) {
    static_assert(
        rank_of<Points> == 2 && is_index_vector<P> && is_index_vector<Q> && std::is_same_v<value_t<P>, value_t<Q>>,
        "heddle::segments: p and q must have rank 2, and the offsets rank 1 and one type of signed 32- or 64-bit "
        "integers");
    call.require(p_offsets.extents[0] > 0, p_offsets, " must have one entry more than there are sets");
    call.require_shape(q_offsets, p_offsets.extents, p_offsets);
  }

  [[nodiscard]] index_t count() const { return p_offsets.extents[0] - 1; }
};

/// The columns of each row, in scratch of either executor's context; null without `segments`.
template <class... Options, class Context>
static auto find_segments([[maybe_unused]] Context& call, [[maybe_unused]] reporter name,
                          [[maybe_unused]] const segment_arguments& sets, [[maybe_unused]] const argument& p,
                          [[maybe_unused]] const argument& q) {
  using option = option_t<any_segments, Options...>;
  if constexpr (is_absent<option>) {
    return std::unique_ptr<column_range[]>();
  } else {
    using offset = const value_t<decltype(option::p_offsets)>;
    auto ranges = call.template scratch<column_range>(p.extents[0]);
    for_each_index(call, larger(p.extents[0], sets.count()),
                   find_ranges<offset>{as_strided<offset>(sets.p_offsets), as_strided<offset>(sets.q_offsets),
                                       p.extents[0], q.extents[0], call.faults(name), ranges.get()});
    return ranges;
  }
}

template <class Points, class... Options>
auto find_filter(const segment_arguments& sets, const column_range* ranges, const Options&... options) {
  return pair_filter<function_t<where, Options...>, (rank_of<Points> > 2), has_option<exclude_self_t, Options...>,
                     has_option<any_segments, Options...>>{find_function<where>(options...), ranges,
                                                           larger<index_t>(sets.count(), 1)};
}

}  // namespace heddle::detail
