#pragma once

#include <heddle/arch/math.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/triangle_update/cublas.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::detail {

/// Some of cuBLAS's kernels put the batch on a short axis of their grid.
inline constexpr index_t max_planes_per_product = 32768;

/// From this order, three TF32 products of split operands beat one product in float.
inline constexpr index_t min_split_order = 256;

/// How many planes' tails a contraction in float keeps at a time; 0 if it does not split.
template <class Arithmetic>
constexpr index_t split_planes(index_t count, index_t n) {
  const bool splits = std::is_same_v<Arithmetic, float> && n >= min_split_order;
  return splits ? smaller(ceil_div<index_t>(count, 4), max_planes_per_product) : 0;
}

/// cuBLAS's workspace, then the tails of a and b.
template <class Arithmetic>
constexpr index_t contraction_workspace_bytes(index_t count, index_t n) {
  return cublas_workspace_for(n) +
         split_planes<Arithmetic>(count, n) * padded_order(n) * 2 * plane_pitch(n) * index_t{sizeof(float)};
}

/// Step of a packet: leaves each value's TF32 head in its place, and puts the rest in `tails`.
template <class Real>
struct split_packet {
  Real *values, *tails;

  HEDDLE_DEVICE void operator()(index_t at) const {
    constexpr int wide = packet_size<Real>;
    auto head = thread::packet<Real>::load(values + at * wide);
    thread::packet<Real> tail;
#pragma unroll
    for (int k = 0; k < wide; ++k) {
      const tf32_parts parts(head[k]);
      head.set(k, parts.head);
      tail.set(k, parts.tail);
    }
    head.store(values + at * wide);
    tail.store(tails + at * wide);
  }
};

/// Float accuracy on tensor cores. The small products go first, so that rounding does not lose them.
template <class Real>
static void multiply_split_planes(gpu_context& call, direction edges, const planes<Real>& a, const planes<Real>& b,
                                  const planes<Real>& o, void* workspace) {
  auto* tails = reinterpret_cast<Real*>(static_cast<char*>(workspace) + cublas_workspace_for(o.n));
  const planes<Real> a_tails{tails, a.count, a.n, a.pitch};
  const planes<Real> b_tails{tails + (b.data - a.data), b.count, b.n, b.pitch};
  for_each_index(call, a.count * a.plane_size() / packet_size<Real>, split_packet<Real>{a.data, tails});
  multiply_planes<precision::tf32_t>(call, edges, a_tails, b, o, 0, workspace);
  multiply_planes<precision::tf32_t>(call, edges, a, b_tails, o, 1, workspace);
  multiply_planes<precision::tf32_t>(call, edges, a, b, o, 1, workspace);
}

/// Step (plane, line, column): zeros a rectangle of each of a's and b's planes.
template <class T>
struct clear_entry {
  T *a, *b;
  index_t plane_size, pitch;
  divisor by_columns, by_lines;

  HEDDLE_DEVICE void operator()(index_t at) const {
    const auto [lines, column] = by_columns.divide(at);
    const auto [plane, line] = by_lines.divide(lines);
    const index_t offset = plane * plane_size + line * pitch + column;
    a[offset] = b[offset] = convert<T>(0.F);
  }
};

/// The padding would otherwise add terms to the sums.
template <class T>
static void clear_padding(gpu_context& call, const planes<T>& a, const planes<T>& b) {
  const auto clear = [&](index_t first, index_t lines, index_t columns) {
    if (lines == 0 || columns == 0) return;
    for_each_index(
        call, a.count * lines * columns,
        clear_entry<T>{a.data + first, b.data + first, a.plane_size(), a.pitch, divisor(columns), divisor(lines)});
  };
  clear(a.n, a.n, plane_pitch(a.n) - a.n);
  clear(a.n * a.pitch, padded_order(a.n) - a.n, plane_pitch(a.n));
}

/// o = the contraction of a and b, whose lines alternate in memory, and which it may overwrite.
template <class Arithmetic, class T, class O>
static void contract_planes(gpu_context& call, direction edges, const planes<T>& a, const planes<T>& b,
                            const planes<O>& o, void* workspace) {
  clear_padding(call, a, b);
  // Only the GPUs made for computing multiply TF32 more than three times as fast as float.
  const bool has_fast_tf32 = call.device().generation == 9 || call.device().generation == 10;
  const index_t split = has_fast_tf32 ? split_planes<Arithmetic>(o.count, o.n) : 0;
  const index_t step = split > 0 ? split : max_planes_per_product;
  for (index_t first = 0; first < o.count && call.ok(); first += step) {
    if (split == 0) {
      multiply_planes<Arithmetic>(call, edges, a.part(first, step), b.part(first, step), o.part(first, step), 0,
                                  workspace);
    } else if constexpr (std::is_same_v<Arithmetic, float>) {
      multiply_split_planes(call, edges, a.part(first, step), b.part(first, step), o.part(first, step), workspace);
    }
  }
}

}  // namespace heddle::detail
