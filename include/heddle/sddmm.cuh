#pragma once

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/sparse/launch.cuh>
#include <heddle/functors/graph.cuh>
#include <heddle/functors/sparse_problems.cuh>

namespace heddle {

/// A score for each edge of a sparse pattern: `scores[edge] = dot(p[row], q[column])`.
///
/// p is [rows, features], q is [columns, features] and scores is [edges]; or they are [rows, heads, features],
/// [columns, heads, features] and [edges, heads]. Edges that no row uses are left as they are. A column out of range is
/// bad data and gives a sum of 0; a row whose offsets decrease or lie outside `columns` is bad data and counts as
/// empty.
///
/// Options: `term{f}`, `epilogue{f}`, `std::nothrow`. Up to 16384 edges it needs no scratch; above, it needs 16 bytes
/// for every 1024 rows and edges, plus 2 KB. If the allocator allows, it copies a p or q whose layout is slow to
/// gather; see docs/graph_layers.md.
template <class Executor, class Offsets, class Columns, class P, class Q, class Scores, class... Options>
static detail::result_t<Options...> sddmm(const Executor& on, const csr<Offsets, Columns>& a, const P& p, const Q& q,
                                          const Scores& scores, const Options&... options) {
  using namespace detail;
  using T = value_t<P>;
  allow_options<term<absent>, epilogue<absent>>(options...);
  static_assert((rank_of<P> == 2 || rank_of<P> == 3) && is_real<T>,
                "heddle::sddmm: p must be a floating-point view of rank 2 or 3");
  static_assert(std::is_same_v<value_t<Q>, T> && rank_of<Q> == rank_of<P>,
                "heddle::sddmm: q must be a view with p's element type and rank");
  static_assert(is_writable<Scores> && goes_with<value_t<Scores>, T> && rank_of<Scores> + 1 == rank_of<P>,
                "heddle::sddmm: scores must be a writable view of p's type (or float, for 16 bits) and one rank less");
  using real = accumulator_t<T>;
  constexpr bool term_fits = is_callable<Executor, function_t<term, Options...>, real, real, index_t, index_t>();
  static_assert(
      term_fits,
      "heddle::sddmm: a term must take (Real p, Real q, index_t head, index_t feature)" HEDDLE_ON_THE_EXECUTOR);
  constexpr bool epilogue_fits =
      is_callable_with_index_if<Executor, function_t<epilogue, Options...>, rank_of<P> == 3, index_t, real>();
  static_assert(epilogue_fits,
                "heddle::sddmm: an epilogue must take (index_t edge, Real score), or with heads (index_t edge, index_t "
                "head, Real score)" HEDDLE_ON_THE_EXECUTOR);

  context_t<Executor> call(on, "sddmm");
  const graph_argument<Offsets, Columns> graph(call, a);
  const argument these("p", p);
  const argument those("q", q);
  const argument out("scores", scores);
  call.require_shape(these, these.extents.with(0, graph.rows), graph.offsets);
  call.require_shape(those, these.extents.with(0, those.extents[0]), these);
  call.require_shape(out, these.extents.without(-1).with(0, graph.edges()), graph.columns, " and ", these);

  if constexpr (term_fits && epilogue_fits) {
    if (call.admit({graph.offsets, graph.columns, these, those}, {out}) && out.has_elements()) {
      auto own_term = on_side_of<Executor, real>(find_function<term>(options...));
      auto last = on_side_of<Executor, real>(find_function<epilogue>(options...));
      using problem = sddmm_problem<T, T, value_t<Scores>, head_term<decltype(own_term)>,
                                    score_epilogue<decltype(last), rank_of<P> == 3 && !is_absent<decltype(last)>>>;
      run_sddmm(call, graph.checked(those.extents[0], call.faults(reporter::sddmm)),
                problem{head_set<const T>(these),
                        head_set<const T>(those),
                        as_edge_matrix<value_t<Scores>>(out),
                        {own_term},
                        {last}});
    }
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
