#pragma once

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/sparse/launch.cuh>
#include <heddle/functors/edge_scale.cuh>

namespace heddle {

/// The softmax of the scores of each CSR row's edges. `scores` and y are [edges] or [edges, heads], and may be the same
/// view. A row whose scores are all -inf gives zeros; one with NaN or +inf gives NaN. Edges that no row uses are left
/// as they are. A row whose offsets decrease or lie outside the edges is bad data and counts as empty.
///
/// Option: `std::nothrow`. It works with no scratch. Above 16384 edges it asks for two accumulators for each row and
/// head, plus what spmm takes, and is slower on very long rows if those are refused.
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
    const auto from = as_edge_matrix<const value_t<Scores>>(in);
    run_edge_rows<static_heads<Scores>>(
        call, checked,
        edge_rows_problem<softmax_rule, value_t<Scores>, value_t<Y>>{from, from, as_edge_matrix<value_t<Y>>(out)});
  }
  return conclude<Options...>(call.outcome());
}

/// The gradient of edge_softmax's scores, from its result y and the gradient of that. dscores may be the same view as
/// dy. Unused edges, bad data, options and scratch are as for edge_softmax.
template <class Executor, class Offsets, class Y, class Dy, class Dscores, class... Options>
static detail::result_t<Options...> edge_softmax_backward(const Executor& on, const Offsets& offsets, const Y& y,
                                                          const Dy& dy, const Dscores& dscores,
                                                          const Options&... options) {
  using namespace detail;
  using T = value_t<Y>;
  allow_options<>(options...);
  check_edge_score_types<Offsets, Y, Dscores>();
  static_assert(!is_absent<Dy> && is_absent_or_like<Dy, Y>,
                "heddle::edge_softmax_backward: dy must be a view of y's rank and type");

  context_t<Executor> call(on, "edge_softmax_backward");
  const argument rows("offsets", offsets);
  const argument in("y", y);
  const argument given("dy", dy);
  const argument out("dscores", dscores);
  count_rows(call, rows);
  call.require_shape(given, in.extents, in);
  call.require_shape(out, in.extents, in);

  if (call.admit({given, in, rows}, {out}, /*in_place=*/true) && out.has_elements()) {
    const checked_rows<value_t<Offsets>> checked{as_strided<const value_t<Offsets>>(rows), in.extents[0],
                                                 call.faults(reporter::edge_softmax_backward)};
    run_edge_rows<static_heads<Y>>(
        call, checked,
        edge_rows_problem<softmax_gradient_rule, T, value_t<Dscores>>{
            as_edge_matrix<const T>(in), as_edge_matrix<const T>(given), as_edge_matrix<value_t<Dscores>>(out)});
  }
  return conclude<Options...>(call.outcome());
}

/// The logsumexp of the scores of each CSR row's edges: [edges] or [edges, heads] gives [rows] or [rows, heads].
/// Special values are as for logsumexp, so an empty row gives -inf. Bad data and options are as for
/// edge_softmax, and scratch as for spmm.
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
    using reducer = logsumexp_reducer<std::conditional_t<std::is_same_v<Executor, gpu>, accumulator_t<T>, double>>;
    multiply_heads<2, static_heads<Scores>>(
        call, segment_graph<Offset>(rows, in.extents[0], call.faults(reporter::edge_logsumexp)), head_set<const T>(in),
        head_set<value_t<Y>>(out), spmm_parts{unit_scale{}, absent{}, reducer{}});
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
