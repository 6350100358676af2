#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/core/cells.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/thread/cholesky.cuh>

namespace heddle::block {

/// The Cholesky factorisation of one matrix, held in the registers of a block.
///
/// All threads of a one-dimensional block call each member. They form a square that tiles the matrix cyclically, so all
/// stay busy as the trailing part shrinks: a thread holds entry (row(r), column(c)) in `own[r][c]`. Only the pivot's
/// column passes through shared memory. Above order 32, tiled_cholesky is faster.
///
/// @tparam Real float or double.
/// @tparam N The largest order: a multiple of the square root of Threads.
/// @tparam Threads The size of the block: 64 or 256.
///
/// ```cpp
/// #include <heddle/block/cholesky.cuh>
///
/// // A block of 64 threads factors a matrix of order up to 32 in place.
/// __global__ void factor(float* a, int order, int* info) {
///   using piece = heddle::block::cholesky<float, 32, 64>;
///   __shared__ piece::storage shared;
///   const auto matrix = heddle::view(a + blockIdx.x * order * order, order, order);
///   piece::entries own;
///   piece::load_lower(matrix, own);
///   const int result = piece::factor(shared, own, order);
///   piece::store(matrix, own);
///   if (threadIdx.x == 0) info[blockIdx.x] = result;
/// }
/// ```
template <class Real, int N, int Threads>
class cholesky {
  static_assert(Threads == 64 || Threads == 256, "heddle::block::cholesky: Threads must be 64 or 256");

 public:
  static constexpr int side = Threads == 64 ? 8 : 16;  ///< of the square of threads
  static constexpr int items = N / side;               ///< a thread's rows, and its columns
  static_assert(N % side == 0, "heddle::block::cholesky: the root of Threads must divide N");
  using entries = Real[items][items];  ///< one thread's part of the matrix

  /// Shared memory for the pivot's column. It is free again when factor() returns.
  class storage {
    friend cholesky;
    // Two buffers need only one barrier per column. The padding spreads the threads over the banks.
    alignas(packet_bytes) Real column_[2][side][items + packet_size<Real>];
  };

  /// The row of the matrix that this thread holds in `own[r]`.
  static HEDDLE_DEVICE int row(int r) { return r * side + detail::thread_id() / side; }
  /// The column of the matrix that this thread holds in `own[r][c]`, for any r.
  static HEDDLE_DEVICE int column(int c) { return c * side + detail::thread_id() % side; }

  /// Reads the lower triangle of a view of rank 2; other entries become 0. No barrier.
  template <class View>
  static HEDDLE_DEVICE void load_lower(const View& matrix, entries& own) {
    const auto from = detail::as_matrix(matrix);
    detail::for_each_cell<items, items>([&](int r, int c) {
      own[r][c] = c <= r && column(c) <= row(r) && row(r) < from.rows ? from(row(r), column(c)) : Real{0};
    });
  }

  /// As thread::cholesky, on the leading `order` rows and columns; the rest becomes unspecified. Every thread gets the
  /// info. A barrier per column and one at the end; the storage is free on return.
  static HEDDLE_DEVICE int factor(storage& shared, entries& own, int order = N, Real shift = 0) {
#pragma unroll
    for (int r = 0; r < items; ++r) own[r][r] += row(r) == column(r) ? shift : Real{0};
    int info = 0;
#pragma unroll
    for (int block = 0; block < items; ++block) {
      for (int k = 0; k < side && block * side + k < order && info == 0; ++k) {
        if (!eliminate(shared.column_[k % 2], own, block, k)) info = block * side + k + 1;
      }
    }
    __syncthreads();
    detail::for_each_cell<items, items>(
        [&](int r, int c) { own[r][c] = detail::factor_entry(c <= r ? own[r][c] : Real{0}, row(r), column(c), info); });
    return info;
  }

  /// Writes as much as a view of rank 2 holds. No barrier.
  template <class View>
  static HEDDLE_DEVICE void store(const View& matrix, const entries& own) {
    const auto to = detail::as_matrix(matrix);
    const int order = static_cast<int>(to.rows);
    detail::for_each_cell<items, items>([&](int r, int c) {
      if (row(r) < order && column(c) < order) to(row(r), column(c)) = own[r][c];
    });
  }

 private:
  /// Finishes column block * side + k and updates those after it. Returns whether its pivot was positive.
  template <class Buffer>
  static HEDDLE_DEVICE bool eliminate(Buffer& buffer, entries& own, int block, int k) {
    const int y = row(0);
    const int x = column(0);
    if (x == k) {
#pragma unroll
      for (int r = block; r < items; ++r) buffer[y][r] = own[r][block];
    }
    __syncthreads();
    const detail::pivot<Real> pivot(buffer[k][block]);
    Real across[items];
#pragma unroll
    for (int c = block; c < items; ++c) across[c] = buffer[x][c] * pivot.inverse;
#pragma unroll
    for (int r = block; r < items; ++r) {
      const Real down = buffer[y][r] * pivot.inverse;
      if (x == k) own[r][block] = r == block && y == k ? pivot.root : down;
      if (x > k) own[r][block] -= down * across[block];
#pragma unroll
      for (int c = block + 1; c <= r; ++c) own[r][c] -= down * across[c];
    }
    return pivot.positive;
  }
};

}  // namespace heddle::block
