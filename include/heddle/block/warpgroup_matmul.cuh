#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/arch/registers.cuh>
#include <heddle/arch/wgmma.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::block {

/// Computes `sums += x * w^T` for 64 rows and 64 outputs, on Hopper's asynchronous tensor cores. It only runs where
/// `HEDDLE_HAS_WGMMA` is 1, which is in code built for sm_90a. tile_product is the general piece, for every GPU.
///
/// A warpgroup calls each member together: 128 threads of a one-dimensional block, from a multiple of 128. x and the
/// sums lie in its registers. w lies in a `storage` in shared memory, where any number of warpgroups may use it. Four
/// adjacent lanes share two adjacent rows, and each holds their inputs and outputs in runs of Run, so that rows can
/// move straight between global memory and registers. No member has a barrier.
///
/// ```cpp
/// #include <heddle/block/warpgroup_matmul.cuh>
///
/// using matmul = heddle::block::warpgroup_matmul<__half, 64>;
///
/// // 128 threads compute y = x * w^T, where each is [64, 64].
/// __global__ void linear(const float* x, const __half* w, float* y) {
///   __shared__ matmul::storage weights;
///   matmul::load_weights(weights, heddle::view(w, 64, 64));
///   __syncthreads();
///   const auto at = [](int r, int i) { return matmul::row(r) * 64 + matmul::column(i); };
///   matmul::input input;
///   for (int r = 0; r < 2; ++r)
///     for (int i = 0; i < matmul::own_inputs; i += 2) input.set(r, i, x[at(r, i)], x[at(r, i + 1)]);
///   matmul::sums sums;
///   matmul::prepare(sums);
///   matmul::start(sums, input, weights);
///   matmul::finish(sums);
///   for (int r = 0; r < 2; ++r)
///     for (int c = 0; c < matmul::own_columns; ++c) y[at(r, c)] = sums(r, c);
/// }
/// ```
///
/// @tparam T `__half` or `__nv_bfloat16`, to which both operands are rounded.
/// @tparam Depth The inputs of a row, a multiple of 64.
/// @tparam Run How many adjacent inputs or outputs a lane holds together: 4 or 8.
template <class T, int Depth, int Run = 8>
class warpgroup_matmul {
  static_assert(detail::is_16_bit<T>, "heddle::block::warpgroup_matmul: T must be __half or __nv_bfloat16");
  static_assert(Depth % 64 == 0 && (Run == 4 || Run == 8),
                "heddle::block::warpgroup_matmul: Depth must be a multiple of 64, and Run 4 or 8");

 public:
  static constexpr int threads = detail::warpgroup_size;  ///< How many threads share one product.
  static constexpr int rows = 64;                         ///< The height of x and of the sums.
  static constexpr int columns = 64;                      ///< The outputs of a row.
  static constexpr int own_inputs = Depth / 4;            ///< How many inputs a thread holds of each of its two rows.
  static constexpr int own_columns = columns / 4;         ///< How many outputs it holds of each.

  /// The row that is this thread's r-th, for r of 0 or 1.
  static HEDDLE_DEVICE int row(int r) { return detail::thread_id() % threads / 4 * 2 + r; }
  /// The input, or the output, that is this thread's i-th in each of its rows.
  static HEDDLE_DEVICE int column(int i) { return column_of(detail::thread_id() % 4, i); }

  /// A thread's share of x, in registers. All of it must be set before a product.
  class input {
   public:
    /// Sets inputs column(i) and column(i + 1) of row(r), for an even i. Inputs past the last must be 0.
    HEDDLE_DEVICE void set(int r, int i, float first, float second) {
      unsigned& word = words_[i / 4][i % 4 + r];
      word = detail::pack_pair<T>(first, second);
      detail::fence_register(word);
    }

   private:
    friend warpgroup_matmul;
    unsigned words_[Depth / 16][4];
  };

  /// A thread's share of the result, in registers. A new one holds zeros.
  class sums {
   public:
    /// Entry (row(r), column(c)). Not to be touched between start() and finish().
    HEDDLE_DEVICE float& operator()(int r, int c) { return values_[c / 2 * 4 + r * 2 + c % 2]; }

   private:
    friend warpgroup_matmul;
    float values_[2 * own_columns] = {};
  };

  /// The weights, in shared memory. They are in use until the last product on them has finished.
  class storage {
    friend warpgroup_matmul;
    alignas(detail::swizzle_alignment) T w_[Depth / 64][columns][64];
  };
  using weight_panel = storage;  ///< Another name for `storage`.

  /// Copies the leading 64 x Depth of a global view of [out, in], rounded to T and padded with zeros. A barrier must
  /// follow before the panel is used. It traps if the panel is not aligned as its type says.
  template <class View>
  static HEDDLE_DEVICE void load_weights(storage& panel, const View& weights) {
    // Only a cast can misalign the panel, and the tensor cores would then read it in the wrong order.
    if (detail::opaque(detail::shared_address(&panel)) % alignof(storage) != 0) __trap();
    const auto from = detail::as_matrix(weights);
    using source = std::remove_const_t<std::remove_pointer_t<decltype(from.data)>>;
    const int slot = detail::thread_id() % columns;
    const int output = column_of(slot % 8 / 2, slot / 8 * 2 + slot % 2);
    const bool aligned = from.rows_align_to(packet_size<source>);
#pragma unroll 2
    for (int k = detail::thread_id() % threads / columns * 32; k < Depth; k += 64) {
      const int used = output < from.rows ? static_cast<int>(detail::smaller<index_t>(from.columns - k, 32)) : 0;
      const auto values = thread::packet<source, 32>::load_some(&from(output, k), from.column_stride, used, aligned);
      // The instruction gives lane t inputs 2t and 2t + 1 of every 8; the weights are reordered to match its runs.
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        thread::packet<T> piece;
#pragma unroll
        for (int i = 0; i < 8; ++i) piece.set(i, convert<T>(values[column_of(i / 2, 2 * pair + i % 2)]));
        piece.store(&panel.w_[k / 64][slot][((k % 64 / 8 + pair) ^ (slot % 8)) * 8]);
      }
    }
    detail::fence_async_proxy();
  }

  /// Ends the caller's writes to `to`. Products overlap only if all their sums were prepared before the first starts.
  static HEDDLE_DEVICE void prepare(sums& to) { fence(to); }

  /// Starts the product into prepared sums, and returns. `x` must stay as it is until the product is finished.
  static HEDDLE_DEVICE void start(sums& to, const input& x, const storage& w) {
    const std::uint64_t descriptor = detail::swizzled_descriptor(detail::descriptor_start(&w));
    detail::wgmma_fence();
#pragma unroll
    for (int k = 0; k < Depth; k += 16) {
      const int bytes = k / 64 * static_cast<int>(sizeof w.w_[0]) + k % 64 * 2;
      detail::wgmma<T>(to.values_, x.words_[k / 16], descriptor + bytes / 16);
    }
    detail::wgmma_commit();
  }

  /// Waits for the product into `to`, after which Later products were started that may still run.
  template <int Later = 0>
  static HEDDLE_DEVICE void finish(sums& to) {
    detail::wgmma_wait<Later>();
    fence(to);
  }

 private:
  static HEDDLE_DEVICE constexpr int column_of(int lane, int i) { return (i / Run * 4 + lane) * Run + i % Run; }

  static HEDDLE_DEVICE void fence(sums& all) {
#pragma unroll
    for (float& value : all.values_) detail::fence_register(value);
  }
};

}  // namespace heddle::block
