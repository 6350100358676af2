#pragma once

#include <heddle/block/storage.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/logsumexp/launch.cuh>

namespace heddle::detail {

/// One lane's positions in a staged row: every `lanes`-th, from a start that puts neighbouring groups in other banks.
struct lane_positions {
  static constexpr int batch = 8;
  int length, lanes, lane, start;

  HEDDLE_DEVICE lane_positions(int length, int lanes)
      : length(length),
        lanes(lanes),
        lane(thread_id() & (lanes - 1)),
        start(lane + (lanes == 1 && length % 2 == 1 ? 0 : (thread_id() / lanes * (lanes - length) & 31) % length)) {}

  /// Calls visit(positions, items) a batch at a time. Past the end, a position is -1 and an item -inf.
  template <class Rows, class Visit>
  HEDDLE_DEVICE void for_each(const Rows& x, index_t row, const typename Rows::element* values, Visit visit) const {
    using real = typename Rows::real;
    int positions[batch];
    real items[batch];
    int done = 0;
    // A whole block starts at the front of its row, so most of its batches need no checks.
#pragma unroll 1
    for (; lanes == logsumexp_threads && done + batch * logsumexp_threads <= length;
         done += batch * logsumexp_threads) {
#pragma unroll
      for (int k = 0; k < batch; ++k) {
        positions[k] = thread_id() + done + k * logsumexp_threads;
        items[k] = x.value(row, positions[k], values[positions[k]]);
      }
      visit(positions, items);
    }
#pragma unroll 1
    for (; lane + done < length; done += batch * lanes) {
#pragma unroll
      for (int k = 0; k < batch; ++k) {
        const unsigned ahead = start + done + k * lanes;
        const bool exists = done + k * lanes < length - lane;
        positions[k] = exists ? static_cast<int>(smaller(ahead, ahead - length)) : -1;
        items[k] = exists ? x.value(row, positions[k], values[positions[k]]) : -infinity<real>;
      }
      visit(positions, items);
    }
  }
};

template <class Real>
using softmax_merger = block::logsumexp<Real, logsumexp_threads>;

template <class T>
struct staged_softmax_storage {
  typename softmax_merger<accumulator_t<T>>::storage merge;
  typename block::permute<T>::storage rows;  ///< as long as the launch says
};

/// A tile is read once, normalised where it lies, and written out.
template <bool Log, class Rows>
static __global__ void __launch_bounds__(logsumexp_threads, sizeof(typename Rows::real) == 8 ? 2 : 0)
    staged_softmax_kernel(const __grid_constant__ Rows x, const __grid_constant__ row_set<typename Rows::element> y,
                          row_staging staging) {
  using T = typename Rows::element;
  using real = typename Rows::real;
  auto& shared = block::dynamic_storage<staged_softmax_storage<T>>();
  block::permute<T> mover(shared.rows);
  const lane_positions share(static_cast<int>(x.columns), staging.lanes);

  for_each_staged_tile(x, staging, mover, [&](index_t first, int rows) {
#pragma unroll 1
    for (int done = 0; done < rows; done += logsumexp_threads / staging.lanes) {
      const int row = done + thread_id() / staging.lanes;
      T* values = mover.tile() + row * share.length;
      thread::softmax_state<real> state;
      if (row < rows) {
        share.for_each(x, first + row, values,
                       [&](const int* /*positions*/, const real(&items)[lane_positions::batch]) { state.push(items); });
      }
      state = staging.lanes > warp_size ? softmax_merger<real>::merge(shared.merge, state)
                                        : warp::logsumexp(state, warp::lane_group{staging.lanes});
      if (row >= rows) continue;
      const auto normalize = state.template normalizer<Log>();
      share.for_each(x, first + row, values, [&](const int* positions, const real* items) {
#pragma unroll
        for (int k = 0; k < lane_positions::batch; ++k) {
          if (positions[k] >= 0) values[positions[k]] = convert<T>(normalize(items[k]));
        }
      });
    }
    __syncthreads();
    mover.store(y[first].data, rows * share.length);
  });
}

/// Launches it and returns true, if the rows are contiguous and fit.
template <bool Log, class Rows, class T>
static bool try_staged_softmax(gpu_context& call, const Rows& x, const row_set<T>& y) {
  constexpr index_t min_single_row_bytes = 4096;  // of a row that makes a tile alone
  constexpr index_t long_row = 16384;  // a few such are better split over the device, and read again from its cache
  const bool dense = x.rows.has_step(x.columns) && y.rows.has_step(x.columns);
  const row_staging staging = plan_row_staging<T>(x.columns, sizeof(T) <= 4 ? 16 : 8, dense);
  const std::size_t bytes = staging.bytes + sizeof(typename softmax_merger<typename Rows::real>::storage);
  if (x.stride != 1 || y.stride != 1 || bytes > static_cast<std::size_t>(call.device().shared_bytes_per_block) ||
      (!dense && x.columns * index_t{sizeof(T)} < min_single_row_bytes) ||
      (x.columns >= long_row && x.rows.size < call.device().multiprocessors / 4)) {
    return false;
  }
  call.launch(staged_softmax_kernel<Log, Rows>,
              {ceil_div<index_t>(x.rows.size, staging.rows), logsumexp_threads, bytes}, x, y, staging);
  return true;
}

/// A step takes a few elements that are a warp apart, in the order in which they lie in x.
template <bool Log, class Rows, class Y>
struct normalize_elements {
  static constexpr int items = 4;
  Rows x;
  row_set<Y> y;
  const thread::softmax_state<typename Rows::real>* states;
  divisor by_faster;  ///< the columns if they are contiguous, else the rows

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t size() const { return x.rows.size * x.columns; }
  [[nodiscard]] index_t steps() const { return round_up<index_t>(ceil_div<index_t>(size(), items), warp_size); }

  HEDDLE_DEVICE void operator()(index_t at) const {
    const index_t first = at / warp_size * warp_size * items + at % warp_size;
    divisor::result places[items];  // the row and the position
    typename Rows::element raw[items] = {};
#pragma unroll
    for (int k = 0; k < items; ++k) {
      const auto [slower, faster] = by_faster.divide(first + k * warp_size);
      places[k] = {x.stride == 1 ? slower : faster, x.stride == 1 ? faster : slower};
      if (first + k * warp_size < size()) raw[k] = x[places[k].quotient][places[k].remainder];
    }
#pragma unroll
    for (int k = 0; k < items && first + k * warp_size < size(); ++k) {
      const auto [row, position] = places[k];
      y[row][position] = convert<Y>(states[row].template normalizer<Log>()(x.value(row, position, raw[k])));
    }
  }
};

template <index_t Length, bool Log, class T, class Prologue, class Y>
static void run_softmax(gpu_context& call, const row_set<const T>& from, const Prologue& prologue,
                        const row_set<Y>& y) {
  using rows_type = loaded_set<T, Prologue>;
  const rows_type x{from, prologue};
  if constexpr (std::is_same_v<T, Y>) {
    if (try_staged_softmax<Log>(call, x, y)) return;
  }
  const auto states = call.scratch<thread::softmax_state<accumulator_t<T>>>(x.rows.size);
  find_row_states<Length>(call, x, row_results<accumulator_t<T>, Y>{{}, states.get()}, absent{});
  const normalize_elements<Log, rows_type, Y> step{x, y, states.get(),
                                                   divisor(x.stride == 1 ? x.columns : x.rows.size)};
  for_each_index(call, step.steps(), step);
}

}  // namespace heddle::detail
