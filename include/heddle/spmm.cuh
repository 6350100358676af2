#pragma once

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/sparse/launch.cuh>
#include <heddle/functors/edge_lists.cuh>
#include <heddle/functors/edge_scale.cuh>
#include <heddle/functors/graph.cuh>
#include <heddle/functors/reducer.cuh>
#include <heddle/functors/sparse_problems.cuh>

namespace heddle {

/// A sparse matrix times a dense one: `y[r]` is the sum over row r's edges of `scale(r, c, edge) * x[c]`.
///
/// x is [columns, features] and y is [rows, features], or both have an axis of heads before the features. Columns may
/// be unsorted, and duplicates add up; offsets need not start at 0 or use all of `columns`. An empty row gives 0. A
/// column out of range is bad data and gives a term of 0; a row whose offsets decrease or lie outside `columns` is bad
/// data and counts as empty.
///
/// Options: a scale, which is `edge_values{v}`, `gcn_norm{degrees}` or any callable (row, column, edge), and 1 if left
/// out; `edge_order{order}`; `reduce{f}`; `winning_edges{e}`; `epilogue{f}`; `tile<Items, Features>{}`; `std::nothrow`.
/// Up to 16384 edges, with no tile, it needs no scratch; above, it needs two rows of the reducer's states and 16 bytes
/// for each tile of up to 2048 rows and edges, plus 2 KB. docs/spmm.md says when it takes more.
template <class Executor, class Offsets, class Columns, class X, class Y, class... Options>
static detail::result_t<Options...> spmm(const Executor& on, const csr<Offsets, Columns>& a, const X& x, const Y& y,
                                         const Options&... options) {
  using namespace detail;
  using T = value_t<X>;
  using real = accumulator_t<T>;
  using chosen = row_options<Executor, real, Y, Options...>;
  allow_options<any_edge_scale, edge_order<absent>, reduce<absent>, winning_edges<absent>, epilogue<absent>, any_tile>(
      options...);
  static_assert((rank_of<X> == 2 || rank_of<X> == 3) && is_real<T>,
                "heddle::spmm: x must be a floating-point view of rank 2 or 3");
  static_assert(is_writable<Y> && goes_with<value_t<Y>, T> && rank_of<Y> == rank_of<X>,
                "heddle::spmm: y must be a writable view of x's rank and type (or float, for 16 bits)");
  constexpr bool scale_fits =
      std::is_same_v<Executor, gpu> || !is_device_lambda<option_t<any_edge_scale, Options...>>();
  static_assert(scale_fits,
                "heddle::spmm: a scale must take (index_t row, index_t column, index_t edge)" HEDDLE_ON_THE_EXECUTOR);
  static_assert(chosen::reduce_fits,
                "heddle::spmm: reduce takes sum, mean, maximum, minimum, log_sum_exp, or a function that must take "
                "(Real a, Real b)" HEDDLE_ON_THE_EXECUTOR);
  static_assert(chosen::epilogue_fits,
                "heddle::spmm: an epilogue must take (index_t row, index_t feature, Real value), or with heads "
                "(index_t row, index_t head, index_t feature, Real value)" HEDDLE_ON_THE_EXECUTOR);

  context_t<Executor> call(on, "spmm");
  const auto order = value_or(find_option<edge_order<absent>>(options...), edge_order<absent>{}).edges;
  const graph_argument<Offsets, Columns, std::remove_const_t<decltype(order)>> graph(call, a, order);
  const argument in("x", x);
  const argument out("y", y);
  call.require_shape(out, in.extents.with(0, graph.rows), graph.offsets, " and ", in);
  const chosen rows(call, out, graph.edges(), options...);
  const auto scale = bind_scale<real, rank_of<X>>(call, value_or(find_option<any_edge_scale>(options...), unit_scale{}),
                                                  graph.columns, in, out);

  if constexpr (scale_fits && chosen::reduce_fits && chosen::epilogue_fits) {
    if (call.admit({graph.offsets, graph.columns, graph.order, in, scale.reads[0], scale.reads[1]},
                   {out, rows.winners}) &&
        out.has_elements()) {
      multiply_heads<rank_of<X>, static_last_extent<X>>(
          call, graph.checked(in.extents[0], call.faults(reporter::spmm)), head_set<const T>(in),
          head_set<value_t<Y>>(out),
          spmm_parts{scale.functor, scale.factors, chosen::reducer(options...), find_function<epilogue>(options...),
                     rows.winner_heads()},
          find_option<any_tile>(options...));
    }
  }
  return conclude<Options...>(call.outcome());
}

/// The gradients of spmm's x and `edge_values`, from the gradient of y.
///
/// Either may be `not_wanted`. dx has x's shape. dvalues is [edges], or [edges, heads] if x has heads, or has x's rank
/// for a value for each feature. Its entries for edges that no row uses are left as they are.
///
/// The options are spmm's scale and `reduce`, which may be `sum`, `mean`, or `maximum` or `minimum` with the
/// `winning_edges` that it wrote; `with_transpose{t, order}`, which dx needs; and `std::nothrow`. Scratch is as for
/// spmm.
template <class Executor, class Offsets, class Columns, class X, class Dy, class Dx, class Dvalues, class... Options>
static detail::result_t<Options...> spmm_backward(const Executor& on, const csr<Offsets, Columns>& a, const X& x,
                                                  const Dy& dy, const Dx& dx, const Dvalues& dvalues,
                                                  const Options&... options) {
  using namespace detail;
  using T = value_t<X>;
  using real = accumulator_t<T>;
  allow_options<any_edge_scale, any_transpose, reduce<absent>, winning_edges<absent>>(options...);
  using Reduction = decltype(value_or(find_option<reduce<absent>>(options...), reduce{sum{}}).function);
  const auto winner_view = value_or(find_option<winning_edges<absent>>(options...), winning_edges<absent>{}).edges;
  using Winners = std::remove_const_t<decltype(winner_view)>;
  static_assert((rank_of<X> == 2 || rank_of<X> == 3) && is_real<T>,
                "heddle::spmm_backward: x must be a floating-point view of rank 2 or 3");
  static_assert(goes_with<value_t<Dy>, T> && rank_of<Dy> == rank_of<X>,
                "heddle::spmm_backward: dy must be a view of x's rank and type (or float, for 16 bits)");
  static_assert(takes_gradient_of<Dx, X>,
                "heddle::spmm_backward: dx must be a writable view of x's rank and type, or not_wanted");
  static_assert(is_absent<Dvalues> || (is_writable<Dvalues> && is_real<value_t<Dvalues>> &&
                                       (rank_of<Dvalues> == rank_of<X> || rank_of<Dvalues> + 1 == rank_of<X>)),
                "heddle::spmm_backward: dvalues must be a writable floating-point view of x's rank or one less, or "
                "not_wanted");
  static_assert(is_absent<Dx> || has_option<any_transpose, Options...>,
                "heddle::spmm_backward: dx needs with_transpose");
  static_assert(is_absent<Winners> ? is_one_of<Reduction, sum, mean> : is_one_of<Reduction, maximum, minimum>,
                "heddle::spmm_backward: reduce takes sum or mean, or with winning_edges maximum or minimum");
  static_assert(is_absent<Winners> || (is_index<value_t<Winners>> && rank_of<Winners> == rank_of<X>),
                "heddle::spmm_backward: winning_edges must be a view of signed 32- or 64-bit integers, of x's rank");
  static_assert(std::is_same_v<Executor, gpu> || !is_device_lambda<option_t<any_edge_scale, Options...>>(),
                "heddle::spmm_backward: a __device__ lambda needs heddle::gpu");

  context_t<Executor> call(on, "spmm_backward");
  const graph_argument<Offsets, Columns> graph(call, a);
  const argument in("x", x);
  const argument given("dy", dy);
  const argument winners("winning_edges", winner_view);
  const argument of_x("dx", dx);
  const argument of_values("dvalues", dvalues);
  const auto transpose = bind_transpose(call, find_option<any_transpose>(options...), graph.columns, in);
  constexpr bool by_feature = rank_of<Dvalues> == rank_of<X>;
  call.require_shape(given, in.extents.with(0, graph.rows), graph.offsets, " and ", in);
  call.require_shape(winners, given.extents, given);
  call.require_shape(of_x, in.extents, in);
  call.require_shape(of_values, (by_feature ? in.extents : in.extents.without(-1)).with(0, graph.edges()),
                     graph.columns, " and ", in);
  const auto scale = bind_scale<real, rank_of<X>>(call, value_or(find_option<any_edge_scale>(options...), unit_scale{}),
                                                  graph.columns, in, given);

  if (call.admit({graph.offsets, graph.columns, transpose.offsets, transpose.columns, transpose.order, in, given,
                  winners, scale.reads[0], scale.reads[1]},
                 {of_x, of_values})) {
    [[maybe_unused]] const fault_sink faults = call.faults(reporter::spmm_backward);
    using offset = value_t<Offsets>;
    row_share<offset> share;
    if (std::is_same_v<Reduction, mean>) share.offsets = as_strided<const offset>(graph.offsets);
    [[maybe_unused]] const head_set<const value_t<Dy>> from(given);
    [[maybe_unused]] const auto gate = input_heads<Winners>(winners);
    if constexpr (!is_absent<Dx> && has_option<any_transpose, Options...>) {
      using total = std::conditional_t<std::is_same_v<Executor, gpu>, real, double>;
      auto forward_scale = on_side_of<Executor, real>(scale.functor);
      if (of_x.has_elements()) {
        multiply_heads<rank_of<X>, static_last_extent<X>>(
            call, transpose.checked(graph.rows, faults), from, head_set<T>(of_x),
            spmm_parts{transposed_scale<real, decltype(forward_scale), offset>{forward_scale, share}, scale.factors,
                       sum_reducer<total>{}, absent{}, absent{}, gate});
      }
    }
    if constexpr (!is_absent<Dvalues>) {
      if (of_values.has_elements()) {
        find_value_gradients<by_feature>(call, graph.checked(in.extents[0], faults), head_set<const T>(in), from, gate,
                                         share, head_set<value_t<Dvalues>>(of_values));
      }
    }
  }
  return conclude<Options...>(call.outcome());
}

/// Reduces runs of consecutive rows: `y[r]` is the sum of `x[offsets[r]]` to `x[offsets[r + 1] - 1]`.
///
/// This is spmm with each edge as its own column. x is [edges], [edges, features] or [edges, heads, features], and y is
/// the same with a row for each segment.
///
/// Options: `reduce{f}`, `winning_edges{e}`, `epilogue{f}`, `std::nothrow`. Those, bad data and scratch are as for
/// spmm.
template <class Executor, class Offsets, class X, class Y, class... Options>
static detail::result_t<Options...> segment_reduce(const Executor& on, const Offsets& offsets, const X& x, const Y& y,
                                                   const Options&... options) {
  using namespace detail;
  using T = value_t<X>;
  using offset = value_t<Offsets>;
  using chosen = row_options<Executor, accumulator_t<T>, Y, Options...>;
  allow_options<reduce<absent>, winning_edges<absent>, epilogue<absent>>(options...);
  static_assert(is_index_vector<Offsets>,
                "heddle::segment_reduce: offsets must be a view of signed 32- or 64-bit integers, of rank 1");
  static_assert(rank_of<X> >= 1 && rank_of<X> <= 3 && is_real<T>,
                "heddle::segment_reduce: x must be a floating-point view of rank 1 to 3");
  static_assert(is_writable<Y> && goes_with<value_t<Y>, T> && rank_of<Y> == rank_of<X>,
                "heddle::segment_reduce: y must be a writable view of x's rank and type (or float, for 16 bits)");
  static_assert(
      chosen::reduce_fits,
      "heddle::segment_reduce: reduce takes sum, mean, maximum, minimum, log_sum_exp, or a function that must "
      "take (Real a, Real b)" HEDDLE_ON_THE_EXECUTOR);
  static_assert(
      chosen::epilogue_fits,
      "heddle::segment_reduce: an epilogue must take (index_t row, index_t feature, Real value), or with heads "
      "(index_t row, index_t head, index_t feature, Real value)" HEDDLE_ON_THE_EXECUTOR);

  context_t<Executor> call(on, "segment_reduce");
  const argument starts("offsets", offsets);
  const argument in("x", x);
  const argument out("y", y);
  call.require_shape(out, in.extents.with(0, count_rows(call, starts)), starts, " and ", in);
  const chosen rows(call, out, in.extents[0], options...);

  if constexpr (chosen::reduce_fits && chosen::epilogue_fits) {
    if (call.admit({starts, in}, {out, rows.winners}) && out.has_elements()) {
      multiply_heads<rank_of<X>, static_heads<X>>(
          call, segment_graph<offset>(starts, in.extents[0], call.faults(reporter::segment_reduce)),
          head_set<const T>(in), head_set<value_t<Y>>(out),
          spmm_parts{unit_scale{}, absent{}, chosen::reducer(options...), find_function<epilogue>(options...),
                     rows.winner_heads()});
    }
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
