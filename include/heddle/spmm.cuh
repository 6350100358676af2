#pragma once

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/common/reducers.cuh>
#include <heddle/detail/sparse/launch.cuh>
#include <heddle/functors/edge_scale.cuh>
#include <heddle/functors/graph.cuh>
#include <heddle/functors/reducer.cuh>

namespace heddle {

/// A sparse matrix times a dense one: y[r] = the sum over row r's edges of scale(r, c, edge) * x[c].
///
/// x is [columns, features] and y is [rows, features], or both have an axis of heads before the features. Columns may
/// be unsorted, and duplicates add up; offsets need not start at 0 or use all of `columns`. An empty row gives 0. A
/// column out of range is bad data and gives a term of 0; a row whose offsets decrease or lie outside `columns` is bad
/// data and counts as empty.
///
/// Options: a scale, which is `edge_values{v}`, `gcn_norm{degrees}` or any callable (row, column, edge), and 1 if left
/// out; `reduce{f}`; `winning_edges{e}`; `epilogue{f}`; `tile<Items, Features>{}`; `std::nothrow`. Up to 16384 edges,
/// with no tile, it takes no scratch; above, two rows of the reducer's states and 16 bytes for each tile of up to 2048
/// rows and edges, plus 2 KB. From 129 float features, gcn_norm may add an accumulator for each edge.
template <class Executor, class Offsets, class Columns, class X, class Y, class... Options>
static detail::result_t<Options...> spmm(const Executor& on, const csr<Offsets, Columns>& a, const X& x, const Y& y,
                                         const Options&... options) {
  using namespace detail;
  using T = value_t<X>;
  using real = accumulator_t<T>;
  allow_options<any_edge_scale, reduce<absent>, winning_edges<absent>, epilogue<absent>, any_tile>(options...);
  const auto winner_view = value_or(find_option<winning_edges<absent>>(options...), winning_edges<absent>{}).edges;
  using Winners = std::remove_const_t<decltype(winner_view)>;
  static_assert(is_index_vector<Offsets> && is_index_vector<Columns>,
                "heddle::spmm: offsets and columns must be views of signed 32- or 64-bit integers, of rank 1");
  static_assert((rank_of<X> == 2 || rank_of<X> == 3) && is_real<T>,
                "heddle::spmm: x must be a floating-point view of rank 2 or 3");
  static_assert(is_writable<Y> && goes_with<value_t<Y>, T> && rank_of<Y> == rank_of<X>,
                "heddle::spmm: y must be a writable view of x's rank and type (or float, for 16 bits)");
  static_assert(
      is_absent<Winners> || (is_writable<Winners> && is_index<value_t<Winners>> && rank_of<Winners> == rank_of<X>),
      "heddle::spmm: winning_edges must be a writable view of signed 32- or 64-bit integers, of x's rank");
  using Winner = std::conditional_t<is_absent<Winners>, index_t, value_t<Winners>>;

  constexpr bool scale_fits =
      std::is_same_v<Executor, gpu> || !is_device_lambda<option_t<any_edge_scale, Options...>>();
  static_assert(scale_fits,
                "heddle::spmm: a scale must take (index_t row, index_t column, index_t edge)" HEDDLE_ON_THE_EXECUTOR);
  constexpr bool reduce_fits = is_valid_reduce<Executor, real, option_t<reduce<absent>, Options...>>();
  static_assert(reduce_fits,
                "heddle::spmm: reduce takes sum, mean, maximum, minimum, or a function that must take (Real a, Real "
                "b)" HEDDLE_ON_THE_EXECUTOR);
  constexpr bool epilogue_fits =
      is_callable_with_index_if<Executor, function_t<epilogue, Options...>, rank_of<X> == 3, index_t, index_t, real>();
  static_assert(epilogue_fits,
                "heddle::spmm: an epilogue must take (index_t row, index_t feature, Real value), or with heads "
                "(index_t row, index_t head, index_t feature, Real value)" HEDDLE_ON_THE_EXECUTOR);

  context_t<Executor> call(on, "spmm");
  const argument offsets("offsets", a.offsets);
  const argument columns("columns", a.columns);
  const argument in("x", x);
  const argument out("y", y);
  const argument winners("winning_edges", winner_view);
  call.require_shape(out, in.extents.with(0, count_rows(call, offsets)), offsets, " and ", in);
  call.require_shape(winners, out.extents, out);
  require_room_for<Winner>(call, winners, columns.extents[0]);
  const auto scale =
      bind_scale<real>(call, value_or(find_option<any_edge_scale>(options...), unit_scale{}), columns, in, out);

  if constexpr (scale_fits && reduce_fits && epilogue_fits) {
    if (call.admit({offsets, columns, in, scale.reads[0], scale.reads[1]}, {out, winners}) && out.has_elements()) {
      auto reducer = make_reducer<real, std::is_same_v<Executor, gpu>, !is_absent<Winners>>(
          value_or(find_option<reduce<absent>>(options...), reduce{sum{}}));
      using problem =
          spmm_problem<T, value_t<Y>, value_t<Offsets>, checked_columns<value_t<Columns>>, decltype(scale.functor),
                       decltype(scale.head_weights), decltype(reducer), decltype(find_function<epilogue>(options...)),
                       std::conditional_t<is_absent<Winners>, absent, matrix<Winner>>,
                       has_option<epilogue<absent>, Options...> ? rank_of<X> : 2>;
      const fault_sink faults = call.faults(reporter::spmm);
      const head_set<const T> from(in);
      const head_set<value_t<Y>> to(out);
      const head_set<Winner> won(winners);
      // Heads whose features do not follow each other in memory take a pass each.
      const index_t step = from.merges() && to.merges() && won.merges() ? to.heads : 1;
      for (index_t head = 0; head < to.heads; head += step) {
        problem pass{{as_strided<const value_t<Offsets>>(offsets), columns.extents[0], faults},
                     {as_strided<const value_t<Columns>>(columns), in.extents[0], faults},
                     from.merged(head, step),
                     to.merged(head, step),
                     scale.functor,
                     reducer,
                     {head, in.extents[-1], divisor(in.extents[-1])},
                     scale.head_weights,
                     find_function<epilogue>(options...),
                     {}};
        if constexpr (!is_absent<Winners>) pass.winners = won.merged(head, step);
        run_spmm<rank_of<X> == 2 ? static_last_extent<X> : -1>(call, pass, find_option<any_tile>(options...));
      }
    }
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
