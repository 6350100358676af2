#pragma once

#include <numeric>

#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/logsumexp/across_rows.cuh>
#include <heddle/detail/logsumexp/along_rows.cuh>
#include <heddle/detail/logsumexp/run_pass.cuh>
#include <heddle/detail/logsumexp/short_rows.cuh>

namespace heddle::detail {

/// Where the states of a row's segments lie. If the rows were folded, row r also owns those of r + rows and so on, and
/// the `leftovers` that did not make a whole fold.
template <class T>
struct segment_states {
  const thread::softmax_state<accumulator_t<T>>* states;
  index_t rows, count;
  int folds;
  matrix<const T> leftovers;
};

/// Lanes threads merge the states of a row's segments.
template <class T, class Y, int Lanes>
static __global__ void __launch_bounds__(logsumexp_threads)
    merge_segments_kernel(const __grid_constant__ segment_states<T> parts, const __grid_constant__ element_set<Y> y) {
  using real = accumulator_t<T>;
  constexpr index_t groups = logsumexp_threads / Lanes;
  const int lane = thread_id() % Lanes;
  wait_for_previous_kernel();
  for (index_t first = blockIdx.x * groups; first < parts.rows; first += gridDim.x * groups) {
    const index_t row = smaller(first + thread_id() / Lanes, parts.rows - 1);
    thread::softmax_state<real> state;
#pragma unroll 1
    for (index_t i = lane; i < parts.leftovers.columns; i += Lanes) state.push(convert<real>(parts.leftovers(row, i)));
    // Both are powers of two, and the lanes are no fewer.
    const auto* own = parts.states + (lane % parts.folds * parts.rows + row) * parts.count;
#pragma unroll 4
    for (index_t i = lane / parts.folds; i < parts.count; i += Lanes / parts.folds) state.merge(own[i]);
    state = merge_group<Lanes>(state);
    if (lane == 0 && row == first + thread_id() / Lanes) y[row] = logsumexp_as<Y>(state);
  }
}

/// Interleaved rows that fill their memory, seen as `folds` times as many that are that much shorter.
template <class Rows>
Rows fold_rows(Rows x, int folds) {
  if (folds == 1) return x;
  const index_t count = x.rows.size * folds;
  x.rows = {};
  x.rows.append(count, 1);
  x.stride = count;
  x.columns /= folds;
  return x;
}

/// Runs `launch(rows)` on the folded rows. With several folds or segments, whose lengths are multiples of `step`, it
/// merges their results in a second pass.
template <class Rows, class Y, class Launch>
static void split_and_merge(gpu_context& call, const segmented_rows<Rows, Y>& whole, int folds, index_t segments,
                            index_t step, Launch launch) {
  using T = typename Rows::element;
  if (segments <= 1 && folds == 1) {
    launch(whole);
    return;
  }
  const Rows x = fold_rows(whole.x, folds);
  const index_t rows = whole.x.rows.size;
  const index_t length = round_up(ceil_div(x.columns, larger<index_t>(segments, 1)), step);
  const index_t count = ceil_div(x.columns, length);
  const auto states = call.scratch<thread::softmax_state<typename Rows::real>>(x.rows.size * count);
  launch(segmented_rows<Rows, Y>{x, {}, states.get(), count, length});

  const matrix<const T> leftovers{x.data + x.columns * x.stride, rows, whole.x.columns % folds, 1, rows};
  const auto merge = [&](auto kernel, int lanes) {
    call.launch(kernel, dependent(call, {ceil_div<index_t>(rows * lanes, logsumexp_threads), logsumexp_threads}),
                segment_states<T>{states.get(), rows, count, folds, leftovers}, whole.y);
  };
  if (count * folds > 64) {
    merge(merge_segments_kernel<T, Y, logsumexp_threads>, logsumexp_threads);
  } else {
    merge(merge_segments_kernel<T, Y, 8>, 8);
  }
}

template <class Segments, int Lanes, int Loads>
static void logsumexp_along_rows(gpu_context& call, const Segments& rows, tile<Lanes, Loads> /*tile*/) {
  static_assert((is_lane_group<Lanes> || Lanes == logsumexp_threads) && Loads >= 1 && Loads <= 8,
                "heddle::logsumexp: tile<Lanes, Loads> needs a power of two up to 32, or 256, and 1 to 8");
  const auto blocks_for = [&](index_t count) {
    return ceil_div<index_t>(rows.x.rows.size * count, logsumexp_threads / Lanes);
  };
  constexpr index_t blocks_per_multiprocessor = 24;
  constexpr index_t usual_segment = 64 * logsumexp_threads;
  constexpr index_t least_segment = 8 * logsumexp_threads;
  constexpr index_t step = index_t{Lanes} * Loads * packet_size<typename Segments::element>;
  const auto segments_for = [&](index_t blocks_per_sm, index_t least) {
    return smaller(ceil_div(call.device().multiprocessors * blocks_per_sm, blocks_for(1)), rows.x.columns / least);
  };
  // Segments are shorter than usual only while that gives idle multiprocessors work.
  const index_t usual = segments_for(blocks_per_multiprocessor, usual_segment);
  const index_t segments = usual > 2 ? larger(usual, segments_for(2, least_segment)) : 1;
  split_and_merge(call, rows, 1, segments, step, [&](const Segments& split) {
    call.launch(logsumexp_along_rows_kernel<Segments, Lanes, Loads>, {blocks_for(split.count), logsumexp_threads},
                split, divisor(split.count));
  });
}

template <int Run, class Segments>
static void logsumexp_across_rows(gpu_context& call, const Segments& rows, int folds) {
  // A strip of 512 bytes reads whole lines. More is for rows too short to share.
  constexpr int min_per_thread = 64;
  const index_t runs = rows.x.rows.size * folds / Run;
  const index_t columns = rows.x.columns / folds;
  index_t widest = Run > 1 ? warp_size : logsumexp_threads;
  while (widest < logsumexp_threads && columns * widest < min_per_thread * logsumexp_threads) widest *= 2;
  const index_t strips = ceil_div(runs, widest);
  const int width = static_cast<int>(ceil_div(runs, strips));
  const int depth = logsumexp_threads / width;
  const int threads = round_up(width * depth, warp_size);
  const auto kernel = logsumexp_across_rows_kernel<Segments, Run>;

  // Each segment costs a state for every row, so they are the fewest that nearly fill the last wave of blocks.
  // 1024 threads on each multiprocessor already saturate the memory.
  const index_t wave =
      smaller<index_t>(call.resident_blocks(kernel, threads), 1024 / threads * call.device().multiprocessors);
  const index_t max_segments = columns / (index_t{depth} * min_per_thread);
  index_t segments = smaller(larger<index_t>(wave / strips, 1), max_segments);
  while (segments < max_segments && 8 * strips * segments < 7 * round_up(strips * segments, wave)) ++segments;
  split_and_merge(call, rows, folds, segments, depth, [&](const Segments& split) {
    const index_t jobs = strips * split.count;
    call.launch(kernel, {jobs, threads}, split, width, depth, jobs, divisor(strips));
  });
}

/// Returns false, having done nothing, unless the rows interleave, and enough of them lie side by side.
template <class Segments>
static bool try_logsumexp_across_rows(gpu_context& call, const Segments& rows) {
  using T = typename Segments::element;
  constexpr int wide = packet_size<T>;
  const auto& x = rows.x;
  const bool is_wide =
      x.rows.has_runs_of(1) && x.rows.extent[x.rows.rank - 1] * index_t{sizeof(T)} >= least_bytes_across;
  // Folding makes whole packets of any number of rows. It costs states, so the rows must be long.
  const bool may_fold = is_absent<decltype(x.prologue)> && x.rows.has_step(1) && x.stride == x.rows.size &&
                        x.columns >= least_length_for_scratch;
  if (is_aligned(x.data, packet_bytes) && (may_fold || (is_wide && x.stride % wide == 0 && x.rows.has_runs_of(wide)))) {
    logsumexp_across_rows<wide>(call, rows, wide / static_cast<int>(std::gcd<index_t>(x.stride, wide)));
    return true;
  }
  if (!is_wide || x.columns < least_unpacked_length_across) return false;
  logsumexp_across_rows<1>(call, rows, 1);
  return true;
}

/// The same for contiguous rows, if they are long or come in whole rounds of packets. Length is theirs if the view's
/// type fixes it, and else -1.
template <index_t Length, class Segments>
static bool try_logsumexp_along_rows(gpu_context& call, const Segments& rows) {
  constexpr int wide = packet_size<typename Segments::element>;
  const int lanes = logsumexp_lanes(rows.x.columns / wide);
  const bool has_whole_rounds = rows.x.columns % (4 * wide * lanes) == 0 && rows.x.rows_align_to(wide);
  if (!has_whole_rounds && rows.x.columns < least_packets_along * wide) return false;
  if constexpr (Length >= 0) {
    logsumexp_along_rows(call, rows, tile<logsumexp_lanes(Length / wide), 4>{});
  } else {
    if (lanes == 1) logsumexp_along_rows(call, rows, tile<1, 4>{});
    if (lanes == 8) logsumexp_along_rows(call, rows, tile<8, 4>{});
    if (lanes == 32) logsumexp_along_rows(call, rows, tile<32, 4>{});
    if (lanes == logsumexp_threads) logsumexp_along_rows(call, rows, tile<logsumexp_threads, 4>{});
  }
  return true;
}

/// Since nothing is written back, lines that load straight into registers are faster so than through a box.
template <index_t Length, class T, class Y, class Prologue, class Tile>
static void run_logsumexp(gpu_context& call, const line_arrays& given, const element_set<Y>& y,
                          const Prologue& prologue, [[maybe_unused]] Tile choice) {
  const loaded_set<T, Prologue> x{as_rows<const T>(given.views[0], given.axis), prologue};
  const segmented_rows<loaded_set<T, Prologue>, Y> rows{x, y, nullptr, 1, x.columns};
  if (x.stride != 1) {
    if (try_logsumexp_across_rows(call, rows)) return;
  } else if constexpr (!is_absent<Tile>) {
    return logsumexp_along_rows(call, rows, choice);
  } else {
    if constexpr (sizeof(T) < 8 && Length <= most_short_length) {
      if (x.columns <= most_short_length && x.columns % short_row_chunk != 0 && x.rows.has_step(x.columns) &&
          y.offset.rank == 1) {
        return logsumexp_short_rows(call, x, strided<Y>{y.data, y.offset.size, y.offset.stride[0]});
      }
    }
    if (try_logsumexp_along_rows<Length>(call, rows)) return;
  }
  run_pass<T, Y>(call, given, logsumexp_pass<Y>{{}, y}, prologue);
}

}  // namespace heddle::detail
