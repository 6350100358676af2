#pragma once

#include <heddle/arch/dependent_launch.cuh>
#include <heddle/arch/lane.cuh>
#include <heddle/arch/registers.cuh>
#include <heddle/detail/logsumexp/segments.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::detail {

/// The general path, for rows of any stride; it is fast when neighbouring rows interleave in memory. A block takes one
/// segment of `width` runs of Run rows each, and `depth` levels of `width` threads split that segment between them.
template <class Segments, int Run>
static __global__ void __launch_bounds__(logsumexp_threads, decltype(Segments::x)::min_blocks(4))
    logsumexp_across_rows_kernel(const __grid_constant__ Segments rows, int width, int depth, index_t jobs,
                                 divisor by_strips) {
  using T = typename Segments::element;
  using real = typename Segments::real;
  using state = thread::softmax_state<real>;
  __shared__ real levels[2][Run][logsumexp_threads];
  constexpr int in_flight = (Run == 1 ? 16 : 32 / larger(Run, 4)) / (sizeof(real) == 8 ? 2 : 1);
  launch_dependents();
  int level = thread_id() / width;

  for (index_t job = blockIdx.x; job < jobs; job += gridDim.x) {
    const divisor::result place = by_strips.divide(job);
    const index_t which = place.quotient;
    fence_registers(level);  // so that the row's place in the strip holds no register
    const index_t row = (place.remainder * width + (thread_id() - level * width)) * Run;
    const bool active = row < rows.x.rows.size && level < depth;
    const strided<const T> segment = active ? rows.segment(row, which) : strided<const T>{};

    state states[Run];
    const T* at = segment.data + level * segment.stride;
    const auto push = [&](index_t left, auto exists) {
      const index_t first = segment.size - left;
      thread::packet<T, Run> raw[in_flight];
#pragma unroll
      for (int k = 0; k < in_flight; ++k, at += depth * segment.stride) {
        if (exists(k)) raw[k] = thread::packet<T, Run>::load(at);
      }
#pragma unroll
      for (int r = 0; r < Run; ++r) {
        real items[in_flight];
#pragma unroll
        for (int k = 0; k < in_flight; ++k) {
          items[k] =
              exists(k) ? rows.x.value(row + r, which * rows.length + first + k * depth, raw[k][r]) : -infinity<real>;
        }
        states[r].push(items);
      }
    };
    index_t left = segment.size - level;
#pragma unroll 1
    for (; left > depth * (in_flight - 1); left -= depth * in_flight) push(left, [](int) { return true; });
    if (left > 0) push(left, [&](int k) { return k * depth < static_cast<int>(left); });

    // The upper half of the levels hand their states to the lower half, until one is left.
    for (int holders = depth; holders > 1; holders = ceil_div(holders, 2)) {
      const int remaining = ceil_div(holders, 2);
#pragma unroll
      for (int r = 0; r < Run && remaining <= level && level < holders; ++r) {
        levels[0][r][thread_id()] = states[r].max;
        levels[1][r][thread_id()] = states[r].rest;
      }
      __syncthreads();
#pragma unroll
      for (int r = 0; r < Run && level + remaining < holders; ++r) {
        states[r].merge({levels[0][r][thread_id() + remaining * width], levels[1][r][thread_id() + remaining * width]});
      }
    }
    __syncthreads();
#pragma unroll
    for (int r = 0; r < Run && active && level == 0; ++r) rows.write(row + r, which, states[r]);
  }
}

}  // namespace heddle::detail
