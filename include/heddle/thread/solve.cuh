#pragma once

#include <cmath>

#include <heddle/core/numeric.cuh>

namespace heddle {

namespace detail {

/// Solves L x = b in place, where entry(i, j) gives L's lower triangle.
template <class Real, int N, class Entry>
HEDDLE_HOST_DEVICE void substitute_forward(Entry entry, Real (&b)[N]) {
  HEDDLE_UNROLL
  for (int j = 0; j < N; ++j) {
    b[j] /= entry(j, j);
    HEDDLE_UNROLL
    for (int i = j + 1; i < N; ++i) b[i] -= entry(i, j) * b[j];
  }
}

/// Solves L^T x = b in place.
template <class Real, int N, class Entry>
HEDDLE_HOST_DEVICE void substitute_backward(Entry entry, Real (&b)[N]) {
  HEDDLE_UNROLL
  for (int i = N - 1; i >= 0; --i) {
    b[i] /= entry(i, i);
    HEDDLE_UNROLL
    for (int j = 0; j < i; ++j) b[j] -= entry(i, j) * b[i];
  }
}

/// Entry (i, j) of the triangle that adds up with its transpose to a symmetric matrix.
template <class Real>
HEDDLE_HOST_DEVICE Real lower_half(Real entry, index_t i, index_t j) {
  if (j > i) return 0;
  return i == j ? entry / 2 : entry;
}

}  // namespace detail

namespace thread {

/// Replaces b by the x that solves L x = b, in one thread's registers.
///
/// Like the other functions of this header, it reads only the lower triangle of the factor `l`, also runs on the host,
/// and has no storage and no barrier.
///
/// @tparam Real float or double.
/// @tparam N The order.
template <class Real, int N>
HEDDLE_HOST_DEVICE void triangular_solve(const Real (&l)[N][N], Real (&b)[N]) {
  detail::substitute_forward([&](int i, int j) { return l[i][j]; }, b);
}

/// Replaces b by the x that solves L^T x = b. It is called as triangular_solve is.
template <class Real, int N>
HEDDLE_HOST_DEVICE void transposed_solve(const Real (&l)[N][N], Real (&b)[N]) {
  detail::substitute_backward([&](int i, int j) { return l[i][j]; }, b);
}

/// Replaces b by the x that solves L L^T x = b. It is called as triangular_solve is.
///
/// ```cpp
/// #include <heddle/thread/cholesky.cuh>
/// #include <heddle/thread/solve.cuh>
///
/// // Each thread solves a 2 x 2 system, whose matrix is given as its lower triangle.
/// __global__ void solve(const float3* matrices, float2* vectors) {
///   const int i = blockIdx.x * blockDim.x + threadIdx.x;
///   float a[2][2] = {{matrices[i].x, 0}, {matrices[i].y, matrices[i].z}};
///   float b[2] = {vectors[i].x, vectors[i].y};
///   heddle::thread::cholesky(a);
///   heddle::thread::cholesky_solve(a, b);
///   vectors[i] = {b[0], b[1]};
/// }
/// ```
template <class Real, int N>
HEDDLE_HOST_DEVICE void cholesky_solve(const Real (&l)[N][N], Real (&b)[N]) {
  triangular_solve(l, b);
  transposed_solve(l, b);
}

/// The logarithm of the determinant of L L^T.
template <class Real, int N>
HEDDLE_HOST_DEVICE Real cholesky_log_determinant(const Real (&l)[N][N]) {
  Real sum = 0;
  HEDDLE_UNROLL
  for (int i = 0; i < N; ++i) sum += std::log(l[i][i]);
  return 2 * sum;
}

/// The inverse of L L^T, exactly symmetric, into another array.
template <class Real, int N>
HEDDLE_HOST_DEVICE void cholesky_inverse(const Real (&l)[N][N], Real (&inverse)[N][N]) {
  HEDDLE_UNROLL
  for (int j = 0; j < N; ++j) {
    Real column[N] = {};
    column[j] = 1;
    cholesky_solve(l, column);
    HEDDLE_UNROLL
    for (int i = j; i < N; ++i) inverse[i][j] = inverse[j][i] = column[i];
  }
}

/// The gradient of thread::cholesky, in place.
///
/// On entry, the lower triangle of `gradient` is the gradient of the factor `l`. On return, it is that of the lower
/// triangle that was factored, with zeros above.
template <class Real, int N>
HEDDLE_HOST_DEVICE void cholesky_backward(const Real (&l)[N][N], Real (&gradient)[N][N]) {
  Real inverses[N];
  HEDDLE_UNROLL
  for (int i = 0; i < N; ++i) inverses[i] = 1 / l[i][i];
  // The steps of thread::cholesky in reverse.
  HEDDLE_UNROLL
  for (int k = N - 1; k >= 0; --k) {
    HEDDLE_UNROLL
    for (int i = k + 1; i < N; ++i) {
      HEDDLE_UNROLL
      for (int j = k + 1; j <= i; ++j) {
        gradient[i][k] -= gradient[i][j] * l[j][k];
        gradient[j][k] -= gradient[i][j] * l[i][k];
      }
    }
    HEDDLE_UNROLL
    for (int i = k + 1; i < N; ++i) {
      gradient[i][k] *= inverses[k];
      gradient[k][k] -= gradient[i][k] * l[i][k];
      gradient[k][i] = 0;
    }
    gradient[k][k] *= inverses[k] / 2;
  }
}

}  // namespace thread
}  // namespace heddle
