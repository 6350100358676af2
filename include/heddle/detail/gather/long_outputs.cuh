#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/gather/elements.cuh>
#include <heddle/thread/packet.cuh>

// Gathers that make few contiguous rows much longer, with the same indices for all. A block holds several rows of x and
// takes a part of the indices, so each index that it reads serves all those rows.

namespace heddle::detail {

struct output_parts {
  int rows;      ///< in a block's shared memory
  index_t size;  ///< of a part
  divisor by_row_groups;
};

template <class Problem>
static __global__ void __launch_bounds__(1024)
    long_output_kernel(index_t first_job, const __grid_constant__ Problem problem,
                       const __grid_constant__ output_parts parts) {
  using Element = typename Problem::input;
  constexpr int in_flight = 8;
  const auto [part, group] = parts.by_row_groups.divide(first_job + blockIdx.x);
  const index_t first_row = group * parts.rows;
  const int rows = count_before(problem.x.outer.size, first_row, parts.rows);
  const int length = static_cast<int>(problem.x.length);
  const int threads = static_cast<int>(blockDim.x);
  Element* const staged = &block::dynamic_storage<Element>();
#pragma unroll 1
  for (int r = 0; r < rows; ++r) {
    const Element* const from = problem.x.line(first_row + r, 0).data;
    // With an int counter, nvcc 13.0 fails on this loop for 1-byte elements under --split-compile.
    for (index_t i = thread_id(); i < length; i += threads) thread::copy_async<1>(staged + r * length + i, from + i);
  }
  thread::wait_for_copies();
  __syncthreads();

  const index_t end = smaller((part + 1) * parts.size, problem.y.length);
#pragma unroll 1
  for (index_t first = part * parts.size + thread_id() / warp_size * warp_size * in_flight + lane_id(); first < end;
       first += in_flight * threads) {
    const int left = count_before(end, first, in_flight * warp_size);
    index_t indices[in_flight];
#pragma unroll
    for (int k = 0; k < in_flight; ++k)
      indices[k] = k * warp_size < left ? load_index(problem, 0, first + k * warp_size, 0) : 0;
    int sources[in_flight];
#pragma unroll
    for (int k = 0; k < in_flight; ++k)
      sources[k] = static_cast<int>(resolve_index(problem, indices[k], 0, first + k * warp_size, 0));
#pragma unroll 1
    for (int r = 0; r < rows; ++r) {
      Element values[in_flight];
#pragma unroll
      for (int k = 0; k < in_flight; ++k) values[k] = staged[r * length + larger(sources[k], 0)];
      auto* const to = problem.y.data + problem.y.outer(first_row + r) + first;
#pragma unroll
      for (int k = 0; k < in_flight; ++k) {
        if (k * warp_size < left) to[k * warp_size] = output_for(problem, sources[k], values[k]);
      }
    }
  }
}

/// Returns false, having done nothing, unless the problem is of that kind.
template <class Problem>
static bool try_long_output_gather(gpu_context& call, const Problem& problem) {
  constexpr index_t least_part = 4096;
  constexpr index_t most_rows = 16;
  const auto& x = problem.x;
  const auto& y = problem.y;
  const index_t multiprocessors = call.device().multiprocessors;
  const index_t room = call.device().shared_bytes_per_block;
  const index_t bytes = x.length * index_t{sizeof(typename Problem::input)};
  // More rows fill the GPU with a block each, which a table of their indices makes faster.
  const bool are_small = bytes <= room / most_rows;
  if (y.inner.size != 1 || x.stride != 1 || y.stride != 1 || bytes == 0 || bytes > room ||
      y.length < 4 * larger(x.length, least_part) || x.outer.size >= multiprocessors * (are_small ? 8 : 1)) {
    return false;
  }
  const index_t fitting = larger<index_t>(room / (are_small ? 4 : 1) / bytes, 1);
  const index_t groups = ceil_div(x.outer.size, smaller(fitting, most_rows));
  const index_t rows = ceil_div(x.outer.size, groups);
  const int threads = rows * bytes <= room / 4 ? 256 : 1024;
  const index_t wanted = ceil_div(multiprocessors * (threads == 256 ? 32 : 8), groups);
  const index_t size = round_up(larger(ceil_div(y.length, wanted), 2 * x.length), index_t{8} * threads);
  const index_t blocks = groups * ceil_div(y.length, size);
  if (blocks < multiprocessors) return false;
  call.launch_jobs(long_output_kernel<Problem>, {blocks, threads, static_cast<std::size_t>(rows * bytes)}, problem,
                   output_parts{static_cast<int>(rows), size, divisor(groups)});
  return true;
}

}  // namespace heddle::detail
