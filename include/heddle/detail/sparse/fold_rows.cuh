#pragma once

#include <heddle/core/divisor.cuh>
#include <heddle/detail/sparse/fold_tiles.cuh>
#include <heddle/detail/sparse/teams.cuh>

// The half of the driver of folds that works by rows. It runs whole small graphs, and those whose offsets are broken,
// since it needs no scratch and trusts no offset. For all others, it joins the parts of the rows that span tiles.

namespace heddle::detail {

inline constexpr int team_in_flight = 4;

/// Working by rows takes more registers than a tile does.
template <class Fold>
inline constexpr int rows_in_flight = smaller(Fold::in_flight, sizeof(typename Fold::state) > 16 ? 2 : team_in_flight);

/// Memory that a small graph's rows will gather from.
struct byte_range {
  const void* first = nullptr;
  index_t bytes = 0;
};

struct rows_plan {
  slicing by;
  team_plan teams;
  int threads;
  divisor by_rows;
  byte_range prefetched[3];
};

// Private hooks of the path by rows. A fold opts in by a specialisation, so that a user's fold never does by accident.

/// Whether fold.prefetch_row(row) is called before a row's edges.
template <class Fold>
inline constexpr bool prefetches_rows = false;

/// Whether, once a row's states are known, each group calls fold.revisit(states, first edge, end, step) for its share
/// of the row's edges.
template <class Fold>
inline constexpr bool revisits_edges = false;

/// A group's next edges, which are `step` apart from `first` on. All 32 lanes call.
template <class Fold, class Columns>
HEDDLE_DEVICE auto next_edges(const Fold& fold, const Columns& columns, int lanes, const team_job& job, index_t first,
                              int step) {
  using column = typename Columns::column;
  using prepared = typename Fold::prepared;
  using edge = thread::fold_edge<column, prepared>;
  constexpr int in_flight = rows_in_flight<Fold>;
  const auto exists = [&](int i) { return first + i * step < job.range.end; };
  const auto load = [&](int i) {
    const index_t position = first + i * step;
    return edge{job.row, exists(i) ? edge_at(columns, position) : position, exists(i) ? columns[position] : column{-1},
                prepared{}};
  };
  const auto resolve = [&](edge& each, int i) {
    if (exists(i)) each.column = columns.resolve(each.column, first + i * step);
  };
  const auto prepare = [&](edge& each) {
    if (each.is_good()) each.prepared = fold.prepare(each.row, each.column, each.edge);
  };
  thread::edge_batch<edge, in_flight> batch;
  if (lanes >= in_flight) {  // a lane for each edge, which shortens a small graph's one chain of instructions
    edge own = load(lane_id() % in_flight);
    resolve(own, lane_id() % in_flight);
    prepare(own);
#pragma unroll
    for (int i = 0; i < in_flight; ++i) {
      edge& each = batch.edges[i] = {job.row, first + i * step, warp::permute<in_flight>(own.column, i), prepared{}};
      if constexpr (!std::is_empty_v<prepared>) each.prepared = warp::permute<in_flight>(own.prepared, i);
      if constexpr (!is_absent<typename edge_number<Columns>::type>) each.edge = warp::permute<in_flight>(own.edge, i);
    }
  } else {
#pragma unroll
    for (int i = 0; i < in_flight; ++i) batch.edges[i] = load(i);
#pragma unroll
    for (int i = 0; i < in_flight; ++i) resolve(batch.edges[i], i);
#pragma unroll
    for (edge& each : batch.edges) prepare(each);
  }
  return batch;
}

template <class Fold, class Offset, class Columns, class Arguments>
HEDDLE_DEVICE void fold_by_rows(typename fold_teams<Fold>::storage& shared, const checked_graph<Offset, Columns>& graph,
                                const Arguments& arguments, const rows_plan& plan) {
  constexpr int in_flight = rows_in_flight<Fold>;
  const auto locate = [&](index_t job) {
    const auto [slice, row] = plan.by_rows.divide(job);
    return team_job{row, slice, graph.rows[row]};
  };
  const auto work = [&](const team_job& job, team_member member, auto combine) {
    const Fold fold(arguments, typename Fold::slice(plan.by.lanes, job.slice, plan.by.width));
    if constexpr (prefetches_rows<Fold>) {
      if (job.row >= 0) fold.prefetch_row(job.row);
    }
    typename Fold::states own;
    if constexpr (has_state<Fold>) clear_states(fold, own);
#pragma unroll 1
    for (index_t first = job.range.begin + member.number; any_lane(first < job.range.end);
         first += in_flight * member.members) {
      const auto batch = next_edges(fold, graph.columns, plan.by.lanes, job, first, member.members);
      const auto terms = fold.terms(batch);
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (first + i * member.members < job.range.end) fold.add(own, terms[i], batch[i]);
      }
    }
    combine(fold, own);
    if constexpr (has_state<Fold>) {
      if (job.row >= 0 && member.number == 0) fold.finish(job.row, own, job.range.end - job.range.begin);
    }
    if constexpr (revisits_edges<Fold>)
      fold.revisit(own, job.range.begin + member.number, job.range.end, member.members);
  };
  fold_teams<Fold>::run(shared, plan.teams, graph.rows.size() * plan.by.slices, locate, work);
}

/// For each tile whose first row ends in it, combines that row's parts. Its terms are the tiles that hold them.
template <class Fold, class Offset, class Arguments>
static HEDDLE_DEVICE void join_tiles(typename fold_teams<Fold>::storage& shared, const checked_rows<Offset>& rows,
                                     const Arguments& arguments, const slicing& by, const graph_partition& partition,
                                     index_t tiles, const row_carries<typename Fold::state>& carries) {
  constexpr int in_flight = sizeof(typename Fold::states) > 32 ? 2 : team_in_flight;
  const auto locate = [&](index_t job) {
    const index_t t = job / by.slices;
    const index_t row = partition.starts()[t].row;
    if (partition.starts()[t + 1].row == row) return team_job{};
    // Most rows begin in the tile before.
    const bool is_long = t > 0 && partition.starts()[t - 1].row == row;
    const index_t first =
        is_long ? (row + rows.offsets[row] - rows.offsets[0]) / partition.found->items : larger<index_t>(t - 1, 0);
    return team_job{row, job - t * by.slices, {first, t + 1}};
  };
  const auto work = [&](const team_job& job, team_member member, auto combine) {
    const typename Fold::slice slice(by.lanes, job.slice, by.width);
    const Fold fold(arguments, slice);
    const index_t count = job.row >= 0 ? rows.offsets[job.row + 1] - rows.offsets[job.row] : 0;
    typename Fold::states own;
    clear_states(fold, own);
    wait_for_previous_kernel();
#pragma unroll 1
    for (index_t first = job.range.begin + member.number; first < job.range.end; first += in_flight * member.members) {
      typename Fold::states parts[in_flight];
#pragma unroll
      for (int k = 0; k < in_flight; ++k) {
        const index_t t = first + k * member.members;
        const auto* const from = carries.of(t, t + 1 < job.range.end);
        clear_states(fold, parts[k]);
        if (t < job.range.end) slice.for_each([&](int i) { parts[k][i] = from[slice.feature(i)]; });
      }
#pragma unroll
      for (const auto& part : parts) prepend_states(fold, own, part);
    }
    combine(fold, own);
    if (job.row >= 0 && member.number == 0) fold.finish(job.row, own, count);
  };
  fold_teams<Fold>::run(shared, {by.lanes, by.lanes, 4 * in_flight}, tiles * by.slices, locate, work);
}

/// After the tiles it may start early, since they wait for the partition before they let it.
template <class Fold, class Offset, class Columns, class Arguments>
static __global__ void __launch_bounds__(max_team, min_blocks_per_sm(fold_blocks<Fold, Columns>) < 4 ? 1 : 2)
    fold_rows_kernel(const __grid_constant__ checked_graph<Offset, Columns> graph,
                     const __grid_constant__ Arguments arguments, const __grid_constant__ rows_plan plan,
                     slicing of_tiles, graph_partition partition, row_carries<typename Fold::state> carries) {
  auto& shared = block::dynamic_storage<typename fold_teams<Fold>::storage>();
  if (partition.found != nullptr) {
    [[maybe_unused]] const index_t tiles = partition.found->tiles;
    if (!partition.is_broken()) {
      if constexpr (has_state<Fold>)
        join_tiles<Fold>(shared, graph.rows, arguments, of_tiles, partition, tiles, carries);
      wait_for_previous_kernel();  // so that the end of this kernel is the end of both
      return;
    }
  }
  wait_for_previous_kernel();
  // Offsets lead to columns, and those to features. Each thread asks for a share of the last two, so that only one
  // trip to memory is waited for.
  const index_t sector = (index_t{blockIdx.x} * blockDim.x + thread_id()) * 32;
#pragma unroll
  for (const byte_range& each : plan.prefetched) {
    if (sector < each.bytes) prefetch(static_cast<const char*>(each.first) + sector);
  }
  fold_by_rows<Fold>(shared, graph, arguments, plan);
}

}  // namespace heddle::detail
