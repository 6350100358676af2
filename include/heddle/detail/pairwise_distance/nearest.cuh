#pragma once

#include <heddle/block/storage.cuh>
#include <heddle/detail/pairwise_distance/engines.cuh>
#include <heddle/warp/nearest.cuh>

namespace heddle::detail {

/// The engine's values become distances by `last.finish`, which only the few that come near a list need.
template <class Real, class D, class Index, class Last>
struct row_selection {
  using list = warp::nearest<Real>;

  row_set<D> distances;
  row_set<Index> indices;
  Last last;
  index_t spans, span_columns;
  list* partials;  ///< [rows of all the sets, spans, count], if there are several spans

  [[nodiscard]] HEDDLE_HOST_DEVICE int count() const { return static_cast<int>(distances.columns); }

  template <class List, class Column>
  HEDDLE_DEVICE void offer(List& to, Real value, Column column) const {
    to.offer(value, column, count(), [&](Real each) { return last.finish(each); });
  }

  template <class List>
  HEDDLE_DEVICE void write(index_t row, const List& own) const {
    if (lane_id() >= count()) return;
    distances[row][lane_id()] = convert<D>(own.index < 0 ? infinity<Real> : last.finish(own.value));
    indices[row][lane_id()] = static_cast<Index>(own.index);
  }

  /// Step (row, lane): a warp merges a row's spans.
  HEDDLE_DEVICE void operator()(index_t at) const {
    warp::nearest<Real, index_t> all;
    const list* own = partials + at / warp_size * spans * count();
    for (index_t first = 0; first < spans * count(); first += warp_size) {
      const index_t place = first + lane_id();
      const list each = place < spans * count() ? own[place] : list{};
      offer(all, each.value, place / count() * span_columns + each.index);
    }
    write(at / warp_size, all);
  }
};

template <class Engine>
struct selection_storage {
  typename Engine::storage engine;
  warp::nearest<typename Engine::real> lists[Engine::rows][warp_size];
};

/// A block walks along a span of a strip, and each warp keeps a list for each of its rows.
template <class Engine, class Selection>
static __global__ void __launch_bounds__(distance_threads, min_blocks_per_sm(Engine::row_kernel_blocks))
    select_nearest_kernel(index_t first_job, const __grid_constant__ Engine engine,
                          const __grid_constant__ Selection selection, strip_plan plan) {
  using tile = typename Engine::template tile<1>;  // so that the lanes offer their columns in order
  using real = typename Engine::real;
  auto& shared = block::dynamic_storage<selection_storage<Engine>>();
  const index_t rows = engine.pairs.p.first.rows;

  const strip_plan::place at = plan[first_job + blockIdx.x];
  const index_t i = at.strip * Engine::rows;
  const index_t first = at.span * plan.span_columns;
  const int own_rows = static_cast<int>(smaller<index_t>(rows - i - tile::row(0), tile::own_rows));
  const int columns = static_cast<int>(smaller(engine.pairs.q.first.rows - first, plan.span_columns));
  Engine::start(shared.engine);
  auto* lists = shared.lists + tile::row(0);
  for (int r = 0; r < own_rows; ++r) lists[r][lane_id()] = {};

  for (int j = 0; j < columns; j += Engine::columns) {
    typename tile::distances own;
    engine.template compute<1, /*Consistent=*/true>(shared.engine, at.b, i, first + j, own);
#pragma unroll
    for (int r = 0; r < tile::own_rows; ++r) {
      if (r >= own_rows) break;
      typename Selection::list list = lists[r][lane_id()];
      real least = own[r][0];
#pragma unroll
      for (const real each : own[r]) least = std::fmin(least, each);
      if (__all_sync(all_lanes, least >= warp::permute(list.value, selection.count() - 1))) continue;
#pragma unroll 1
      for (int c = 0; c < tile::own_columns; ++c) {
        real value = own[r][0];
#pragma unroll
        for (int other = 1; other < tile::own_columns; ++other) value = c == other ? own[r][other] : value;
        selection.offer(list, j + tile::column(c) < columns ? value : not_a_number<real>, j + tile::column(c));
      }
      lists[r][lane_id()] = list;
    }
  }

  for (int r = 0; r < own_rows; ++r) {
    const index_t row = at.b * rows + i + tile::row(r);
    if (plan.spans == 1) {
      selection.write(row, lists[r][lane_id()]);
    } else if (lane_id() < selection.count()) {
      selection.partials[(row * plan.spans + at.span) * selection.count() + lane_id()] = lists[r][lane_id()];
    }
  }
}

template <class Engine, class D, class Index, class Last>
static void select_nearest(gpu_context& call, const Engine& engine, const row_set<D>& distances,
                           const row_set<Index>& indices, const Last& last) {
  using selection = row_selection<typename Engine::real, D, Index, Last>;
  const strip_plan plan(call, engine);
  const index_t rows = distances.rows.size;
  const auto partials =
      call.scratch<typename selection::list>(plan.spans > 1 ? rows * plan.spans * distances.columns : 0);
  const selection all{distances, indices, last, plan.spans, plan.span_columns, partials.get()};
  call.launch_jobs(select_nearest_kernel<Engine, selection>,
                   {plan.jobs, distance_threads, sizeof(selection_storage<Engine>)}, engine, all, plan);
  if (plan.spans > 1) for_each_index(call, rows * warp_size, all);
}

template <index_t Dimensions, class Pairs, class D, class Index, class Tile>
static void run_nearest_neighbors(gpu_context& call, const Pairs& pairs, const row_set<D>& distances,
                                  const row_set<Index>& indices, Tile choice) {
  if constexpr (std::is_same_v<typename Pairs::metric_type, euclidean>) {
    const point_pairs<typename Pairs::element, squared_euclidean> squares{pairs.p, pairs.q, {}};
    with_row_engine<Dimensions>(call, squares, choice, /*takes_root=*/true, [&](const auto& engine) {
      select_nearest(call, engine, distances, indices, pairs.metric);
    });
  } else {
    with_row_engine<Dimensions>(call, pairs, choice, /*takes_root=*/false, [&](const auto& engine) {
      select_nearest(call, engine, distances, indices, /*last=*/squared_euclidean{});  // whose finish changes nothing
    });
  }
}

}  // namespace heddle::detail
