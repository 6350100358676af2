#pragma once

#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/sparse/fold_rows.cuh>

// The driver of folds, on which every sparse call runs, and its tuning table.

namespace heddle::detail {

#ifdef HEDDLE_TUNE
inline int tuned(const char* name, int otherwise) {
  const char* text = getenv(name);
  return text ? atoi(text) : otherwise;
}
#else
inline int tuned(const char*, int otherwise) { return otherwise; }
#endif

/// Up to this many edges, one launch by rows beats three that balance the load.
inline constexpr index_t small_graph_edges = 16384;

inline constexpr int default_tile_capacity = 2048;

/// The fewest lanes, a power of two up to `most`, that cover `count` items.
constexpr int lanes_to_cover(index_t count, int most = warp_size) {
  int lanes = 1;
  while (lanes < most && lanes < count) lanes *= 2;
  return lanes;
}

/// Lanes for a slice, by how many it would take to hold a row. Rows that need several slices get narrow ones, more of
/// which stay cached.
constexpr int slice_lanes(index_t to_hold_row) { return to_hold_row <= warp_size ? lanes_to_cover(to_hold_row) : 16; }

template <class T>
byte_range span_of(const matrix<T>& m) {
  if (m.rows == 0 || m.columns == 0) return {};
  return {m.data, ((m.rows - 1) * m.row_stride + (m.columns - 1) * m.column_stride + 1) * index_t{sizeof(T)}};
}
template <class T>
byte_range span_of(const strided<T>& v) {
  return span_of(matrix<T>{v.data, v.size, 1, v.stride, 1});
}
template <class Column>
byte_range span_of(const checked_columns<Column>& columns) {
  return span_of(columns.stored);
}
template <class Other>
byte_range span_of(const Other& /*stores_nothing*/) {
  return {};
}

enum class fold_method : std::uint8_t {
  by_size,
  by_size_or_rows,  ///< by rows also if the scratch is refused
  by_tiles,
  by_rows
};

struct fold_shape {
  index_t width;        ///< the states of a row
  int lanes;            ///< for a slice, in tiles
  int least_lanes = 1;  ///< that must work on the same edge
  fold_method method = fold_method::by_size;
  int least_items = 256;  ///< of a tile, which bounds the scratch
  byte_range prefetched[2] = {};
};

template <class Fold>
slicing slice_by(index_t width, int lanes) {
  return {width, lanes, ceil_div<index_t>(width, lanes * Fold::slice::items)};
}

template <class Fold, class Offset, class Columns>
rows_plan plan_rows(const checked_graph<Offset, Columns>& graph, const fold_shape& shape, int multiprocessors) {
  constexpr int in_flight = rows_in_flight<Fold>;
  const index_t rows = graph.rows.size();
  const index_t wave = index_t{max_team} * multiprocessors;
  // Narrow slices spread a hub over more multiprocessors, and wide ones make better use of memory.
  slicing by = slice_by<Fold>(shape.width, smaller(shape.lanes, larger(shape.least_lanes, tuned("RL", 4))));
  const auto threads = [&](int team) { return rows * by.slices * team; };
  while (by.lanes < shape.lanes && (by.slices > multiprocessors || (by.lanes < 8 && threads(by.lanes) > wave))) {
    by = slice_by<Fold>(shape.width, 2 * by.lanes);
  }
  int team = by.lanes * lanes_to_cover(graph.rows.edge_count / rows / in_flight, max_team / by.lanes);
  // A grid of a few waves waits on latency, and a larger one on instructions.
  const bool is_small = threads(by.lanes) <= 4 * wave;
  while (!is_small && team > by.lanes && graph.rows.edge_count / rows * by.lanes < 4 * in_flight * team) team /= 2;
  while (team < warp_size && threads(2 * team) <= wave * tuned("RW", 1)) team *= 2;
  rows_plan plan{by,
                 {by.lanes, team, is_small ? in_flight * tuned("RR", 2) : 64},
                 is_small ? tuned("RS", max_team) : tuned("RT", fold_threads),
                 divisor(rows),
                 {}};
  if (is_small && tuned("PF", 1)) {
    plan.prefetched[0] = span_of(graph.columns);
    plan.prefetched[1] = shape.prefetched[0];
    plan.prefetched[2] = shape.prefetched[1];
  }
  return plan;
}

/// Whether a fold of that shape goes by tiles, if it gets its scratch.
inline bool takes_tiles(fold_method method, index_t edges) {
  return method == fold_method::by_tiles || (method != fold_method::by_rows && edges > small_graph_edges);
}

/// Runs a fold over a graph. Each lane constructs it as Fold(arguments, slice). If it has a state, one group calls
/// fold.finish(row, states, edges) for each row and slice.
template <class Fold, int Capacity = default_tile_capacity, class Offset, class Columns, class Arguments>
static void run_fold(gpu_context& call, const checked_graph<Offset, Columns>& graph, const Arguments& arguments,
                     const fold_shape& shape) {
  using state = typename Fold::state;
  if (!call.ok() || graph.rows.size() == 0 || shape.width == 0) return;
  const int multiprocessors = call.device().multiprocessors;
  const slicing by = slice_by<Fold>(shape.width, larger(tuned("L", shape.lanes), shape.least_lanes));
  const tiling_rule rule{smaller(shape.least_items, Capacity), smaller(Capacity, tuned("C", Capacity)), by.slices,
                         index_t{smaller(fold_blocks<Fold, Columns>, 4)} * multiprocessors};
  const index_t tiles =
      takes_tiles(shape.method, graph.rows.edge_count) ? rule.most_tiles(graph.rows.size() + graph.rows.edge_count) : 0;
  const bool is_required = shape.method != fold_method::by_size_or_rows && !graph.may_lack_scratch;
  const auto starts = call.scratch<block::csr_position>(tiles > 0 ? graph_partition::positions(tiles) : 0, is_required);
  const auto states = call.scratch<state>(starts && has_state<Fold> ? 2 * tiles * shape.width : 0, is_required);
  const row_carries<state> carries{states.get(), shape.width};

  const rows_plan plan = plan_rows<Fold>(graph, shape, multiprocessors);
  const bool is_tiled = starts && (states || !has_state<Fold>);
  // Large blocks finish a small graph's hubs sooner, and small ones overlap better.
  const int threads = larger(plan.teams.team, is_tiled ? fold_threads : plan.threads);
  grid by_rows{ceil_div<index_t>(graph.rows.size() * plan.by.slices, threads / plan.teams.team), threads,
               sizeof(typename fold_teams<Fold>::storage)};
  graph_partition partition;
  if (is_tiled) {
    partition = {reinterpret_cast<graph_partition::summary*>(starts.get()),
                 static_cast<int>(smaller<index_t>(ceil_div<index_t>(graph.rows.offsets.size, graph_partition::threads),
                                                   graph_partition::max_blocks))};
    call.launch(partition_kernel<Offset>, dependent(call, {partition.blocks, graph_partition::threads}), graph.rows,
                rule, rule.cut(graph.rows.size() + graph.rows.edge_count), partition);
    const int parts =
        has_state<Fold> ? 1 : static_cast<int>(smaller<index_t>(ceil_div(rule.wave, tiles * by.slices), 16));
    const grid size{smaller(tiles * by.slices * parts, index_t{fold_blocks<Fold, Columns>} * multiprocessors),
                    fold_threads, sizeof(fold_tiles_storage<Fold, Columns, Capacity>)};
#ifdef HEDDLE_TUNE
    if (tuned("CV", -1) >= 0)
      cudaFuncSetAttribute(fold_tiles_kernel<Fold, Capacity, Offset, Columns, Arguments>,
                           cudaFuncAttributePreferredSharedMemoryCarveout, tuned("CV", -1));
#endif
    call.launch(fold_tiles_kernel<Fold, Capacity, Offset, Columns, Arguments>, dependent(call, size), graph, arguments,
                by, parts, partition, carries);
    by_rows.blocks = smaller(ceil_div<index_t>(tiles * by.slices * by.lanes, threads), index_t{4} * multiprocessors);
  }
  call.launch(fold_rows_kernel<Fold, Offset, Columns, Arguments>,
              (is_tiled || tuned("PDL", 1) ? dependent(call, by_rows) : by_rows), graph, arguments, plan, by, partition,
              carries);
}

}  // namespace heddle::detail
