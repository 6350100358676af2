#pragma once

#include <heddle/block/storage.cuh>
#include <heddle/core/cells.cuh>
#include <heddle/detail/pairwise_distance/engines.cuh>
#include <heddle/warp/nearest.cuh>

namespace heddle::detail {

/// Lets an engine leave out the root of the Euclidean distance, which only the few pairs that come near a list need.
template <class Real>
struct from_squares {
  static constexpr Real epsilon = std::numeric_limits<Real>::epsilon();
  euclidean metric;

  /// No sum from this on gives less than `distance`. It is NaN if there is no such bound.
  [[nodiscard]] HEDDLE_DEVICE Real bound_for(Real distance) const {
    const Real square = distance * distance * (1 + 8 * epsilon);
    if (!(square < infinity<Real>)) return not_a_number<Real>;
    return distance == 0 ? Real{0} : larger(square, plain_range<Real>::min_sum) - static_cast<Real>(metric.eps);
  }

  /// No sum up to this gives more than `distance`. Likewise NaN.
  [[nodiscard]] HEDDLE_DEVICE Real floor_for(Real distance) const {
    const Real square = distance * distance * (1 - 8 * epsilon);
    const bool is_plain = square < infinity<Real> && square > 4 * plain_range<Real>::min_sum;
    return is_plain ? square - static_cast<Real>(metric.eps) : not_a_number<Real>;
  }

  template <class Pairs>
  [[nodiscard]] HEDDLE_DEVICE Real distance_for(Real sum, const Pairs& pairs, index_t b, index_t i, index_t j) const {
    const Real distance = finish_from_zero(metric, sum);
    const bool is_spoilt = !is_trusted(distance, plain_range<Real>::min_distance) && !std::isnan(sum);
    return is_spoilt ? rescale(pairs, b, i, j, distance) : distance;
  }

 private:
  template <class Pairs>
  [[nodiscard]] __device__ __noinline__ Real rescale(const Pairs& pairs, index_t b, index_t i, index_t j,
                                                     Real fast) const {
    return rescaled_distance(metric, pairs.p[b].row(i), pairs.q[b].row(j), pairs.p.first.columns, fast);
  }
};

/// In its place, for an engine that gives the distances themselves.
template <class Real>
struct from_distances {
  [[nodiscard]] HEDDLE_DEVICE Real bound_for(Real distance) const { return distance; }
  [[nodiscard]] HEDDLE_DEVICE Real floor_for(Real distance) const { return distance; }

  template <class Pairs>
  [[nodiscard]] HEDDLE_DEVICE Real distance_for(Real distance, const Pairs& /*pairs*/, index_t /*b*/, index_t /*i*/,
                                                index_t /*j*/) const {
    return distance;
  }
};

/// Lists always keep the least. For the greatest, they and the bounds hold negated values.
template <class Real, class D, class Index, class Values, class Filter>
struct row_selection {
  using list = warp::nearest<Real>;

  row_set<D> distances;
  row_set<Index> indices;
  Values values;
  Filter filter;
  bool negates;
  index_t spans, span_columns;
  list* partials;  ///< [rows of all the sets, spans, count], if there are several spans

  [[nodiscard]] HEDDLE_HOST_DEVICE int count() const { return static_cast<int>(distances.columns); }

  [[nodiscard]] HEDDLE_DEVICE Real with_sign(Real value) const { return negates ? -value : value; }

  /// No value of the engine from this on can enter a list that ends with `last`.
  [[nodiscard]] HEDDLE_DEVICE Real bound_for(Real last) const {
    return negates ? -values.floor_for(-last) : values.bound_for(last);
  }

  /// What a list is offered for a value of the engine.
  template <class Pairs>
  [[nodiscard]] HEDDLE_DEVICE Real offer_for(Real value, const Pairs& pairs, index_t b, index_t i, index_t j) const {
    if (!Filter::keeps_all && (i >= pairs.p.first.rows || !filter.keeps_on_device(b, i, j))) return not_a_number<Real>;
    return with_sign(values.distance_for(with_sign(value), pairs, b, i, j));
  }

  template <class List>
  HEDDLE_DEVICE void write(index_t row, const List& own) const {
    if (lane_id() >= count()) return;
    distances[row][lane_id()] = convert<D>(with_sign(own.index < 0 ? infinity<Real> : own.value));
    indices[row][lane_id()] = static_cast<Index>(own.index);
  }

  /// Step (row, lane): a warp merges a row's spans.
  HEDDLE_DEVICE void operator()(index_t at) const {
    warp::nearest<Real, index_t> all;
    const list* own = partials + at / warp_size * spans * count();
    for (index_t first = 0; first < spans * count(); first += warp_size) {
      const index_t place = first + lane_id();
      const list each = place < spans * count() ? own[place] : list{};
      all.offer(each.value, place / count() * span_columns + each.index, count());
    }
    write(at / warp_size, all);
  }
};

template <class Engine>
struct selection_storage {
  typename Engine::storage engine;
  warp::nearest<typename Engine::real> lists[Engine::rows][warp_size];
  typename Engine::real bounds[Engine::rows];  ///< no value of the engine from this on can enter the list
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
  const auto exists = [&](int r) { return i + tile::row(r) < rows; };
  const int columns = static_cast<int>(smaller(engine.pairs.q.first.rows - first, plan.span_columns));
  Engine::start(shared.engine);
  auto* lists = shared.lists + tile::row(0);
  auto* bounds = shared.bounds + tile::row(0);
  for (int r = 0; r < tile::own_rows; ++r) lists[r][lane_id()] = {};
  for (int r = lane_id(); r < tile::own_rows; r += warp_size)
    bounds[r] = exists(r) ? not_a_number<real> : -infinity<real>;

  for (int j = 0; j < columns; j += Engine::columns) {
    __syncwarp();
    typename tile::distances own;
    engine.template compute<1, /*Consistent=*/true>(shared.engine, at.b, i, first + j, own);
    if (selection.negates)
      for_each_cell<tile::own_rows, tile::own_columns>([&](int r, int c) { own[r][c] = -own[r][c]; });
#pragma unroll
    for (int r = 0; r < tile::own_rows; ++r) {
      real least = own[r][0];
#pragma unroll
      for (const real each : own[r]) least = std::fmin(least, each);
      if (__all_sync(all_lanes, least >= bounds[r])) continue;
      typename Selection::list list = lists[r][lane_id()];
#pragma unroll 1
      for (int c = 0; c < tile::own_columns; ++c) {
        real value = own[r][0];
#pragma unroll
        for (int other = 1; other < tile::own_columns; ++other) value = c == other ? own[r][other] : value;
        const int column = j + tile::column(c);
        const bool is_near = column < columns && !(value >= bounds[r]);
        if (__any_sync(all_lanes, is_near) == 0) continue;
        list.offer(is_near ? selection.offer_for(value, engine.pairs, at.b, i + tile::row(r), first + column)
                           : not_a_number<real>,
                   column, selection.count());
      }
      lists[r][lane_id()] = list;
      __syncwarp();
      if (lane_id() == selection.count() - 1 && exists(r)) bounds[r] = selection.bound_for(list.value);
    }
  }

#pragma unroll 1
  for (int r = 0; r < tile::own_rows && exists(r); ++r) {
    const index_t row = at.b * rows + i + tile::row(r);
    if (plan.spans == 1) {
      selection.write(row, lists[r][lane_id()]);
    } else if (lane_id() < selection.count()) {
      selection.partials[(row * plan.spans + at.span) * selection.count() + lane_id()] = lists[r][lane_id()];
    }
  }
}

template <class Engine, class D, class Index, class Values, class Filter>
static void select_nearest(gpu_context& call, const Engine& engine, const row_set<D>& distances,
                           const row_set<Index>& indices, const Values& values, const Filter& filter, ranking order) {
  using selection = row_selection<typename Engine::real, D, Index, Values, Filter>;
  const strip_plan plan(call, engine);
  const index_t rows = distances.rows.size;
  const auto partials =
      call.scratch<typename selection::list>(plan.spans > 1 ? rows * plan.spans * distances.columns : 0);
  const selection all{distances,  indices,           values,        filter, order == largest,
                      plan.spans, plan.span_columns, partials.get()};
  call.launch_jobs(select_nearest_kernel<Engine, selection>,
                   {plan.jobs, distance_threads, sizeof(selection_storage<Engine>)}, engine, all, plan);
  if (plan.spans > 1) for_each_index(call, rows * warp_size, all);
}

template <index_t Dimensions, class Pairs, class D, class Index, class Filter, class Tile>
static void run_nearest_neighbors(gpu_context& call, const Pairs& pairs, const row_set<D>& distances,
                                  const row_set<Index>& indices, const Filter& filter, ranking order, Tile choice) {
  if constexpr (std::is_same_v<typename Pairs::metric_type, euclidean>) {
    const point_pairs<typename Pairs::element, squared_euclidean> squares{pairs.p, pairs.q, {}};
    with_row_engine<Dimensions>(call, squares, choice, /*takes_root=*/true, [&](const auto& engine) {
      select_nearest(call, engine, distances, indices, from_squares<typename Pairs::real>{pairs.metric}, filter, order);
    });
  } else {
    with_row_engine<Dimensions>(call, pairs, choice, /*takes_root=*/false, [&](const auto& engine) {
      select_nearest(call, engine, distances, indices, from_distances<typename Pairs::real>{}, filter, order);
    });
  }
}

}  // namespace heddle::detail
