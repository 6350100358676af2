#pragma once

#include <heddle/arch/math.cuh>
#include <heddle/core/numeric.cuh>

namespace heddle {

namespace detail {

/// What a step of the factorisation needs of its pivot.
template <class Real>
struct pivot {
  bool positive;
  Real inverse;  ///< of the root
  Real root;

  HEDDLE_HOST_DEVICE explicit pivot(Real value)
      : positive(value > 0), inverse(inverse_root(value)), root(root_from_inverse(value, inverse)) {}
};

/// Entry (i, j) of a finished factor, given what the factorisation left there.
template <class Real>
HEDDLE_HOST_DEVICE Real factor_entry(Real value, index_t i, index_t j, int info) {
  if (info != 0) return not_a_number<Real>;
  return j <= i ? value : Real{0};
}

}  // namespace detail

namespace thread {

/// Replaces a matrix in one thread's registers by the Cholesky factor L of a + shift * I, with zeros above.
///
/// Only the lower triangle of `a` is read. It also runs on the host, and has no storage and no barrier.
///
/// @tparam Real float or double.
/// @tparam N The order. The loops are unrolled, so it should be small.
/// @return 0, or the order of the first leading minor that is not positive. Then `a` is filled with NaN.
///
/// ```cpp
/// #include <heddle/thread/cholesky.cuh>
///
/// // Each thread factors a 3 x 3 matrix in place.
/// __global__ void factor(float (*matrices)[3][3], int* info) {
///   const int b = blockIdx.x * blockDim.x + threadIdx.x;
///   float a[3][3];
///   for (int at = 0; at < 9; ++at) a[at / 3][at % 3] = matrices[b][at / 3][at % 3];
///   info[b] = heddle::thread::cholesky(a);
///   for (int at = 0; at < 9; ++at) matrices[b][at / 3][at % 3] = a[at / 3][at % 3];
/// }
/// ```
template <class Real, int N>
HEDDLE_HOST_DEVICE int cholesky(Real (&a)[N][N], accumulator_t<Real> shift = 0) {
  int info = 0;
  HEDDLE_UNROLL
  for (int k = 0; k < N; ++k) {
    const detail::pivot<Real> pivot(a[k][k] + shift);
    if (!pivot.positive && info == 0) info = k + 1;
    a[k][k] = pivot.root;
    HEDDLE_UNROLL
    for (int i = k + 1; i < N; ++i) {
      a[i][k] *= pivot.inverse;
      HEDDLE_UNROLL
      for (int j = k + 1; j <= i; ++j) a[i][j] -= a[i][k] * a[j][k];
    }
  }
  HEDDLE_UNROLL
  for (int i = 0; i < N; ++i) {
    HEDDLE_UNROLL
    for (int j = 0; j < N; ++j) a[i][j] = detail::factor_entry(j <= i ? a[i][j] : Real{0}, i, j, info);
  }
  return info;
}

}  // namespace thread
}  // namespace heddle
