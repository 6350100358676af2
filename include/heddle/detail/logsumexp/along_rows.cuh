#pragma once

#include <heddle/arch/dependent_launch.cuh>
#include <heddle/block/logsumexp.cuh>
#include <heddle/detail/logsumexp/segments.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/logsumexp.cuh>

namespace heddle::detail {

/// One thread's share of contiguous values that Lanes threads read together, Loads packets at a time. Each goes
/// through value_of(position, raw).
template <int Lanes, int Loads, class T, class Value>
HEDDLE_DEVICE auto push_share(const T* values, index_t count, int lane, Value value_of) {
  using real = accumulator_t<T>;
  constexpr int wide = packet_size<T>;
  const int to_boundary = static_cast<int>(-reinterpret_cast<std::uintptr_t>(values) % packet_bytes / sizeof(T));
  const int head = static_cast<int>(smaller<index_t>(to_boundary, count));
  const index_t packets = static_cast<std::uint64_t>(count - head) / wide;
  const int leftovers = static_cast<int>(count - packets * wide);
  const auto leftover_position = [&](int i) { return i < head ? i : i + packets * wide; };
  const T first_leftover = lane < leftovers ? values[leftover_position(lane)] : T{};  // in flight with the packets

  thread::softmax_state<real> state;
#pragma unroll 1
  for (index_t first = lane; first < packets; first += Lanes * Loads) {
    const T* at = values + head + first * wide;
    const int left = static_cast<int>(smaller<index_t>(packets - first, Lanes * Loads));
    thread::packet<T> raw[Loads];
#pragma unroll
    for (int k = 0; k < Loads; ++k) {
      if (k * Lanes < left) raw[k] = thread::packet<T>::load(at + k * Lanes * wide);
    }
    real items[Loads * wide];
#pragma unroll
    for (int i = 0; i < Loads * wide; ++i) {
      const index_t position = head + (first + i / wide * Lanes) * wide + i % wide;
      items[i] = i / wide * Lanes < left ? value_of(position, raw[i / wide][i % wide]) : -infinity<real>;
    }
    state.push(items);
  }
#pragma unroll 1
  for (int i = lane + Lanes; i < leftovers; i += Lanes)
    state.push(value_of(leftover_position(i), values[leftover_position(i)]));
  if (lane < leftovers) state.push(value_of(leftover_position(lane), first_leftover));
  return state;
}

/// Merges the states of each Lanes threads, which are part of a warp or the whole block.
template <int Lanes, class Real>
HEDDLE_DEVICE thread::softmax_state<Real> merge_group(const thread::softmax_state<Real>& own) {
  if constexpr (Lanes <= warp_size) {
    return warp::all_merge<Lanes>(own);
  } else {
    using merger = block::logsumexp<Real, Lanes>;
    __shared__ typename merger::storage shared;
    return merger::merge(shared, own);
  }
}

/// Contiguous rows: a group of Lanes threads, part of a warp or the whole block, takes a segment.
template <class Segments, int Lanes, int Loads>
static __global__ void __launch_bounds__(
    logsumexp_threads, Loads > 4 ? 0 : decltype(Segments::x)::min_blocks(is_16_bit<typename Segments::element> ? 4 : 5))
    logsumexp_along_rows_kernel(const __grid_constant__ Segments rows, divisor by_count) {
  launch_dependents();
  constexpr index_t groups = logsumexp_threads / Lanes;
  const index_t jobs = rows.x.rows.size * rows.count;
  const int lane = thread_id() % Lanes;

  for (index_t first = blockIdx.x * groups; first < jobs; first += gridDim.x * groups) {
    const index_t job = first + thread_id() / Lanes;
    const divisor::result place = by_count.divide(smaller(job, jobs - 1));
    const index_t row = place.quotient;
    const index_t which = place.remainder;
    const auto segment = rows.segment(row, which);
    auto state = push_share<Lanes, Loads>(
        segment.data, job < jobs ? segment.size : 0, lane,
        [&](index_t at, typename Segments::element raw) { return rows.x.value(row, which * rows.length + at, raw); });
    state = merge_group<Lanes>(state);
    if (lane == 0 && job < jobs) rows.write(row, which, state);
  }
}

}  // namespace heddle::detail
