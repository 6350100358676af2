#pragma once

#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/common/tile_grid.cuh>
#include <heddle/detail/pairwise_distance/problem.cuh>
#include <heddle/thread/distance.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/permute.cuh>

// In three dimensions the points fit in registers. With no barrier, the first stores leave while the other
// distances are still being worked out.

namespace heddle::detail {

struct tile_3d {
  static constexpr int dimensions = 3;
  static constexpr int threads = 128;
  static constexpr int own_rows = 8;
  static constexpr int own_columns = 4;
  static constexpr int rows = threads / warp_size * own_rows;
  static constexpr int columns = warp_size * own_columns;
};

template <class Metric, class Real>
HEDDLE_DEVICE Real measure(const Metric& metric, const Real (&p)[3], const Real (&q)[3]) {
  if constexpr (is_3d_metric<Metric>) {
    return metric.length(p[0] - q[0], p[1] - q[1], p[2] - q[2]);
  } else {
    return finish_finite(
        metric, metric.add(metric.add(metric.add(first_sum<Real>(metric), p[0], q[0]), p[1], q[1]), p[2], q[2]));
  }
}

template <class Pairs, class D, class Epilogue>
static __global__ void __launch_bounds__(tile_3d::threads)
    store_3d_kernel(index_t first_tile, const __grid_constant__ Pairs pairs, const __grid_constant__ matrix_set<D> d,
                    const __grid_constant__ Epilogue epilogue, tile_grid<tile_3d::rows, tile_3d::columns> tiles) {
  using real = typename Pairs::real;
  const auto load = [](const auto& points, index_t i, real(&to)[3]) {
    const auto* from = &points(smaller(i, points.rows - 1), 0);
#pragma unroll
    for (int k = 0; k < 3; ++k) to[k] = convert<real>(from[k * points.column_stride]);
  };
  const auto [b, top, left] = tiles[first_tile + blockIdx.x];
  const index_t i = top + thread_id() / warp_size * tile_3d::own_rows;
  const index_t j = left + lane_id() * tile_3d::own_columns;

  real own_p[3];
  real q[tile_3d::own_columns][3];
  load(pairs.p[b], i + lane_id() % tile_3d::own_rows, own_p);
  const auto those = pairs.q[b];
#pragma unroll
  for (int c = 0; c < tile_3d::own_columns; ++c) load(those, j + c, q[c]);

  const matrix<D> to = d[b].from(i, j);
  const int rows = static_cast<int>(smaller<index_t>(to.rows, tile_3d::own_rows));
  if constexpr (may_need_rescaling<typename Pairs::metric_type>) {
    extreme_finder<real> finder;
#pragma unroll
    for (int k = 0; k < 3; ++k) {
      finder.add(own_p[k]);
#pragma unroll
      for (const auto& point : q) finder.add(point[k]);
    }
    if (__any_sync(all_lanes, finder.found() ? 1 : 0) != 0 || has_extreme_parameters<real>(pairs.metric)) {
#pragma unroll 1
      for (int cell = 0; cell < rows * tile_3d::own_columns && to.columns > 0; ++cell) {
        const int r = cell / tile_3d::own_columns;
        const int c = cell % tile_3d::own_columns;
        const real distance = thread::distance<real>(pairs.metric, pairs.p[b].row(i + r), those.row(j + c), 3);
        to(r, c) = convert<D>(call_on_device(epilogue, b, i + r, j + c, distance));
      }
      return;
    }
  }
  D* at = to.data;
#pragma unroll 1
  for (int r = 0; r < rows; ++r, at += to.row_stride) {
    const real p[] = {warp::permute(own_p[0], r), warp::permute(own_p[1], r), warp::permute(own_p[2], r)};
    if (to.columns <= 0) continue;
    thread::packet<D, tile_3d::own_columns> run;
#pragma unroll
    for (int c = 0; c < tile_3d::own_columns; ++c) {
      run.set(c, convert<D>(call_on_device(epilogue, b, i + r, j + c, measure(pairs.metric, p, q[c]))));
    }
    run.store(at);
  }
}

template <class Pairs, class D>
bool suits_tile_3d(const Pairs& pairs, const matrix_set<D>& d) {
  return pairs.p.first.columns == tile_3d::dimensions && d.rows_align_to(tile_3d::own_columns) &&
         d.first.columns % tile_3d::own_columns == 0;
}

template <class Pairs, class D, class Epilogue>
static void store_3d(gpu_context& call, const Pairs& pairs, const matrix_set<D>& d, const Epilogue& epilogue) {
  const tile_grid<tile_3d::rows, tile_3d::columns> tiles(d);
  call.launch_jobs(store_3d_kernel<Pairs, D, Epilogue>, {tiles.size(), tile_3d::threads}, pairs, d, epilogue, tiles);
}

}  // namespace heddle::detail
