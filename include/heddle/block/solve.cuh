#pragma once

#include <heddle/block/cholesky.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::block {

/// Solves, inverts and takes the log-determinant with a factor as block::cholesky leaves it in the registers.
///
/// All threads of the block call each member. Only the factor's leading `order` rows and columns count. The right-hand
/// sides are spread like the factor: a thread holds entry (row(r), column(c)) in `b[r][c]`. A triangular solve has a
/// barrier for each row and one at the end.
///
/// @tparam Real, N, Threads Those of the block::cholesky.
/// @tparam Columns The number of right-hand sides: a multiple of the square root of Threads.
///
/// ```cpp
/// #include <heddle/block/solve.cuh>
///
/// // A block of 64 threads solves a 32 x 32 system for 8 right-hand sides, in place.
/// __global__ void solve(const float* a, float* b) {
///   using piece = heddle::block::cholesky<float, 32, 64>;
///   using solver = heddle::block::cholesky_solver<float, 32, 64, 8>;
///   __shared__ piece::storage for_factor;
///   __shared__ solver::storage for_solver;
///   piece::entries l;
///   solver::right_sides x;
///   piece::load_lower(heddle::view(a, 32, 32), l);
///   piece::factor(for_factor, l);
///   solver::for_each(x, [&](float& entry, int i, int j) { entry = b[8 * i + j]; });
///   solver::solve(for_solver, l, x);
///   solver::for_each(x, [&](float& entry, int i, int j) { b[8 * i + j] = entry; });
/// }
/// ```
template <class Real, int N, int Threads, int Columns = N>
class cholesky_solver {
  using layout = cholesky<Real, N, Threads>;
  using factor = typename layout::entries;
  static constexpr int side = layout::side;
  static constexpr int items = layout::items;
  static constexpr int padding = packet_size<Real>;
  static_assert(Columns % side == 0, "heddle::block::cholesky_solver: the root of Threads must divide Columns");

 public:
  static constexpr int own_columns = Columns / side;  ///< a thread's columns of the right-hand sides
  using right_sides = Real[items][own_columns];       ///< one thread's part of them

  /// Shared memory for the steps of a substitution. It is free again when any member returns.
  class storage {
    friend cholesky_solver;
    struct step {
      alignas(packet_bytes) Real l[side][items + padding];
      alignas(packet_bytes) Real b[side][own_columns + padding];
    } steps_[2];  // two need only one barrier per row
  };

  /// The row of the right-hand sides that this thread holds in `b[r]`.
  static HEDDLE_DEVICE int row(int r) { return layout::row(r); }
  /// The right-hand side that this thread holds in `b[r][c]`, for any r.
  static HEDDLE_DEVICE int column(int c) { return layout::column(c); }

  /// Calls visit(entry, i, j) on each of this thread's entries of b.
  template <class Visit>
  static HEDDLE_DEVICE void for_each(right_sides& b, Visit visit) {
    detail::for_each_cell<items, own_columns>([&](int r, int c) { visit(b[r][c], row(r), column(c)); });
  }

  /// Replaces b by the x that solves L x = b.
  static HEDDLE_DEVICE void triangular_solve(storage& shared, const factor& l, right_sides& b, int order = N) {
#pragma unroll
    for (int block = 0; block < items; ++block) {
      for (int k = 0; k < side && block * side + k < order; ++k) substitute<true>(shared, l, b, block, k);
    }
    __syncthreads();
  }

  /// Replaces b by the x that solves L^T x = b.
  static HEDDLE_DEVICE void transposed_solve(storage& shared, const factor& l, right_sides& b, int order = N) {
#pragma unroll
    for (int block = items - 1; block >= 0; --block) {
      for (int k = detail::smaller(side, order - block * side) - 1; k >= 0; --k) {
        substitute<false>(shared, l, b, block, k);
      }
    }
    __syncthreads();
  }

  /// Replaces b by the x that solves L L^T x = b.
  static HEDDLE_DEVICE void solve(storage& shared, const factor& l, right_sides& b, int order = N) {
    triangular_solve(shared, l, b, order);
    transposed_solve(shared, l, b, order);
  }

  /// The inverse of L L^T, symmetric up to rounding: its Columns columns from `first` on.
  static HEDDLE_DEVICE void inverse(storage& shared, const factor& l, right_sides& to, int order = N, int first = 0) {
    for_each(to, [first](Real& entry, int i, int j) { entry = i == first + j ? 1 : 0; });
    solve(shared, l, to, order);
  }

  /// Every thread gets the logarithm of the determinant of L L^T. Two barriers.
  static HEDDLE_DEVICE Real log_determinant(storage& shared, const factor& l, int order = N) {
    auto& parts = shared.steps_[0].l;
    if (row(0) == column(0)) {
      Real sum = 0;
#pragma unroll
      for (int r = 0; r < items; ++r) sum += row(r) < order ? std::log(l[r][r]) : Real{0};
      parts[row(0)][0] = sum;
    }
    __syncthreads();
    const Real total = warp::all_sum<side>(parts[column(0)][0]);
    __syncthreads();
    return 2 * total;
  }

 private:
  /// Finishes row block * side + k of x, and takes it out of the rows after it or, going backward, before it.
  template <bool Forward>
  static HEDDLE_DEVICE void substitute(storage& shared, const factor& l, right_sides& b, int block, int k) {
    auto& step = shared.steps_[k % 2];
    const int y = row(0);
    const int x = column(0);
    const auto is_pending = [block](int r) { return Forward ? r >= block : r <= block; };
#pragma unroll
    for (int r = 0; r < items; ++r) {
      if (is_pending(r) && (Forward ? x : y) == k) step.l[Forward ? y : x][r] = Forward ? l[r][block] : l[block][r];
    }
#pragma unroll
    for (int c = 0; c < own_columns; ++c) {
      if (y == k) step.b[x][c] = b[block][c];
    }
    __syncthreads();
    const Real inverse = 1 / step.l[k][block];
#pragma unroll
    for (int c = 0; c < own_columns; ++c) {
      const Real solved = step.b[x][c] * inverse;
#pragma unroll
      for (int r = 0; r < items; ++r) {
        const bool is_later = Forward ? y > k : y < k;
        if (r == block ? is_later : is_pending(r)) b[r][c] -= step.l[y][r] * solved;
      }
      if (y == k) b[block][c] = solved;
    }
  }
};

}  // namespace heddle::block
