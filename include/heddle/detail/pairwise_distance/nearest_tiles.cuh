#pragma once

#include <heddle/detail/pairwise_distance/select.cuh>

// Up to 32 neighbours from tiles of direct differences.

namespace heddle::detail {

/// Lets a tile leave out the root of the Euclidean distance, which only the few pairs that come near a list need.
template <class Real>
struct from_squares {
  static constexpr Real epsilon = std::numeric_limits<Real>::epsilon();
  euclidean metric;

  /// Every sum above this gives more than `distance`.
  [[nodiscard]] HEDDLE_DEVICE Real bound_for(Real distance) const {
    const Real square = distance * distance * (1 + 8 * epsilon);
    if (!(square < infinity<Real>)) return infinity<Real>;
    return distance == 0 ? Real{0} : larger(square, plain_range<Real>::min_sum) - static_cast<Real>(metric.eps);
  }

  /// Every sum below this gives less than `distance`.
  [[nodiscard]] HEDDLE_DEVICE Real floor_for(Real distance) const {
    const Real square = distance * distance * (1 - 8 * epsilon);
    const bool is_plain = distance > 0 && square < infinity<Real> && square > 4 * plain_range<Real>::min_sum;
    return is_plain ? square - static_cast<Real>(metric.eps) : -infinity<Real>;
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

/// In its place, for a tile that holds the distances themselves.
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

template <class Real, class Tile>
struct selection_storage {
  distance_storage<Real, Tile::first, Tile::second> tile;
  warp::candidate<Real> lists[Tile::first][warp_size];
  Real bounds[Tile::first];  ///< no signed value of a tile above this can enter the list
  shared_job job;
};

/// A block walks along a span of a strip, and each warp keeps a list for each of its rows.
template <class Pairs, class Tile, class Values, class Filter, class Lists>
static __global__ void __launch_bounds__(distance_threads,
                                         min_blocks_per_sm(row_kernel_blocks<typename Pairs::real, Tile>))
    nearest_tiles_kernel(index_t first_job, const __grid_constant__ Pairs pairs, const __grid_constant__ Values values,
                         const __grid_constant__ Filter filter, const __grid_constant__ Lists output,
                         const __grid_constant__ strip_plan plan) {
  using real = typename Pairs::real;
  using tile = block::distance_tile<real, Tile::first, Tile::second>;
  auto& shared = block::dynamic_storage<selection_storage<real, Tile>>();
  shared.job.set(plan[first_job + blockIdx.x], filter, output.n, Tile::first);
  const strip_plan::place& at = shared.job.at;
  const column_range& range = shared.job.range;
  const int columns = static_cast<int>(range.size());
  const auto own_rows = [&] { return count_before(output.n, at.i + tile::row(0), tile::own_rows); };
  auto* const lists = shared.lists + tile::row(0);
  real* const bounds = shared.bounds + tile::row(0);
  for (int r = 0; r < tile::own_rows; ++r) lists[r][lane_id()] = {};
  for (int r = lane_id(); r < tile::own_rows; r += warp_size) {
    bounds[r] = r < own_rows() ? infinity<real> : not_a_number<real>;
  }

  const auto update = [&](int r, int j, real(&own)[tile::own_columns]) {
    const index_t i = at.i + tile::row(r);
    auto list = warp::top_k<real>::resume(output.count(), lists[r][lane_id()]);
    const auto bound = [&] {
      return output.sign < 0 ? -values.floor_for(-list.last().value) : values.bound_for(list.last().value);
    };
    list.offer_up_to(own, bound, [&](int c, real value) -> warp::candidate<real> {
      const index_t column = range.first + j + tile::column(c);
      if (column >= range.end || !filter.keeps_on_device(at.b, i, column)) return {};
      return {output.sign * values.distance_for(output.sign * value, pairs, at.b, i, column),
              static_cast<int>(column - at.columns.first)};
    });
    list.for_each([&](int place, const warp::candidate<real>& each) { lists[r][place] = each; });
    if (lane_id() == 0) bounds[r] = bound();
  };

  for_each_scrambled(ceil_div(columns, Tile::second), [&](int piece) {
    const int j = piece * Tile::second;
    typename tile::distances own;
    __syncwarp();
    tile::compute(shared.tile, pairs.p[at.b].from(at.i, 0), pairs.q[at.b].from(range.first + j, 0), pairs.metric, own);
    if (output.sign < 0) {
      for_each_cell<tile::own_rows, tile::own_columns>([&](int r, int c) {
        own[r][c] = -own[r][c];
        fence_registers(own[r][c]);  // keeps this a branch, which most calls skip
      });
    }
    // The few rows that come near their lists wait in local memory, so that one copy of the update serves all.
    local_array<real, tile::own_rows * tile::own_columns> memory;
    volatile real* const waiting = memory.data();
    unsigned near[ceil_div(tile::own_rows, 32)] = {};
#pragma unroll
    for (int r = 0; r < tile::own_rows; ++r) {
      real least = own[r][0];
#pragma unroll
      for (const real each : own[r]) least = std::fmin(least, each);
      if (!any_lane(least <= bounds[r])) continue;
      near[r / 32] |= 1U << r % 32;
#pragma unroll
      for (int c = 0; c < tile::own_columns; ++c) waiting[r * tile::own_columns + c] = own[r][c];
    }
    __syncwarp();  // the updates write the bounds
#pragma unroll
    for (int first = 0; first < tile::own_rows; first += 32) {
#pragma unroll 1
      for (unsigned left = near[first / 32]; left != 0; left &= left - 1) {
        const int r = first + __ffs(static_cast<int>(left)) - 1;
        real row[tile::own_columns];
#pragma unroll
        for (int c = 0; c < tile::own_columns; ++c) row[c] = waiting[r * tile::own_columns + c];
        update(r, j, row);
      }
    }
  });

#pragma unroll 1
  for (int r = 0; r < own_rows(); ++r) {
    output.write(at.b, at.i + tile::row(r), at.span, warp::top_k<real>::resume(output.count(), lists[r][lane_id()]));
  }
}

/// Spans that fill whole waves of blocks, and no more of those than pay, since each span fills its lists anew.
template <class Pairs, class Tile>
strip_plan plan_nearest_tiles(const device_state& device, const Pairs& pairs, index_t count) {
  constexpr index_t instructions_to_fill = 6000;  // for each row and place
  const index_t resident = index_t{row_kernel_blocks<typename Pairs::real, Tile>} * device.multiprocessors;
  const index_t strips = pairs.p.batch.size * ceil_div<index_t>(pairs.p.first.rows, Tile::first);
  const auto plan_for = [&](index_t waves) {
    return strip_plan(pairs.p.batch.size, pairs.p.first.rows, pairs.q.first.rows, Tile::first, Tile::second,
                      larger<index_t>(waves * resident / strips, 1) * strips);
  };
  const auto cost_of = [&](const strip_plan& plan) {
    const index_t walk = plan.span_columns * (2 * pairs.p.first.columns + 4);
    return ceil_div(plan.jobs, resident) * (walk + instructions_to_fill * count);
  };
  strip_plan best = plan_for(1);
  for (index_t waves = 2; waves <= 4; ++waves) {
    if (const strip_plan other = plan_for(waves); cost_of(other) < cost_of(best)) best = other;
  }
  return best;
}

template <class Pairs, class Tile, class Filter, class Lists>
static void nearest_in_tiles(gpu_context& call, const Pairs& pairs, Tile /*tile*/, const Filter& filter,
                             const Lists& lists) {
  using real = typename Pairs::real;
  const strip_plan plan = plan_nearest_tiles<Pairs, Tile>(call.device(), pairs, lists.count());
  const auto partials = call.scratch<typename Lists::partial>(lists.partials_for(lists.n, plan.spans));
  const Lists output = lists.band(0, lists.n, plan, partials.get());
  const auto launch = [&](const auto& measured, const auto& values) {
    call.launch_jobs(
        nearest_tiles_kernel<std::decay_t<decltype(measured)>, Tile, std::decay_t<decltype(values)>, Filter, Lists>,
        {plan.jobs, distance_threads, sizeof(selection_storage<real, Tile>)}, measured, values, filter, output, plan);
  };
  if constexpr (std::is_same_v<typename Pairs::metric_type, euclidean>) {
    launch(point_pairs<typename Pairs::element, squared_euclidean>{pairs.p, pairs.q, {}},
           from_squares<real>{pairs.metric});
  } else {
    launch(pairs, from_distances<real>{});
  }
  merge_spans(call, output);
}

}  // namespace heddle::detail
