#pragma once

#include <numeric>

#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/logsumexp/across_rows.cuh>
#include <heddle/detail/logsumexp/along_rows.cuh>
#include <heddle/detail/logsumexp/cpu.cuh>
#include <heddle/detail/logsumexp/short_rows.cuh>

namespace heddle::detail {

/// The tuning table: threads per contiguous row, by its length in packets. Each has four loads in flight.
constexpr int logsumexp_lanes(index_t packets) {
  if (packets <= 8) return 1;
  if (packets <= 128) return 8;
  return packets <= 2048 ? 32 : logsumexp_threads;
}

/// Short rows are staged, unless they come in whole rounds of packets.
template <class T>
constexpr bool is_staged_length(index_t length) {
  const bool is_short = length > 0 && length * index_t{sizeof(T)} < 1024;
  return is_short && length % (4 * packet_size<T> * logsumexp_lanes(length / packet_size<T>)) != 0;
}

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
    merge_segments_kernel(const __grid_constant__ segment_states<T> parts,
                          const __grid_constant__ row_results<accumulator_t<T>, Y> results) {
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
    if (lane == 0 && row == first + thread_id() / Lanes) results.write(row, state);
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
  launch(segmented_rows<Rows, Y>{x, {{}, states.get()}, count, length});

  const matrix<const T> leftovers{x.data + x.columns * x.stride, rows, whole.x.columns % folds, 1, rows};
  const auto merge = [&](auto kernel, int lanes) {
    call.launch(kernel, dependent(call, {ceil_div<index_t>(rows * lanes, logsumexp_threads), logsumexp_threads}),
                segment_states<T>{states.get(), rows, count, folds, leftovers}, whole.results);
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
  constexpr index_t step = 64 * logsumexp_threads;
  const index_t wanted = ceil_div(call.device().multiprocessors * blocks_per_multiprocessor, blocks_for(1));
  const index_t segments = smaller(wanted, rows.x.columns / step);
  split_and_merge(call, rows, 1, segments > 2 ? segments : 1, step, [&](const Segments& split) {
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

/// Length is the rows' length if the view's type fixes it, else -1.
template <index_t Length, class T, class Prologue, class Y, class Tile>
static void find_row_states(gpu_context& call, const loaded_set<T, Prologue>& x,
                            const row_results<accumulator_t<T>, Y>& results, Tile choice) {
  constexpr int wide = packet_size<T>;
  const segmented_rows<loaded_set<T, Prologue>, Y> rows{x, results, 1, x.columns};
  if (x.stride != 1) {
    // Folding makes whole packets of any number of rows. It costs states, so the rows must be long.
    const bool may_fold = is_absent<Prologue> && x.rows.has_step(1) && x.stride == x.rows.size && x.columns >= 2048;
    if (is_aligned(x.data, packet_bytes) && (may_fold || (x.stride % wide == 0 && x.rows.has_runs_of(wide)))) {
      logsumexp_across_rows<wide>(call, rows, wide / static_cast<int>(std::gcd<index_t>(x.stride, wide)));
    } else {
      logsumexp_across_rows<1>(call, rows, 1);
    }
    return;
  }
  if constexpr (is_absent<Tile> && (Length < 0 || is_staged_length<T>(Length))) {
    if (is_staged_length<T>(x.columns) && x.rows.has_step(x.columns) && results.is_even()) {
      logsumexp_short_rows(call, x, results);
      return;
    }
  }
  if constexpr (!is_absent<Tile> || Length >= 0) {
    logsumexp_along_rows(call, rows, value_or(choice, tile<logsumexp_lanes(Length / wide), 4>{}));
  } else {
    const int lanes = logsumexp_lanes(x.columns / wide);
    if (lanes == 1) logsumexp_along_rows(call, rows, tile<1, 4>{});
    if (lanes == 8) logsumexp_along_rows(call, rows, tile<8, 4>{});
    if (lanes == 32) logsumexp_along_rows(call, rows, tile<32, 4>{});
    if (lanes == logsumexp_threads) logsumexp_along_rows(call, rows, tile<logsumexp_threads, 4>{});
  }
}

template <index_t Length, class T, class Prologue, class Y, class Tile>
static void run_logsumexp(gpu_context& call, const row_set<const T>& x, const Prologue& prologue,
                          const element_set<Y>& y, Tile choice) {
  find_row_states<Length>(call, loaded_set<T, Prologue>{x, prologue}, row_results<accumulator_t<T>, Y>{y}, choice);
}

}  // namespace heddle::detail
