#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/arch/mma.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::block {

/// Two products side by side, `value = x * w^T` and `gate = x * w_gate^T`. A thread holds the same entries of both in
/// its registers, so they combine without an exchange. A new object holds zeros. It uses `mma.sync` where the GPU has
/// tensor cores for the type. For a large product, a main_loop with interleave::rows also overlaps the loads, and uses
/// `wgmma`.
///
/// All threads of a one-dimensional block of `threads` call each member. The operands lie in shared memory, `depth`
/// inputs at a time. No member has a barrier: the caller puts one between filling a tile and using it, and another
/// before filling it again.
///
/// ```cpp
/// #include <heddle/block/gated_matmul.cuh>
///
/// using matmul = heddle::block::gated_matmul<__half, 32, 32>;
///
/// // One warp computes y = (x * w^T) * sigmoid(x * g^T). x, w and g are [32, 64], and y is [32, 32].
/// __global__ void gated_layer(const __half* x, const __half* w, const __half* g, float* y) {
///   __shared__ matmul::storage shared;
///   matmul::load_weights(shared.weights, heddle::view(w, 32, 64));
///   matmul::load_weights(shared.gate_weights, heddle::view(g, 32, 64));
///   for (int i = threadIdx.x; i < 32 * 64; i += matmul::threads) shared.input.x[i / 64][i % 64] = x[i];
///   matmul::wait_for_weights();
///   __syncthreads();
///   matmul product;
///   product.accumulate(shared);
///   for (int r = 0; r < matmul::own_rows; ++r) {
///     for (int c = 0; c < matmul::own_columns; ++c)
///       y[matmul::row(r) * 32 + matmul::column(c)] = product.value(r, c) / (1 + expf(-product.gate(r, c)));
///   }
/// }
/// ```
///
/// @tparam Arithmetic An element type, whose accuracy it keeps, or precision::tf32_t for rounded floats.
/// @tparam Rows The rows of x, a multiple of 32.
/// @tparam Columns The outputs of each product, a multiple of 32.
template <class Arithmetic, int Rows, int Columns>
class gated_matmul {
  using T = detail::operand_t<Arithmetic>;
  static_assert(Rows % 32 == 0 && Columns % 32 == 0, "heddle::block::gated_matmul: the tile must be multiples of 32");
  static constexpr int wide = packet_size<T>;
  static constexpr int pitch = 9 * wide;  // an odd number of packets, so that eight rows cover the banks

 public:
  using real = accumulator_t<T>;                       ///< The type of a sum: double for double, and else float.
  static constexpr int threads = Rows * Columns / 32;  ///< The size of the block: a warp for each 32 x 32 entries.
  static constexpr int depth = 8 * wide;               ///< The inputs in one step: 128 bytes of them.
  static constexpr int own_rows = 4;                   ///< How many rows a thread has entries in.
  static constexpr int own_columns = 8;                ///< How many entries it has in each of those.

  /// One step of x in shared memory, which the caller fills.
  struct input_tile {
    /// Write `x[r][k]` for each k below `depth`, with zeros past the last input. Rows are aligned to 16 bytes.
    alignas(packet_bytes) T x[Rows][pitch];
  };

  /// One step of a weight matrix in shared memory. Only load_weights() can fill it.
  class weight_tile {
    friend gated_matmul;
    alignas(packet_bytes) T w_[Columns][pitch];
  };

  /// One step's operands. A kernel that loads ahead, or keeps its rows, may declare more tiles of either kind.
  struct storage {
    input_tile input;          ///< The step of x.
    weight_tile weights;       ///< The step of w.
    weight_tile gate_weights;  ///< The step of w_gate.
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

  /// Adds only to the value, for a layer whose value and gate read different inputs.
  HEDDLE_DEVICE void accumulate_value(const input_tile& x, const weight_tile& w) { multiply<true, false>(x, w, w); }
  /// Adds only to the gate.
  HEDDLE_DEVICE void accumulate_gate(const input_tile& x, const weight_tile& w) { multiply<false, true>(x, w, w); }

  /// The row of the tile that is this thread's r-th, for r below `own_rows`.
  static HEDDLE_DEVICE int row(int r) { return first_row() + r * 8 + detail::lane_id() / 4; }
  /// The column that is this thread's c-th, for c below `own_columns`. A thread's columns are adjacent.
  static HEDDLE_DEVICE int column(int c) { return first_column() + detail::lane_id() % 4 * own_columns + c; }
  /// Entry `(row(r), column(c))` of `x * w^T`.
  [[nodiscard]] HEDDLE_DEVICE real value(int r, int c) const { return value_[r / 2][c / 2][r % 2 * 2 + c % 2]; }
  /// The same entry of `x * w_gate^T`.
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
