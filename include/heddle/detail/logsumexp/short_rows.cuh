#pragma once

#include <heddle/block/permute.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/logsumexp/segments.cuh>

// The logsumexp of rows so short that finding each one in a box would cost more than its elements.

namespace heddle::detail {

inline constexpr int short_row_chunk = 8;

/// A thread takes whole rows of a tile: Head elements, and then any more in chunks.
template <int Head, class Rows, class Y>
HEDDLE_DEVICE void reduce_short_rows(const Rows& x, const strided<Y>& y, const typename Rows::element* tile,
                                     index_t first, int rows) {
  using real = typename Rows::real;
  const int length = static_cast<int>(x.columns);
  const auto load = [&](int row, int at, auto& items) {
#pragma unroll
    for (int k = 0; k < static_cast<int>(sizeof items / sizeof(real)); ++k)
      items[k] = x.value(first + row, at + k, tile[row * length + at + k]);
  };
  const auto reduce = [&](int row, int end) {
    real head[Head];
    load(row, 0, head);
    auto state = thread::softmax_state<real>::of(head);
#pragma unroll 1
    for (int at = Head; at < end; at += short_row_chunk) {
      real chunk[short_row_chunk];
      load(row, at, chunk);
      state.push(chunk);
    }
    y[first + row] = logsumexp_as<Y>(state);
  };
  if (length == Head) {
#pragma unroll 2
    for (int row = thread_id(); row < rows; row += logsumexp_threads) reduce(row, Head);
  } else {
#pragma unroll 1
    for (int row = thread_id(); row < rows; row += logsumexp_threads) reduce(row, length);
  }
}

template <class Rows, class Y>
static __global__ void __launch_bounds__(logsumexp_threads)
    logsumexp_short_rows_kernel(const __grid_constant__ Rows x, strided<Y> y, int rows_in_tile) {
  using mover = block::permute<typename Rows::element>;
  mover staged(block::dynamic_storage<typename mover::storage>());
  const int length = static_cast<int>(x.columns);
  for (index_t first = index_t{blockIdx.x} * rows_in_tile; first < x.rows.size;
       first += index_t{gridDim.x} * rows_in_tile) {
    const int rows = count_before(x.rows.size, first, rows_in_tile);
    staged.load(x.data + first * length, rows * length);
    staged.wait();
    const int head = length % short_row_chunk;
    if (head == 1) reduce_short_rows<1>(x, y, staged.tile(), first, rows);
    if (head == 2) reduce_short_rows<2>(x, y, staged.tile(), first, rows);
    if (head == 3) reduce_short_rows<3>(x, y, staged.tile(), first, rows);
    if (head == 4) reduce_short_rows<4>(x, y, staged.tile(), first, rows);
    if (head == 5) reduce_short_rows<5>(x, y, staged.tile(), first, rows);
    if (head == 6) reduce_short_rows<6>(x, y, staged.tile(), first, rows);
    if (head == 7) reduce_short_rows<7>(x, y, staged.tile(), first, rows);
    __syncthreads();
  }
}

/// For dense rows whose length is no multiple of the chunk.
template <class Rows, class Y>
static void logsumexp_short_rows(gpu_context& call, const Rows& x, const strided<Y>& y) {
  using T = typename Rows::element;
  constexpr index_t tile_bytes = 16384;
  const auto rows =
      static_cast<int>(larger<index_t>(tile_bytes / sizeof(T) / x.columns / logsumexp_threads, 1) * logsumexp_threads);
  const std::size_t bytes = block::permute<T>::storage_bytes(rows * x.columns);
  const auto kernel = logsumexp_short_rows_kernel<Rows, Y>;
  const index_t blocks =
      smaller(ceil_div<index_t>(x.rows.size, rows), call.resident_blocks(kernel, logsumexp_threads, bytes));
  call.launch(kernel, {blocks, logsumexp_threads, bytes}, x, y, rows);
}

}  // namespace heddle::detail
