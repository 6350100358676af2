#pragma once

#include <heddle/thread/logsumexp.cuh>
#include <heddle/thread/softmax.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::block {

/// Merges the logsumexp or softmax states of a block's threads.
///
/// All threads of a one-dimensional block call, each with a state of its own, and all get the result.
///
/// @tparam Real float or double.
/// @tparam Threads The size of the block: a multiple of 32.
///
/// ```cpp
/// #include <heddle/block/logsumexp.cuh>
///
/// // A block of 256 threads reduces a row.
/// __global__ void row_logsumexp(const float* x, int columns, float* y) {
///   using merger = heddle::block::logsumexp<float, 256>;
///   __shared__ merger::storage shared;
///   heddle::thread::logsumexp_state<float> own;
///   for (int j = threadIdx.x; j < columns; j += 256) own.push(x[blockIdx.x * columns + j]);
///   const float all = merger::merge(shared, own).value();
///   if (threadIdx.x == 0) y[blockIdx.x] = all;
/// }
/// ```
template <class Real, int Threads>
struct logsumexp {
  static_assert(Threads % detail::warp_size == 0, "heddle::block::logsumexp: Threads must be a multiple of 32");

  /// Shared memory for one state of each thread. It is free again when a merge returns.
  class storage {
    friend logsumexp;
    Real max_[Threads];
    Real sum_[Threads];
  };

  /// Every thread gets the merged state of the block. With `columns`, a power of two that divides Threads, it gets that
  /// of the threads whose index equals its own modulo `columns`. Two barriers; the storage is free on return.
  static HEDDLE_DEVICE thread::logsumexp_state<Real> merge(storage& shared, thread::logsumexp_state<Real> own,
                                                           int columns = 1) {
    return merge_states(shared, own, columns);
  }

  /// The same for softmax states that carry no values. As a template, it leaves a braced state to the one above.
  template <int N, class = std::enable_if_t<N == 0>>
  static HEDDLE_DEVICE thread::softmax_state<Real> merge(storage& shared, thread::softmax_state<Real, N> own,
                                                         int columns = 1) {
    return merge_states(shared, own, columns);
  }

 private:
  template <class State>
  static HEDDLE_DEVICE State merge_states(storage& shared, const State& own, int columns) {
    const auto [max, sum] = warp::all_merge(own, columns);
    shared.max_[detail::thread_id()] = max;
    shared.sum_[detail::thread_id()] = sum;
    __syncthreads();
    State all;
    const int step = detail::larger(columns, detail::warp_size);
    for (int t = detail::thread_id() & (columns - 1); t < Threads; t += step) {
      all.merge({shared.max_[t], shared.sum_[t]});
    }
    __syncthreads();
    return all;
  }
};

}  // namespace heddle::block
