#pragma once

#include <heddle/block/storage.cuh>
#include <heddle/detail/pairwise_distance/row_reduction.cuh>
#include <heddle/detail/pairwise_distance/store_3d.cuh>

// pairwise_reduce by direct differences.

namespace heddle::detail {

template <class Real, class Tile>
struct reduction_storage {
  distance_storage<Real, Tile::first, Tile::second> tile;
  shared_job job;
};

/// A block walks along a span of a strip, and each thread reduces its own distances of each row.
template <class Pairs, class Tile, class Reduction>
static __global__ void __launch_bounds__(distance_threads,
                                         min_blocks_per_sm(row_kernel_blocks<typename Pairs::real, Tile>))
    reduce_tiles_kernel(index_t first_job, const __grid_constant__ Pairs pairs,
                        const __grid_constant__ Reduction reduction, const __grid_constant__ strip_plan plan) {
  using tile = block::distance_tile<typename Pairs::real, Tile::first, Tile::second, widest_run<Tile>>;
  auto& shared = block::dynamic_storage<reduction_storage<typename Pairs::real, Tile>>();
  shared.job.set(plan[first_job + blockIdx.x], reduction.problem.filter, reduction.rows, Tile::first);
  const strip_plan::place& at = shared.job.at;
  const column_range& range = shared.job.range;
  const int own_rows = count_before(reduction.rows, at.i + tile::row(0), tile::own_rows);
  const int columns = static_cast<int>(range.size());
  typename Reduction::state states[tile::own_rows];
#pragma unroll
  for (auto& each : states) each = reduction.identity();

  for (int j = 0; j < columns; j += Tile::second) {
    typename tile::distances own;
    tile::compute(shared.tile, pairs.p[at.b].from(at.i, 0), pairs.q[at.b].from(range.first + j, 0), pairs.metric, own);
    const auto reducer = reduction.reducer_of(at.b);
    const auto add_tile = [&](auto exists) {
#pragma unroll
      for (int r = 0; r < tile::own_rows; ++r) {
        if (r >= own_rows) break;
        reduction.template add<tile::own_columns>(
            reducer, states[r], at.b, at.i + tile::row(r), exists,
            [&](int c) { return range.first + j + tile::column(c); }, [&](int c) { return own[r][c]; });
      }
    };
    if (j + Tile::second <= columns) {
      add_tile([](int /*c*/) { return true; });
    } else {
      add_tile([&](int c) { return tile::column(c) < columns - j; });
    }
  }

#pragma unroll
  for (int r = 0; r < tile::own_rows; ++r) {
    const auto all = warp::all_reduce(states[r], reduction, warp::lane_group{warp_size});
    if (lane_id() == 0 && r < own_rows) reduction.finish_span(at.b, at.i + tile::row(r), at.span, all);
  }
}

template <class Pairs, class Tile, class Problem>
static void reduce_tiles(gpu_context& call, const Pairs& pairs, Tile tile, const Problem& problem) {
  const strip_plan plan(call.device(), pairs, tile);
  reduce_in_spans(call, pairs, problem, plan.spans, [&](const row_reduction<Problem>& reduction) {
    call.launch_jobs(reduce_tiles_kernel<Pairs, Tile, row_reduction<Problem>>,
                     {plan.jobs, distance_threads, sizeof(reduction_storage<typename Pairs::real, Tile>)}, pairs,
                     reduction, plan);
  });
}

/// The rows that a lane keeps in registers, and the columns that it loads for them at once.
template <class Pairs, class Reduction>
inline constexpr int square_3d = sizeof(typename Reduction::state) <= 8 && sizeof(typename Pairs::real) == 4 &&
                                         !is_3d_metric<typename Pairs::metric_type>
                                     ? 8
                                     : 4;

template <class Pairs>
__device__ __noinline__ typename Pairs::real outlined_distance(const Pairs& pairs, index_t b, index_t i, index_t j) {
  return thread::distance<typename Pairs::real>(pairs.metric, pairs.p[b].row(i), pairs.q[b].row(j),
                                                pairs.p.first.columns);
}

/// In up to three dimensions, a group of lanes holds a few rows in registers and shares out their columns. There is no
/// shared memory, no barrier, and no tile to pad.
template <class Pairs, class Reduction>
static __global__ void __launch_bounds__(row_threads, min_blocks_per_sm(4))
    reduce_3d_kernel(index_t first_block, const __grid_constant__ Pairs pairs,
                     const __grid_constant__ Reduction reduction, const __grid_constant__ strip_plan plan,
                     lane_jobs jobs) {
  using real = typename Pairs::real;
  constexpr int side = square_3d<Pairs, Reduction>;
  constexpr bool rescales = may_need_rescaling<typename Pairs::metric_type>;
  const index_t job = jobs.own(first_block);
  const strip_plan::place at = plan[smaller(job, jobs.count - 1)];
  const int rows = job < jobs.count ? count_before(reduction.rows, at.i, side) : 0;
  const column_range range = rows > 0 ? reduction.problem.filter.narrowed(at.columns, at.i, rows) : column_range{};
  const auto reducer = reduction.reducer_of(at.b);
  const auto those = pairs.q[at.b];
  const auto load = [](const auto& points, index_t i, real(&to)[3], extreme_finder<real>& finder) {
#pragma unroll
    for (int k = 0; k < 3; ++k) {
      to[k] = k < points.columns ? convert<real>(points(i, k)) : 0;
      finder.add(to[k]);
    }
  };

  real p[side][3];
  typename Reduction::state states[side];
  extreme_finder<real> of_rows;
  const auto these = pairs.p[at.b];
#pragma unroll
  for (int r = 0; r < side; ++r) {
    load(these, smaller(at.i + r, these.rows - 1), p[r], of_rows);
    states[r] = reduction.identity();
  }
  const auto is_extreme = [&](const extreme_finder<real>& finder) {
    return rescales && (finder.found() || has_extreme_parameters<real>(pairs.metric));
  };
  const auto add = [&](auto count, index_t j, const auto& distance) {
#pragma unroll
    for (int r = 0; r < side; ++r) {
      if (r > 0 && r >= rows) break;
      reduction.template add<count()>(
          reducer, states[r], at.b, at.i + r, [](int /*c*/) { return true; }, [&](int c) { return j + c * jobs.lanes; },
          [&](int c) { return distance(r, c); });
    }
  };

  index_t j = range.first + jobs.lane();
  // With a step of 32 bits an address takes one instruction, and in the usual layout none.
  const bool is_packed = sizeof(real) == 4 && jobs.lanes == warp_size && those.columns == 3 && those.row_stride == 3 &&
                         those.column_stride == 1;
  const index_t step = jobs.lanes * those.row_stride * index_t{sizeof *those.data};
  const index_t end_of_squares = step <= UINT32_MAX ? range.end - (side - 1) * jobs.lanes : 0;
  real square[side][3] = {};
#pragma unroll 1
  for (; j < end_of_squares; j += side * jobs.lanes) {
    extreme_finder<real> finder = of_rows;
    if (is_packed) {
      const auto* const first = those.data + 3 * j;
      for_each_cell<side, 3>([&](int c, int k) { square[c][k] = convert<real>(first[3 * warp_size * c + k]); });
    } else {
#pragma unroll
      for (int k = 0; k < 3; ++k) {
        if (k >= those.columns) break;
        const std::uint64_t first = opaque(global_address(&those(j, k)));
#pragma unroll
        for (unsigned c = 0; c < side; ++c) {
          const std::uint64_t address = first + std::uint64_t{c} * static_cast<unsigned>(step);
          square[c][k] = convert<real>(*from_global_address<const typename Pairs::element>(address));
        }
      }
    }
    for_each_cell<side, 3>([&](int c, int k) { finder.add(square[c][k]); });
    if (is_extreme(finder)) break;
    add(cuda::std::integral_constant<int, side>{}, j,
        [&](int r, int c) { return measure(pairs.metric, p[r], square[c]); });
  }
#pragma unroll 1
  for (; j < range.end; j += jobs.lanes) {
    real q[3];
    extreme_finder<real> finder = of_rows;
    load(those, j, q, finder);
    add(cuda::std::integral_constant<int, 1>{}, j, [&](int r, int /*c*/) {
      return is_extreme(finder) ? outlined_distance(pairs, at.b, at.i + r, j) : measure(pairs.metric, p[r], q);
    });
  }

#pragma unroll
  for (int r = 0; r < side; ++r) {
    if (every_lane(r >= rows)) break;
    const auto all = warp::all_reduce(states[r], reduction, warp::lane_group{jobs.lanes});
    if (jobs.lane() == 0 && r < rows) reduction.finish_span(at.b, at.i + r, at.span, all);
  }
}

/// Zeros in place of missing coordinates change no built-in metric's sum.
template <class Pairs>
bool suits_reduce_3d(const Pairs& pairs) {
  using metric = typename Pairs::metric_type;
  const bool may_pad = is_additive<metric> || is_3d_metric<metric> || std::is_same_v<metric, chebyshev>;
  return pairs.p.first.columns == 3 || (pairs.p.first.columns < 3 && may_pad);
}

template <class Pairs, class Problem>
static void reduce_3d(gpu_context& call, const Pairs& pairs, const Problem& problem) {
  using reduction = row_reduction<Problem>;
  constexpr int side = square_3d<Pairs, reduction>;
  const index_t wanted_warps = index_t{64} * call.device().multiprocessors;
  const index_t m = pairs.q.first.rows;
  const strip_plan plan(pairs.p.batch.size, pairs.p.first.rows, m, side, side * warp_size, wanted_warps);
  const index_t columns = smaller(m / problem.filter.sets, plan.span_columns);
  const index_t for_work = smaller(wanted_warps / 4 * warp_size / plan.jobs, columns);
  const lane_jobs jobs{plan.jobs, lanes_for(larger(columns / (16 * side), for_work))};
  reduce_in_spans(call, pairs, problem, plan.spans, [&](const reduction& all) {
    call.launch_jobs(reduce_3d_kernel<Pairs, reduction>, {jobs.blocks(row_threads), row_threads}, pairs, all, plan,
                     jobs);
  });
}

}  // namespace heddle::detail
