#pragma once

#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/sparse/fold_rows.cuh>

// The driver of folds, on which every sparse call runs, and its tuning table.

namespace heddle::detail {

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
  by_tiles_or_rows,  ///< for a call that promises to work with no scratch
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
  const index_t degree = graph.rows.edge_count / rows;
  const index_t wave = index_t{max_team} * multiprocessors;
  // Narrow slices spread a hub over more multiprocessors, and wide ones make better use of memory.
  slicing by = slice_by<Fold>(shape.width, smaller(shape.lanes, larger(shape.least_lanes, 4)));
  const auto threads = [&](int team) { return rows * by.slices * team; };
  while (by.lanes < shape.lanes && (by.slices > multiprocessors || (by.lanes < 8 && threads(by.lanes) > wave))) {
    by = slice_by<Fold>(shape.width, 2 * by.lanes);
  }
  int team = by.lanes * lanes_to_cover(degree / in_flight, max_team / by.lanes);
  // A grid of a few waves waits on latency, and a larger one on instructions.
  const bool is_small = threads(by.lanes) <= 4 * wave;
  while (!is_small && team > by.lanes && degree * by.lanes < 4 * in_flight * team) team /= 2;
  while (team < warp_size && threads(2 * team) <= wave) team *= 2;
  if (!is_small) return {by, {by.lanes, team, 64}, fold_threads, divisor(rows), {}};
  // Large blocks finish a small graph's hubs sooner.
  return {by,
          {by.lanes, team, 2 * in_flight},
          max_team,
          divisor(rows),
          {span_of(graph.columns), shape.prefetched[0], shape.prefetched[1]}};
}

/// Whether a fold goes by tiles, if it gets its scratch.
inline bool takes_tiles(fold_method method, index_t edges) {
  if (method == fold_method::by_size || method == fold_method::by_size_or_rows) return edges > small_graph_edges;
  return method != fold_method::by_rows;
}

/// Runs a fold over a graph. Each lane constructs it as Fold(arguments, slice). If it has a state, one group calls
/// fold.finish(row, states, edges) for each row and slice.
template <class Fold, int Capacity = default_tile_capacity, class Offset, class Columns, class Arguments>
static void run_fold(gpu_context& call, const checked_graph<Offset, Columns>& graph, const Arguments& arguments,
                     const fold_shape& shape) {
  if (!call.ok() || graph.rows.size() == 0 || shape.width == 0) return;
  constexpr index_t blocks_per_sm = fold_blocks<Fold, Columns>;
  const int multiprocessors = call.device().multiprocessors;
  const slicing by = slice_by<Fold>(shape.width, shape.lanes);
  const tiling_rule rule{smaller(shape.least_items, Capacity), Capacity, by.slices, blocks_per_sm * multiprocessors};
  const index_t items = graph.rows.size() + graph.rows.edge_count;
  const index_t tiles = takes_tiles(shape.method, graph.rows.edge_count) ? rule.most_tiles(items) : 0;
  const index_t positions = tiles > 0 ? graph_partition::positions(tiles) : 0;
  const bool promises_none = shape.method == fold_method::by_tiles_or_rows;
  const bool is_required = !promises_none && shape.method != fold_method::by_size_or_rows && !graph.may_lack_scratch;
  const auto starts = promises_none ? call.optional_scratch<block::csr_position>(positions)
                                    : call.scratch<block::csr_position>(positions, is_required);
  const auto states =
      call.scratch<typename Fold::state>(starts && has_state<Fold> ? 2 * tiles * shape.width : 0, is_required);
  const row_carries<typename Fold::state> carries{states.get(), shape.width};
  const bool is_tiled = starts && (states || !has_state<Fold>);

  const rows_plan plan = plan_rows<Fold>(graph, shape, multiprocessors);
  const int threads = larger(plan.teams.team, is_tiled ? fold_threads : plan.threads);
  grid by_rows{ceil_div<index_t>(graph.rows.size() * plan.by.slices, threads / plan.teams.team), threads,
               sizeof(typename fold_teams<Fold>::storage)};
  graph_partition partition;
  if (is_tiled) {
    partition = {reinterpret_cast<graph_partition::summary*>(starts.get()),
                 static_cast<int>(smaller<index_t>(ceil_div<index_t>(graph.rows.offsets.size, graph_partition::threads),
                                                   graph_partition::max_blocks))};
    call.launch(partition_kernel<Offset>, dependent(call, {partition.blocks, graph_partition::threads}), graph.rows,
                rule, rule.cut(items), partition);
    const index_t jobs = tiles * by.slices;
    const int parts = has_state<Fold> ? 1 : static_cast<int>(smaller<index_t>(ceil_div(rule.wave, jobs), 16));
    const grid size{smaller(jobs * parts, rule.wave), fold_threads,
                    sizeof(fold_tiles_storage<Fold, Columns, Capacity>)};
    call.launch(fold_tiles_kernel<Fold, Capacity, Offset, Columns, Arguments>, dependent(call, size), graph, arguments,
                by, parts, partition, carries);
    by_rows.blocks = smaller(ceil_div<index_t>(jobs * by.lanes, threads), index_t{4} * multiprocessors);
  }
  call.launch(fold_rows_kernel<Fold, Offset, Columns, Arguments>, dependent(call, by_rows), graph, arguments, plan, by,
              partition, carries);
}

}  // namespace heddle::detail
