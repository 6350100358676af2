#pragma once

#include <heddle/block/storage.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/logsumexp/row_staging.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/logsumexp.cuh>

namespace heddle::detail {

inline constexpr int own_row_chunk = 8;

/// A thread takes whole rows: Head elements, and then any more in chunks. With Packed, the chunks align to packets.
template <int Head, bool Packed = false, class Rows, class Results>
HEDDLE_DEVICE void reduce_own_rows(const Rows& x, const Results& results, const typename Rows::element* tile,
                                   index_t first, int rows) {
  using T = typename Rows::element;
  using real = typename Rows::real;
  const int length = static_cast<int>(x.columns);
  const auto load = [&](int row, int at, auto& items) {
    constexpr int count = sizeof items / sizeof(real);
    const T* from = tile + row * length + at;
#pragma unroll
    for (int k = 0; k < count; ++k) {
      if constexpr (Packed) {
        items[k] = x.value(first + row, at + k, thread::packet<T, count>::load(from)[k]);
      } else {
        items[k] = x.value(first + row, at + k, from[k]);
      }
    }
  };
  const auto reduce = [&](int row, int end) {
    real head[Head];
    load(row, 0, head);
    auto state = thread::softmax_state<real>::of(head);
#pragma unroll 1
    for (int at = Head; at < end; at += own_row_chunk) {
      real chunk[own_row_chunk];
      load(row, at, chunk);
      state.push(chunk);
    }
    results.template write<true>(first + row, state);
  };
  if (length == Head) {
#pragma unroll 2
    for (int row = thread_id(); row < rows; row += logsumexp_threads) reduce(row, Head);
  } else {
#pragma unroll 1
    for (int row = thread_id(); row < rows; row += logsumexp_threads) reduce(row, length);
  }
}

/// A group of lanes takes the packets that a row touches, and masks what belongs to its neighbours. The row starts at
/// element `begin` of the storage.
template <class Rows>
HEDDLE_DEVICE auto reduce_touched_packets(const Rows& x, index_t row, const typename Rows::element* storage, int begin,
                                          int lanes, int rotation) {
  using real = typename Rows::real;
  constexpr unsigned wide = packet_size<typename Rows::element>;
  const auto length = static_cast<unsigned>(x.columns);
  const unsigned lead = begin % wide;
  const unsigned span = round_up(lead + length, wide);
  thread::softmax_state<real> state;
#pragma unroll 1
  for (unsigned done = (thread_id() & (lanes - 1)) * wide; done < span; done += lanes * wide) {
    const unsigned at = smaller(done + rotation * wide, done + rotation * wide - span);
    const auto raw = thread::packet<typename Rows::element>::load(storage + (begin - lead + at));
    // Bit k says whether element k lies in the row.
    const unsigned inside = (at == 0 ? ~0U << lead : ~0U) & ((1U << smaller(lead + length - at, wide)) - 1);
    real items[wide];
#pragma unroll
    for (unsigned k = 0; k < wide; ++k) {
      items[k] = (inside >> k & 1) != 0 ? x.value(row, index_t{at + k} - lead, raw[k]) : -infinity<real>;
    }
    state.push(items);
  }
  return state;
}

template <class Rows, class Y>
static __global__ void __launch_bounds__(logsumexp_threads, sizeof(typename Rows::real) == 8 ? 2 : 0)
    logsumexp_short_rows_kernel(const __grid_constant__ Rows x,
                                const __grid_constant__ row_results<typename Rows::real, Y> results,
                                row_staging staging) {
  using T = typename Rows::element;
  block::permute<T> mover(block::dynamic_storage<typename block::permute<T>::storage>());
  const T* storage = mover.aligned_tile();
  const int length = static_cast<int>(x.columns);
  const int group = thread_id() / staging.lanes;
  const int groups = logsumexp_threads / staging.lanes;
  // Neighbouring groups start at different packets of their rows, and so in different banks.
  const int rotation = group * (staging.lanes - length / packet_size<T>) % 8 & 7;
  const int own_rotation = rotation * packet_size<T> < length ? rotation : 0;

  for_each_staged_tile(x, staging, mover, [&](index_t first, int rows) {
    const T* tile = mover.tile();
    const int head = staging.lanes == 1 ? length % own_row_chunk : -1;
    const bool is_packed = head == 0 && tile == storage;
    if (is_packed) reduce_own_rows<own_row_chunk, true>(x, results, tile, first, rows);
    if (head == 1) reduce_own_rows<1>(x, results, tile, first, rows);
    if (head == 2) reduce_own_rows<2>(x, results, tile, first, rows);
    if (head == 3) reduce_own_rows<3>(x, results, tile, first, rows);
    if (head == 4) reduce_own_rows<4>(x, results, tile, first, rows);
    if (head == 5) reduce_own_rows<5>(x, results, tile, first, rows);
    if (head == 6) reduce_own_rows<6>(x, results, tile, first, rows);
    if (head == 7) reduce_own_rows<7>(x, results, tile, first, rows);
#pragma unroll 1
    for (int done = 0; done < rows && head <= 0 && !is_packed; done += groups) {
      const int row = smaller(done + group, rows - 1);
      const int begin = static_cast<int>(mover.tile() - storage) + row * length;
      const auto state =
          warp::logsumexp(reduce_touched_packets(x, first + row, storage, begin, staging.lanes, own_rotation),
                          warp::lane_group{staging.lanes});
      if (row == done + group && (thread_id() & (staging.lanes - 1)) == 0)
        results.template write<true>(first + row, state);
    }
    __syncthreads();
  });
}

/// For dense rows of up to 1 KB, and results that are evenly spaced.
template <class Rows, class Y>
static void logsumexp_short_rows(gpu_context& call, const Rows& x, const row_results<typename Rows::real, Y>& results) {
  using T = typename Rows::element;
  const row_staging staging = plan_row_staging<T>(x.columns, 6 * packet_size<T>, /*dense=*/true);
  const auto kernel = logsumexp_short_rows_kernel<Rows, Y>;
  const index_t tiles = ceil_div<index_t>(x.rows.size, staging.rows);
  const index_t blocks = smaller(tiles, call.resident_blocks(kernel, logsumexp_threads, staging.bytes));
  call.launch(kernel, {blocks, logsumexp_threads, staging.bytes}, x, results, staging);
}

}  // namespace heddle::detail
