#pragma once

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/sparse/arguments.cuh>
#include <heddle/detail/sparse/launch.cuh>
#include <heddle/functors/edge_scale.cuh>

namespace heddle {

/// The softmax of the scores of each CSR row's edges. `scores` and y are [edges] or [edges, heads], and may be the same
/// view. A row whose scores are all -inf gives zeros; one with NaN or +inf gives NaN. Edges that no row uses are left
/// as they are. A row whose offsets decrease or lie outside the edges is bad data and counts as empty.
///
/// Option: `std::nothrow`. Up to 16384 edges it takes no scratch; above, at most four accumulators for each head and 16
/// bytes for every 512 rows and edges, plus 2 KB.
template <class Executor, class Offsets, class Scores, class Y, class... Options>
static detail::result_t<Options...> edge_softmax(const Executor& on, const Offsets& offsets, const Scores& scores,
                                                 const Y& y, const Options&... options) {
  using namespace detail;
  allow_options<>(options...);
  check_edge_score_types<Offsets, Scores, Y>();

  context_t<Executor> call(on, "edge_softmax");
  const argument rows("offsets", offsets);
  const argument in("scores", scores);
  const argument out("y", y);
  count_rows(call, rows);
  call.require_shape(out, in.extents, in);

  if (call.admit({in, rows}, {out}, /*in_place=*/true) && out.has_elements()) {
    const checked_rows<value_t<Offsets>> checked{as_strided<const value_t<Offsets>>(rows), in.extents[0],
                                                 call.faults(reporter::edge_softmax)};
    run_edge_softmax<static_heads<Scores>>(call, checked, as_edge_matrix<const value_t<Scores>>(in),
                                           as_edge_matrix<value_t<Y>>(out));
  }
  return conclude<Options...>(call.outcome());
}

/// The logsumexp of the scores of each CSR row's edges: [edges] or [edges, heads] gives [rows] or [rows, heads].
/// Special values are as for logsumexp, so an empty row gives -inf. Bad data, options and scratch are as for
/// edge_softmax, with 256 for 512.
template <class Executor, class Offsets, class Scores, class Y, class... Options>
static detail::result_t<Options...> edge_logsumexp(const Executor& on, const Offsets& offsets, const Scores& scores,
                                                   const Y& y, const Options&... options) {
  using namespace detail;
  using T = value_t<Scores>;
  using Offset = value_t<Offsets>;
  allow_options<>(options...);
  check_edge_score_types<Offsets, Scores, Y>();

  context_t<Executor> call(on, "edge_logsumexp");
  const argument rows("offsets", offsets);
  const argument in("scores", scores);
  const argument out("y", y);
  call.require_shape(out, in.extents.with(0, count_rows(call, rows)), rows, " and ", in);

  if (call.admit({in, rows}, {out}) && out.has_elements()) {
    // It is an spmm in which each edge's column is the edge itself.
    using reducer = logsumexp_reducer<std::conditional_t<std::is_same_v<Executor, gpu>, accumulator_t<T>, double>>;
    const spmm_problem<T, value_t<Y>, Offset, own_edge<Offset>, unit_scale, absent, reducer, absent, absent, 2> problem{
        {as_strided<const Offset>(rows), in.extents[0], call.faults(reporter::edge_logsumexp)},
        {},
        as_edge_matrix<const T>(in),
        as_edge_matrix<value_t<Y>>(out),
        {},
        {},
        {},
        {},
        {},
        {}};
    run_spmm<static_heads<Scores>>(call, problem, absent{});
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
