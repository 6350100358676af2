#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/arch/mma.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::block {

/// Two products side by side, value = x * w^T and gate = x * w_gate^T, for Rows rows and Columns outputs. A thread
/// holds the same entries of both, so they combine without an exchange. Arithmetic is an element type, whose accuracy
/// it keeps, or precision::tf32_t for rounded floats. It runs on tensor cores where the GPU has them for that type.
///
/// All threads of a one-dimensional block of `threads` call each member. The operands lie in shared memory, `depth`
/// inputs at a time. No member has a barrier: the caller puts one between filling a tile and using it, and another
/// before filling it again.
template <class Arithmetic, int Rows, int Columns>
class gated_matmul {
  using T = detail::operand_t<Arithmetic>;
  static_assert(Rows % 32 == 0 && Columns % 32 == 0, "heddle::block::gated_matmul: the tile must be multiples of 32");
  static constexpr int wide = packet_size<T>;
  static constexpr int pitch = 9 * wide;  // an odd number of packets, so that eight rows cover the banks

 public:
  using real = accumulator_t<T>;
  static constexpr int threads = Rows * Columns / 32;  // a warp has 32 x 32 entries
  static constexpr int depth = 8 * wide;
  static constexpr int own_rows = 4;
  static constexpr int own_columns = 8;

  /// The caller writes x[r][k] for k < depth, with zeros past the last input. Rows are aligned to 16 bytes.
  struct input_tile {
    alignas(packet_bytes) T x[Rows][pitch];
  };

  /// Opaque: filled by load_weights.
  class weight_tile {
    friend gated_matmul;
    alignas(packet_bytes) T w_[Columns][pitch];
  };

  /// One step's operands. A kernel that loads ahead, or keeps its rows, may declare more tiles of either kind.
  struct storage {
    input_tile input;
    weight_tile weights, gate_weights;
  };

  /// Starts to copy the leading Columns x depth of a global view of [out, in], converted and padded with zeros.
  template <class View>
  static HEDDLE_DEVICE void load_weights(weight_tile& tile, const View& weights) {
    const auto from = detail::as_matrix(weights);
    using source = std::remove_const_t<std::remove_pointer_t<decltype(from.data)>>;
    const bool aligned = from.rows_align_to(packet_size<source>);
    const int k = detail::thread_id() % 8 * wide;
    const int used = static_cast<int>(detail::smaller<index_t>(from.columns - k, wide));
#pragma unroll 1
    for (int c = detail::thread_id() / 8; c < Columns; c += threads / 8) {
      // Swapping two digits of the column makes the pairs that a lane gets from four instructions adjacent.
      T* to = &tile.w_[c / 32 * 32 + c % 8 / 2 * 8 + c % 32 / 8 * 2 + c % 2][k];
      if constexpr (std::is_same_v<source, T>) {
        if (aligned && c < from.rows && used == wide) {
          thread::copy_async<wide>(to, &from(c, k));
          continue;
        }
      }
      const auto values =
          thread::packet<source, wide>::load_some(&from(c, k), from.column_stride, c < from.rows ? used : 0, aligned);
      thread::packet<T> converted;
#pragma unroll
      for (int i = 0; i < wide; ++i) converted.set(i, convert<T>(values[i]));
      converted.store(to);
    }
  }

  /// Waits for this thread's part of load_weights; it comes before the barrier.
  static HEDDLE_DEVICE void wait_for_weights() { thread::wait_for_copies(); }

  /// Adds the input times each of the two weights to its sums. No barrier.
  HEDDLE_DEVICE void accumulate(const storage& shared) {
    accumulate(shared.input, shared.weights, shared.gate_weights);
  }

  /// The same for tiles that lie apart.
  HEDDLE_DEVICE void accumulate(const input_tile& x, const weight_tile& w, const weight_tile& w_gate) {
    multiply<true, true>(x, w, w_gate);
  }

  /// For a value and a gate that read different inputs.
  HEDDLE_DEVICE void accumulate_value(const input_tile& x, const weight_tile& w) { multiply<true, false>(x, w, w); }
  HEDDLE_DEVICE void accumulate_gate(const input_tile& x, const weight_tile& w) { multiply<false, true>(x, w, w); }

  /// A thread holds entry (row(r), column(c)) as value(r, c) and gate(r, c). Its columns are adjacent.
  static HEDDLE_DEVICE int row(int r) { return first_row() + r * 8 + detail::lane_id() / 4; }
  static HEDDLE_DEVICE int column(int c) { return first_column() + detail::lane_id() % 4 * own_columns + c; }
  [[nodiscard]] HEDDLE_DEVICE real value(int r, int c) const { return value_[r / 2][c / 2][r % 2 * 2 + c % 2]; }
  [[nodiscard]] HEDDLE_DEVICE real gate(int r, int c) const { return gate_[r / 2][c / 2][r % 2 * 2 + c % 2]; }

 private:
  using fragments = real[2][4][4];

  static HEDDLE_DEVICE int first_row() { return detail::thread_id() / Columns * 32; }
  static HEDDLE_DEVICE int first_column() { return detail::thread_id() % Columns / 32 * 32; }

  template <bool Value, bool Gate>
  HEDDLE_DEVICE void multiply(const input_tile& x, const weight_tile& w, const weight_tile& w_gate) {
    using mma = detail::mma<Arithmetic>;
    constexpr int unrolled = detail::is_16_bit<T> ? 4 : 1;
#pragma unroll unrolled
    for (int k = 0; k < depth; k += 2 * wide) {
      typename mma::a_fragment a[2];
      mma::load_a(a[0], &x.x[first_row()][k], pitch);
      mma::load_a(a[1], &x.x[first_row() + 16][k], pitch);
      if constexpr (Value) multiply_step<mma>(value_, a, &w.w_[first_column()][k]);
      if constexpr (Gate) multiply_step<mma>(gate_, a, &w_gate.w_[first_column()][k]);
    }
  }

  template <class Mma>
  static HEDDLE_DEVICE void multiply_step(fragments& sums, const typename Mma::a_fragment (&a)[2], const T* w) {
#pragma unroll
    for (int n = 0; n < 4; n += 2) {
      typename Mma::b_fragment b[2];
      Mma::load_b(b[0], b[1], w + n * 8 * pitch, pitch);
#pragma unroll
      for (int i = 0; i < 4; ++i) Mma::multiply(sums[i / 2][n + i % 2], a[i / 2], b[i % 2]);
    }
  }

  fragments value_ = {};
  fragments gate_ = {};
};

}  // namespace heddle::block
