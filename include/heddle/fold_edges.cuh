#pragma once

// The driver on which every sparse call runs: your own function over a graph's edges, in balanced tiles.

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/sparse/arguments.cuh>
#include <heddle/detail/sparse/edge_functions.cuh>
#include <heddle/functors/graph.cuh>
#include <heddle/functors/reducer.cuh>
#include <heddle/functors/sparse_problems.cuh>
#include <heddle/thread/edge_fold.cuh>

namespace heddle {

/// Reduces your own function over each row's edges: `y[r, ...]` is the sum of `function(edge_place)`.
///
/// y is [rows], [rows, features] or [rows, heads, features], and the graph has `column_count` columns. The function may
/// be called for a place more than once. Bad data is as for spmm.
///
/// Options: `reduce{f}`, as for spmm; `std::nothrow`. Scratch is as for spmm.
template <class Executor, class Offsets, class Columns, class Function, class Y, class... Options>
static detail::result_t<Options...> reduce_edges(const Executor& on, const csr<Offsets, Columns>& a,
                                                 index_t column_count, const Function& function, const Y& y,
                                                 const Options&... options) {
  using namespace detail;
  using chosen = row_options<Executor, accumulator_t<value_t<Y>>, Y, Options...>;
  allow_options<reduce<absent>>(options...);
  static_assert(is_writable<Y> && is_real<value_t<Y>> && rank_of<Y> >= 1 && rank_of<Y> <= 3,
                "heddle::reduce_edges: y must be a writable floating-point view of rank 1 to 3");
  constexpr bool function_fits = is_callable<Executor, Function, edge_place>();
  static_assert(function_fits,
                "heddle::reduce_edges: the function must take (heddle::edge_place)" HEDDLE_ON_THE_EXECUTOR);
  static_assert(chosen::reduce_fits,
                "heddle::reduce_edges: reduce takes sum, mean, maximum, minimum, log_sum_exp, or a function that must "
                "take (Real a, Real b)" HEDDLE_ON_THE_EXECUTOR);

  context_t<Executor> call(on, "reduce_edges");
  const graph_argument<Offsets, Columns> graph(call, a);
  require_column_count(call, column_count);
  const argument out("y", y);
  call.require_shape(out, out.extents.with(0, graph.rows), graph.offsets);

  if constexpr (function_fits && chosen::reduce_fits) {
    if (call.admit({graph.offsets, graph.columns}, {out}) && out.has_elements()) {
      const head_set<value_t<Y>> to(out);
      using problem = edge_reduction<value_t<Y>, Function, decltype(chosen::reducer(options...))>;
      run_edge_function(call, graph.checked(column_count, call.faults(reporter::reduce_edges)),
                        problem{to, {0, to.features()}, function, chosen::reducer(options...)});
    }
  }
  return conclude<Options...>(call.outcome());
}

/// Calls function(edge_place) once for each head and feature of each edge that is not bad data, in any order.
///
/// Option: `std::nothrow`. Above 16384 edges, scratch is at most 16 bytes for every 256 rows and edges, plus 2 KB.
template <class Executor, class Offsets, class Columns, class Function, class... Options>
static detail::result_t<Options...> for_each_edge(const Executor& on, const csr<Offsets, Columns>& a,
                                                  index_t column_count, index_t heads, index_t features,
                                                  const Function& function, const Options&... options) {
  using namespace detail;
  allow_options<>(options...);
  constexpr bool function_fits = std::is_same_v<Executor, gpu> || !is_device_lambda<Function>();
  static_assert(function_fits, "heddle::for_each_edge: a __device__ lambda needs heddle::gpu");

  context_t<Executor> call(on, "for_each_edge");
  const graph_argument<Offsets, Columns> graph(call, a);
  require_column_count(call, column_count);
  call.require(heads >= 0 && features >= 0 && static_cast<double>(heads) * static_cast<double>(features) <= INT32_MAX,
               "an edge cannot have ", heads, " heads of ", features, " features");

  if constexpr (function_fits) {
    if (call.admit({graph.offsets, graph.columns}, {}) && heads * features > 0) {
      run_edge_function(call, graph.checked(column_count, call.faults(reporter::for_each_edge)),
                        edge_visit<Function>{heads * features, {0, features}, function});
    }
  }
  return conclude<Options...>(call.outcome());
}

/// How fold_edges spreads the work on a row over lanes.
struct fold_width {
  index_t states;       ///< How many states a row has; for a fold with no state, how many items each edge has.
  int least_lanes = 1;  ///< The fewest lanes in a group, for a fold that shuffles: a power of two up to 32.
};

/// Runs a thread::edge_fold over a whole graph of `column_count` columns, on the GPU only.
///
/// `arguments` is copied to the GPU as a kernel parameter. Each lane constructs the fold as `Fold(arguments, slice)`,
/// from a const reference to that copy, which outlives it, and its thread::feature_slice of the row's states.
///
/// If the fold has a state, then for each row and slice the lanes of one group call `fold.finish(row, states, count)`.
/// `count` is the row's number of edges, and `states` covers them all, combined in a fixed order. A lane may hold items
/// past the row's width, which `finish` must not store.
///
/// Option: `std::nothrow`. Scratch is as for spmm, with the fold's states in place of the reducer's.
template <class Fold, class Executor, class Offsets, class Columns, class Arguments, class... Options>
static detail::result_t<Options...> fold_edges(const Executor& on, const csr<Offsets, Columns>& a, index_t column_count,
                                               fold_width width, const Arguments& arguments,
                                               const Options&... options) {
  using namespace detail;
  allow_options<>(options...);
  static_assert(std::is_same_v<Executor, gpu>, "heddle::fold_edges: a fold runs on lanes, so it needs heddle::gpu");
  static_assert(Fold::blocks_per_sm >= 1, "heddle::fold_edges: a fold's blocks_per_sm must be at least 1");

  context_t<Executor> call(on, "fold_edges");
  const graph_argument<Offsets, Columns> graph(call, a);
  require_column_count(call, column_count);
  call.require(width.states >= 0, "a row cannot have ", width.states, " states");
  call.require(!Fold::slice::packed || width.states % Fold::slice::items == 0, "a packed fold's ", width.states,
               " states must be a multiple of its ", Fold::slice::items, " items");
  call.require(is_power_of_two(width.least_lanes) && width.least_lanes <= warp_size, "least_lanes is ",
               width.least_lanes, " but must be a power of two up to 32");

  if (call.admit({graph.offsets, graph.columns}, {})) {
    const int lanes = larger(slice_lanes(ceil_div<index_t>(width.states, Fold::slice::items)), width.least_lanes);
    run_fold<Fold>(call, graph.checked(column_count, call.faults(reporter::fold_edges)), arguments,
                   {width.states, lanes, width.least_lanes});
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
