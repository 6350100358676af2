#pragma once

#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/common/tile_grid.cuh>
#include <heddle/detail/pairwise_distance/problem.cuh>
#include <heddle/thread/distance.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/permute.cuh>

// In three dimensions the points fit in registers. With no barrier, the first stores leave while the other
// distances are still being worked out. Rows that are four apart are misaligned alike, so a warp takes every fourth and
// moves its columns to where packets start.

namespace heddle::detail {

struct tile_3d {
  static constexpr int dimensions = 3;
  static constexpr int threads = 128;
  static constexpr int own_rows = 8;
  static constexpr int own_columns = 4;
  static constexpr int row_step = threads / warp_size;
  static constexpr int rows = row_step * own_rows;
  static constexpr int columns = warp_size * own_columns;
  static_assert(row_step % own_columns == 0);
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
  constexpr int wide = tile_3d::own_columns;
  const auto load = [](const auto& points, index_t i, real(&to)[3]) {
    const auto* from = &points(larger<index_t>(smaller(i, points.rows - 1), 0), 0);
#pragma unroll
    for (int k = 0; k < 3; ++k) to[k] = convert<real>(from[k * points.column_stride]);
  };
  const auto [b, top, left] = tiles[first_tile + blockIdx.x];
  const index_t i = top + thread_id() / warp_size;
  const auto misalignment = static_cast<int>(reinterpret_cast<std::uintptr_t>(&d[b](i, 0)) / sizeof(D) % wide);
  const index_t j = left + lane_id() * wide - misalignment;

  real own_p[3];
  real q[wide][3];
  load(pairs.p[b], i + lane_id() % tile_3d::own_rows * tile_3d::row_step, own_p);
  const auto those = pairs.q[b];
#pragma unroll
  for (int c = 0; c < wide; ++c) load(those, j + c, q[c]);

  const matrix<D> to = d[b].from(i, j);
  const int rows = ceil_div(count_before(to.rows, 0, tile_3d::rows), tile_3d::row_step);
  const int first = count_before(-j, 0, wide);
  const int end = count_before(to.columns, 0, wide);
  const auto output = [&, b = b](int r, int c, real distance) {
    return convert<D>(call_on_device(epilogue, b, i + r * tile_3d::row_step, j + c, distance));
  };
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
      for (int cell = 0; cell < rows * wide; ++cell) {
        const int row = cell / wide * tile_3d::row_step;
        const int c = cell % wide;
        if (c < first || c >= end) continue;
        const real distance = thread::distance<real>(pairs.metric, pairs.p[b].row(i + row), those.row(j + c), 3);
        to(row, c) = output(cell / wide, c, distance);
      }
      return;
    }
  }
  D* at = to.data;
#pragma unroll 1
  for (int r = 0; r < rows; ++r, at += to.row_stride * tile_3d::row_step) {
    const real p[] = {warp::permute(own_p[0], r), warp::permute(own_p[1], r), warp::permute(own_p[2], r)};
    real distances[wide];
#pragma unroll
    for (int c = 0; c < wide; ++c) distances[c] = measure(pairs.metric, p, q[c]);
    if (end - first == wide) {
      thread::packet<D, wide> run;
#pragma unroll
      for (int c = 0; c < wide; ++c) run.set(c, output(r, c, distances[c]));
      run.store(at);
    } else {
#pragma unroll
      for (int c = 0; c < wide; ++c) {
        if (first <= c && c < end) at[c] = output(r, c, distances[c]);
      }
    }
  }
}

template <class Pairs, class D>
bool suits_tile_3d(const Pairs& pairs, const matrix_set<D>& d) {
  return pairs.p.first.columns == tile_3d::dimensions && d.first.column_stride == 1;
}

template <class Pairs, class D, class Epilogue>
static void store_3d(gpu_context& call, const Pairs& pairs, const matrix_set<D>& d, const Epilogue& epilogue) {
  matrix_set<D> covered = d;
  if (!d.rows_align_to(tile_3d::own_columns)) covered.first.columns += tile_3d::own_columns - 1;
  const tile_grid<tile_3d::rows, tile_3d::columns> tiles(covered);
  call.launch_jobs(store_3d_kernel<Pairs, D, Epilogue>, {tiles.size(), tile_3d::threads}, pairs, d, epilogue, tiles);
}

}  // namespace heddle::detail
