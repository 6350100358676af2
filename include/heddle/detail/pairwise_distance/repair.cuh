#pragma once

#include <heddle/block/storage.cuh>
#include <heddle/detail/pairwise_distance/expansion.cuh>
#include <heddle/detail/pairwise_distance/single_pairs.cuh>
#include <heddle/detail/pairwise_distance/strips.cuh>

namespace heddle::detail {

template <class Real>
using repair_tile = tile<pair_marks::strip_rows, tile_summaries<Real>::size>;

/// A warp takes its marked pairs one by one while they are at most this share of its part of a tile.
HEDDLE_DEVICE constexpr int max_sparse_share(bool has_packets) { return has_packets ? 8 : 16; }

/// This thread's marks in a tile, row by row, less those of pairs that do not exist.
template <class Tile, class Pairs>
HEDDLE_DEVICE std::uint64_t own_marks(const Pairs& pairs, const pair_marks& marks, index_t b, index_t i, index_t j) {
  constexpr int columns = Tile::own_columns;
  const int rows = count_before(pairs.p.first.rows, i + Tile::row(0), Tile::own_rows);
  const int used = ceil_div(count_before(pairs.q.first.rows, j + lane_id(), columns * warp_size), warp_size);
  std::uint64_t all = 0;
#pragma unroll
  for (int r = 0; r < Tile::own_rows; ++r) {
    if (r >= rows) break;
    const auto words = thread::packet<unsigned, columns>::load(marks.bits_of(b, i + Tile::row(r)) + j / warp_size);
    unsigned own = 0;
#pragma unroll
    for (int c = 0; c < columns; ++c) own |= (words[c] >> lane_id() & 1) << c;
    all |= std::uint64_t{own & ((1U << used) - 1)} << r * columns;
  }
  return all;
}

/// A block walks along a span of a strip, and hands the sink the marked pairs. A tile with many goes whole, unless
/// IsConsistent asks that a distance depend on its two points alone.
template <class Pairs, class Sink, bool IsConsistent>
static __global__ void __launch_bounds__(distance_threads, min_blocks_per_sm(2))
    repair_kernel(index_t first_job, const __grid_constant__ pair_evaluator<Pairs> evaluate,
                  const __grid_constant__ pair_marks marks, const __grid_constant__ Sink sink,
                  const __grid_constant__ strip_plan plan) {
  using real = typename Pairs::real;
  constexpr int width = repair_tile<real>::second;
  using tile = block::distance_tile<real, pair_marks::strip_rows, width>;
  constexpr int cells = tile::own_rows * tile::own_columns;
  wait_for_previous_kernel();
  launch_dependents();
  const Pairs& pairs = evaluate.pairs;
  const strip_plan::place at = plan[first_job + blockIdx.x];
  typename Sink::state states[tile::own_rows];
  for (auto& each : states) each = sink.identity();
  bool has_any = false;

  const auto repair = [&](index_t j, bool has_bits) {
    std::uint64_t own = has_bits ? own_marks<tile>(pairs, marks, at.b, at.i, j) : 0;
    bool is_dense = false;
    local_array<real, cells> memory;
    volatile real* const dense = memory.data();
    if constexpr (!IsConsistent) {
      const int weight = warp::all_sum(__popcll(own)) * max_sparse_share(evaluate.has_packets());
      is_dense = __syncthreads_or(int{weight > cells * warp_size}) != 0;
      if (is_dense) {
        typename tile::distances all;
        tile::compute(block::dynamic_storage<typename tile::storage>(), pairs.p[at.b].from(at.i, 0),
                      pairs.q[at.b].from(j, 0), pairs.metric, all);
        for_each_cell<tile::own_rows, tile::own_columns>(
            [&](int r, int c) { dense[r * tile::own_columns + c] = all[r][c]; });
      }
    }
#pragma unroll 1
    for (; any_lane(own != 0); own &= own - 1) {
      const int cell = larger(__ffsll(static_cast<long long>(own)) - 1, 0);
      const index_t row = at.i + tile::row(cell / tile::own_columns);
      const index_t column = j + tile::column(cell % tile::own_columns);
      const real distance = is_dense ? dense[cell] : evaluate(own != 0, at.b, row, column);
      if (own != 0) sink.add_pair(states[cell / tile::own_columns], at.b, row, column, distance);
      has_any = true;
    }
  };

  const index_t end = ceil_div<index_t>(at.columns.end, width);
#pragma unroll 1
  for (index_t first = at.columns.first / width; first < end; first += warp_size) {
    unsigned flags = 0;
    if (first + lane_id() < end) flags = marks.flags != nullptr ? marks.flags_of(at.b, at.i)[first + lane_id()] : ~0U;
#pragma unroll 1
    for (unsigned left = __ballot_sync(all_lanes, int{flags != 0}); left != 0; left &= left - 1) {
      const int next = __ffs(static_cast<int>(left)) - 1;
      repair((first + next) * width, (warp::permute(flags, next) >> tile::row(0) / 16 * 8 & 1) != 0);
    }
  }

#pragma unroll 1
  for (int r = 0; r < count_before(pairs.p.first.rows, at.i + tile::row(0), tile::own_rows); ++r) {
    const auto all = has_any ? warp::all_reduce(states[r], sink, warp::lane_group{warp_size}) : sink.identity();
    if (lane_id() == 0) sink.finish_span(at.b, at.i + tile::row(r), at.span, all);
  }
}

template <class Pairs>
strip_plan plan_repair(const device_state& device, const Pairs& band) {
  using shape = repair_tile<typename Pairs::real>;
  return {device, band, shape{}, shape::second};
}

/// The sink has a reducer's `state`, identity() and combine(), and add_pair() and finish_span().
template <bool IsConsistent, class Pairs, class Sink>
static void repair(gpu_context& call, const Pairs& band, const pair_marks& marks, const strip_plan& plan,
                   const Sink& sink) {
  using real = typename Pairs::real;
  constexpr std::size_t bytes =
      IsConsistent ? 0 : sizeof(distance_storage<real, pair_marks::strip_rows, repair_tile<real>::second>);
  call.launch_jobs(repair_kernel<Pairs, Sink, IsConsistent>, dependent(call, {plan.jobs, distance_threads, bytes}),
                   pair_evaluator<Pairs>(band), marks, sink, plan);
}

}  // namespace heddle::detail
