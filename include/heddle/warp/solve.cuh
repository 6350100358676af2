#pragma once

#include <heddle/thread/solve.cuh>
#include <heddle/warp/all_reduce.cuh>
#include <heddle/warp/permute.cuh>

namespace heddle {

namespace detail {

/// Gives every lane of a group the entries of a matrix whose rows it holds striped.
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE auto striped_entries(const Real (&rows)[Rows][N]) {
  static_assert(Rows * Lanes == N, "heddle: each lane must hold N / Lanes rows");
  return [&rows](int i, int j) { return warp::permute<Lanes>(rows[i / Lanes][j], i % Lanes); };
}

}  // namespace detail

// As their namesakes in thread::, for a factor that a group of Lanes lanes holds as warp::cholesky leaves it. Each lane
// brings a whole right-hand side of its own, so a group solves Lanes at once. All 32 lanes call. No shared storage.
namespace warp {

/// Replaces b by the x that solves L x = b.
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE void triangular_solve(const Real (&l)[Rows][N], Real (&b)[N]) {
  detail::substitute_forward(detail::striped_entries<Lanes>(l), b);
}

/// Replaces b by the x that solves L^T x = b.
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE void transposed_solve(const Real (&l)[Rows][N], Real (&b)[N]) {
  detail::substitute_backward(detail::striped_entries<Lanes>(l), b);
}

/// Replaces b by the x that solves L L^T x = b.
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE void cholesky_solve(const Real (&l)[Rows][N], Real (&b)[N]) {
  triangular_solve<Lanes>(l, b);
  transposed_solve<Lanes>(l, b);
}

/// Every lane gets the logarithm of the determinant of its group's L L^T.
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE Real cholesky_log_determinant(const Real (&l)[Rows][N]) {
  static_assert(Rows * Lanes == N, "heddle: each lane must hold N / Lanes rows");
  Real sum = 0;
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
    Real diagonal = 1;
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) {
      if (lane == detail::lane_id() % Lanes) diagonal = l[r][r * Lanes + lane];
    }
    sum += std::log(diagonal);
  }
  return 2 * all_sum<Lanes>(sum);
}

/// The inverse of L L^T, symmetric up to rounding, into another array with the same layout.
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE void cholesky_inverse(const Real (&l)[Rows][N], Real (&inverse)[Rows][N]) {
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
#pragma unroll
    for (int j = 0; j < N; ++j) inverse[r][j] = j == r * Lanes + detail::lane_id() % Lanes ? 1 : 0;
    cholesky_solve<Lanes>(l, inverse[r]);
  }
}

}  // namespace warp
}  // namespace heddle
