#pragma once

#include <heddle/thread/cholesky.cuh>
#include <heddle/warp/permute.cuh>

namespace heddle::warp {

/// Replaces a matrix in the registers of a group of lanes by the Cholesky factor of a + shift * I, with zeros above.
///
/// All 32 lanes call together, and each group of Lanes adjacent lanes has a matrix of its own. Lane l of a group holds
/// rows l, l + Lanes, and so on. Only the lower triangle matters. The lanes of a group pass the same shift. There is no
/// shared storage and no barrier.
///
/// @tparam Lanes The size of a group: a power of two up to 32.
/// @tparam Real float or double.
/// @tparam Rows The rows of each lane, which must be N / Lanes.
/// @tparam N The order.
/// @return In every lane of a group, 0 or the order of the first leading minor that is not positive. Then the matrix is
///   filled with NaN.
///
/// ```cpp
/// #include <heddle/warp/cholesky.cuh>
///
/// // Eight lanes factor an 8 x 8 matrix in place, with a row each.
/// __global__ void factor(float* a, int* info) {
///   const int row = blockIdx.x * blockDim.x + threadIdx.x;
///   float own[1][8];
///   for (int j = 0; j < 8; ++j) own[0][j] = a[8 * row + j];
///   const int result = heddle::warp::cholesky<8>(own);
///   for (int j = 0; j < 8; ++j) a[8 * row + j] = own[0][j];
///   if (row % 8 == 0) info[row / 8] = result;
/// }
/// ```
template <int Lanes, class Real, int Rows, int N>
HEDDLE_DEVICE int cholesky(Real (&rows)[Rows][N], accumulator_t<Real> shift = 0) {
  static_assert(Rows * Lanes == N, "heddle::warp::cholesky: each lane must hold N / Lanes rows");
  const int lane = detail::lane_id() % Lanes;
  int info = 0;
  // Entries above the diagonal are updated along with the rest, but never feed one below it.
#pragma unroll
  for (int k = 0; k < N; ++k) {
    const detail::pivot<Real> pivot(permute<Lanes>(rows[k / Lanes][k], k % Lanes) + shift);
    if (!pivot.positive && info == 0) info = k + 1;
#pragma unroll
    for (int r = k / Lanes; r < Rows; ++r) rows[r][k] *= pivot.inverse;
    if (lane == k % Lanes) rows[k / Lanes][k] = pivot.root;
#pragma unroll
    for (int j = k + 1; j < N; ++j) {
      const Real l_jk = permute<Lanes>(rows[j / Lanes][k], j % Lanes);
#pragma unroll
      for (int r = j / Lanes; r < Rows; ++r) rows[r][j] -= rows[r][k] * l_jk;
    }
  }
#pragma unroll
  for (int r = 0; r < Rows; ++r) {
#pragma unroll
    for (int j = 0; j < N; ++j) {
      rows[r][j] = detail::factor_entry(j / Lanes <= r ? rows[r][j] : Real{0}, r * Lanes + lane, j, info);
    }
  }
  return info;
}

}  // namespace heddle::warp
