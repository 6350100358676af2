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

/// Solves with a triangle whose rows a group holds striped, for a vector that it holds likewise. `inverse` has
/// the inverses of this lane's entries of the diagonal. Only the first `count` rows matter.
template <int Lanes, bool IsUpper, class Real, int Rows, int N>
HEDDLE_DEVICE void substitute_striped(const Real (&rows)[Rows][N], const Real (&inverse)[Rows], Real (&b)[Rows],
                                      int count = N) {
  static_assert(Rows * Lanes == N, "heddle: each lane must hold N / Lanes rows");
  const int lane = lane_id() % Lanes;
#pragma unroll
  for (int step = 0; step < N; ++step) {
    const int j = IsUpper ? N - 1 - step : step;
    if (j >= count) continue;
    const Real solved = warp::permute<Lanes>(b[j / Lanes] * inverse[j / Lanes], j % Lanes);
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (IsUpper ? r * Lanes + lane < j : r * Lanes + lane > j) b[r] -= rows[r][j] * solved;
    }
  }
#pragma unroll
  for (int r = 0; r < Rows; ++r) b[r] *= inverse[r];
}

/// This lane's entry of the diagonal in its row r.
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE Real own_diagonal(const Real (&l)[Rows][N], int r) {
  static_assert(Rows * Lanes == N, "heddle: each lane must hold N / Lanes rows");
  Real diagonal = 1;
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane) {
    if (lane == lane_id() % Lanes) diagonal = l[r][r * Lanes + lane];
  }
  return diagonal;
}

}  // namespace detail

namespace warp {

/// Replaces each lane's b by the x that solves L x = b, with its group's factor.
///
/// A group of Lanes adjacent lanes holds the factor as warp::cholesky leaves it: lane l has rows l, l + Lanes, and so
/// on. Each lane brings a whole right-hand side of its own, so a group solves for Lanes of them at once. In this and
/// the other functions of this header, all 32 lanes call together, and there is no shared storage and no barrier.
///
/// @tparam Lanes The size of a group: a power of two up to 32.
/// @tparam Real float or double.
/// @tparam Rows The rows of each lane, which must be N / Lanes.
/// @tparam N The order.
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE void triangular_solve(const Real (&l)[Rows][N], Real (&b)[N]) {
  detail::substitute_forward(detail::striped_entries<Lanes>(l), b);
}

/// Replaces each lane's b by the x that solves L^T x = b. It is called as triangular_solve is.
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE void transposed_solve(const Real (&l)[Rows][N], Real (&b)[N]) {
  detail::substitute_backward(detail::striped_entries<Lanes>(l), b);
}

/// Replaces each lane's b by the x that solves L L^T x = b. It is called as triangular_solve is.
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE void cholesky_solve(const Real (&l)[Rows][N], Real (&b)[N]) {
  triangular_solve<Lanes>(l, b);
  transposed_solve<Lanes>(l, b);
}

/// Replaces one vector b of each group by the x that solves L x = b.
///
/// The vector is striped like the factor's rows: lane l holds entries l, l + Lanes, and so on. That takes far fewer
/// registers than triangular_solve, which it is otherwise like.
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE void triangular_solve_striped(const Real (&l)[Rows][N], Real (&b)[Rows]) {
  Real inverse[Rows];
#pragma unroll
  for (int r = 0; r < Rows; ++r) inverse[r] = 1 / detail::own_diagonal<Lanes>(l, r);
  detail::substitute_striped<Lanes, false>(l, inverse, b);
}

/// Replaces a striped b by the x that solves L^T x = b. It is called as triangular_solve_striped is.
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE void transposed_solve_striped(const Real (&l)[Rows][N], Real (&b)[Rows]) {
  const int lane = detail::lane_id() % Lanes;
#pragma unroll
  for (int r = Rows - 1; r >= 0; --r) {
    const Real inverse = 1 / detail::own_diagonal<Lanes>(l, r);
#pragma unroll
    for (int owner = Lanes - 1; owner >= 0; --owner) {
      const int j = r * Lanes + owner;
      Real known = lane > owner ? l[r][j] * b[r] : Real{0};
#pragma unroll
      for (int later = r + 1; later < Rows; ++later) known += l[later][j] * b[later];
      known = all_sum<Lanes>(known);
      if (lane == owner) b[r] = (b[r] - known) * inverse;
    }
  }
}

/// Replaces a striped b by the x that solves L L^T x = b. It is called as triangular_solve_striped is.
///
/// ```cpp
/// #include <heddle/warp/cholesky.cuh>
/// #include <heddle/warp/solve.cuh>
///
/// // Eight lanes solve an 8 x 8 system. Each has a row of the matrix and an entry of the vector.
/// __global__ void solve(const float* a, float* b) {
///   const int row = blockIdx.x * blockDim.x + threadIdx.x;
///   float l[1][8];
///   for (int j = 0; j < 8; ++j) l[0][j] = a[8 * row + j];
///   float x[1] = {b[row]};
///   heddle::warp::cholesky<8>(l);
///   heddle::warp::cholesky_solve_striped<8>(l, x);
///   b[row] = x[0];
/// }
/// ```
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE void cholesky_solve_striped(const Real (&l)[Rows][N], Real (&b)[Rows]) {
  triangular_solve_striped<Lanes>(l, b);
  transposed_solve_striped<Lanes>(l, b);
}

/// Every lane gets the logarithm of the determinant of its group's L L^T.
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE Real cholesky_log_determinant(const Real (&l)[Rows][N]) {
  Real sum = 0;
#pragma unroll
  for (int r = 0; r < Rows; ++r) sum += std::log(detail::own_diagonal<Lanes>(l, r));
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
