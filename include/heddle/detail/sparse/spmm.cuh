#pragma once

#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/sparse/cpu.cuh>
#include <heddle/detail/sparse/padded_rows.cuh>
#include <heddle/detail/sparse/row_major.cuh>
#include <heddle/detail/sparse/scales.cuh>
#include <heddle/detail/sparse/spmm_fold.cuh>

namespace heddle::detail {

/// A lane holds a packet of features, or fewer if their states or their gates are large.
template <class Problem>
inline constexpr int spmm_items = smaller<int>(packet_size<typename Problem::element>,
                                               (Problem::has_gate ? 16 : 32) / sizeof(typename Problem::state));

/// Whether a packed feature_slice of that many items suits all of the problem's matrices.
template <class Problem>
bool moves_in_packets(const Problem& problem, int items) {
  bool all = problem.y.columns % items == 0 && problem.x.rows_align_to(items) && problem.y.rows_align_to(items);
  if constexpr (has_feature_factors<typename Problem::factors_type>) {
    all = all && problem.factors.values.rows_align_to(items);
  } else if constexpr (Problem::has_factors) {
    all = all && problem.heads.features % items == 0;
  }
  if constexpr (Problem::has_gate) all = all && problem.gate.rows_align_to(items);
  return all;
}

template <class Scale>
inline constexpr bool reads_at_random = false;
template <class... Types>
inline constexpr bool reads_at_random<degree_scale<Types...>> = true;

template <class Scale>
byte_range stored_bytes(const Scale& /*scale*/) {
  return {};
}
template <class Value>
byte_range stored_bytes(const stored_scale<Value>& scale) {
  return span_of(scale.values);
}

template <class Real, class Column, class Degree>
struct column_degree_step {
  strided<const Column> columns;
  strided<const Degree> degrees;
  Real* of_edges;

  HEDDLE_HOST_DEVICE void operator()(index_t edge) const {
    const index_t column = columns[edge];
    if (0 <= column && column < degrees.size) of_edges[edge] = convert<Real>(degrees[column]);
  }
};

/// Reading a column's degree costs as much as reading 128 bytes of x, so several slices read it only once.
template <class Columns, class Scale>
static absent share_scales(gpu_context& /*call*/, const Columns& /*columns*/, Scale& /*scale*/, bool /*pays*/,
                           bool /*is_required*/) {
  return {};
}
template <class Column, class Real, class RowDegree, class Degree>
static auto share_scales(gpu_context& call, const checked_columns<Column>& columns,
                         degree_scale<Real, RowDegree, Degree>& scale, bool pays, bool is_required) {
  auto degrees = call.scratch<Real>(pays ? columns.stored.size : 0, is_required);
  scale.of_edges = degrees.get();
  for_each_index(call, degrees ? columns.stored.size : 0,
                 column_degree_step<Real, Column, Degree>{columns.stored, scale.column_degrees, degrees.get()});
  return degrees;
}

/// Features is the width of problem.x if the view's type fixes it, else -1.
template <index_t Features, class Graph, class Problem, class Tile>
static void run_spmm(gpu_context& call, const Graph& graph, Problem problem, Tile /*tile*/) {
  constexpr int items = spmm_items<Problem>;
  const index_t features = problem.y.columns;
  fold_shape shape{features, slice_lanes(ceil_div<index_t>(features, items))};
  // Half of each row stays cached better, unless what belongs to an edge is dear to read twice.
  if (features == warp_size * items && !Problem::has_factors && !reads_at_random<decltype(problem.scale)>)
    shape.lanes /= 2;
  if (Problem::has_gate) shape.lanes = smaller(shape.lanes, 8);  // it gathers two rows for an edge
  shape.prefetched[0] = span_of(problem.x);
  shape.prefetched[1] = stored_bytes(problem.scale);
  using tile_type = std::conditional_t<is_absent<Tile>, tile<default_tile_capacity>, Tile>;
  if constexpr (!is_absent<Tile>) {
    constexpr int wide = packet_size<typename Problem::element>;
    static_assert(Tile::second % wide == 0 && is_lane_group<Tile::second / wide>,
                  "heddle::spmm: a tile's features must be 16 bytes times a power of two up to 32");
    shape.lanes = lanes_to_cover(Tile::second / items);
    shape.method = fold_method::by_tiles;
  } else if constexpr (Features == 1 || Features < 0) {
    if (features == 1) {
      run_fold<spmm_fold<Problem, 1, true>>(call, graph, problem, shape);
      return;
    }
  }
  if constexpr (Features != 1 || !is_absent<Tile>) {
    const index_t edges = graph.rows.edge_count;
    [[maybe_unused]] const auto scales = share_scales(
        call, graph.columns, problem.scale,
        takes_tiles(shape.method, edges) && features > 2 * shape.lanes * items && edges <= problem.y.rows * features,
        !graph.may_lack_scratch);
    if (moves_in_packets(problem, items)) {
      run_fold<spmm_fold<Problem, items, true>, tile_type::first>(call, graph, problem, shape);
    } else {
      run_fold<spmm_fold<Problem, items, false>, tile_type::first>(call, graph, problem, shape);
    }
  }
}

// What a pass over some heads takes of an operand that may be absent.

template <class Other>
bool heads_merge(const Other& /*has_no_features*/) {
  return true;
}
template <class T>
bool heads_merge(const head_set<T>& all) {
  return all.merges();
}
template <class Value>
bool heads_merge(const feature_values<Value>& all) {
  return all.values.merges();
}

template <class Other>
Other of_heads(const Other& same, index_t /*head*/, index_t /*count*/) {
  return same;
}
template <class T>
matrix<T> of_heads(const head_set<T>& all, index_t head, index_t count) {
  return all.merged(head, count);
}
template <class Value>
feature_factors<Value> of_heads(const feature_values<Value>& all, index_t head, index_t count) {
  return {all.values.merged(head, count)};
}

/// What an spmm_problem has besides x and y, for all heads. Winners and Gate are head sets, or `absent`.
template <class Scale, class Factors, class Reducer, class Epilogue = absent, class Winners = absent,
          class Gate = absent>
struct spmm_parts {
  Scale scale;
  Factors factors;
  Reducer reducer;
  Epilogue epilogue = {};
  Winners winners = {};
  Gate gate = {};
};
template <class... Parts>
spmm_parts(Parts...) -> spmm_parts<Parts...>;

/// The product for all heads, on either executor. Rank is that of x, and Features its last extent if that is static.
template <int Rank, index_t Features, class Context, class Graph, class T, class Y, class Parts, class Tile = absent>
static void multiply_heads(Context& call, Graph graph, const head_set<const T>& x, const head_set<Y>& y,
                           const Parts& parts, Tile tile = {}) {
  using problem =
      spmm_problem<T, Y, decltype(parts.scale), decltype(of_heads(parts.factors, 0, 0)), decltype(parts.reducer),
                   decltype(parts.epilogue), decltype(of_heads(parts.winners, 0, 0)),
                   decltype(of_heads(parts.gate, 0, 0)), is_absent<decltype(parts.epilogue)> ? 2 : Rank>;
  const auto source = gathered_rows(call, x, graph.rows.edge_count, /*must_merge=*/true);
  const row_major<Y> target(call, y, graph.rows.edge_count, /*must_merge=*/true);
  graph.may_lack_scratch = source.is_copy() || target.is_copy();
  head_set<const T> from = source.get();
  head_set<Y> to = target.get();
  const auto multiply = [&] {
    // Heads whose features do not follow each other in memory take a pass each.
    const bool all_merge = from.merges() && to.merges() && heads_merge(parts.factors) && heads_merge(parts.winners) &&
                           heads_merge(parts.gate);
    const index_t step = all_merge ? to.heads : 1;
    for (index_t head = 0; head < to.heads; head += step) {
      run_spmm<Rank == 3 ? -1 : Features>(call, graph,
                                          problem{from.merged(head, step),
                                                  to.merged(head, step),
                                                  parts.scale,
                                                  parts.reducer,
                                                  {head, to.features()},
                                                  of_heads(parts.factors, head, step),
                                                  parts.epilogue,
                                                  of_heads(parts.winners, head, step),
                                                  of_heads(parts.gate, head, step)},
                                          tile);
    }
  };
  constexpr int items = spmm_items<problem>;
  if constexpr (std::is_same_v<Context, gpu_context> && Features != 1 && items > 2 && !problem::has_winners &&
                !problem::has_epilogue && !problem::has_gate && !has_feature_factors<typename problem::factors_type>) {
    // Without factors, a packet may straddle heads.
    const auto straddles = [](const auto& all) {
      return all.merges() && all.width() % items == 0 && all.merged(0, all.heads).rows_align_to(items);
    };
    if (!problem::has_factors && straddles(from) && straddles(to)) {
      multiply();
    } else {
      with_padded_rows<items>(call, graph, from, multiply, from, to);
    }
  } else {
    multiply();
  }
  write_back(call, target);
}

}  // namespace heddle::detail
