#include <heddle/block/tiled_cholesky.cuh>

#include "thread/inputs.cuh"
#include "warp/slices.cuh"

namespace test {
namespace {

constexpr int most_tiled_order = 90;

/// One block takes the matrices in turn, using its storage again with no barrier of its own.
template <class Real>
__global__ void factor_in_tiles(kernel_view<const Real, 3> a, kernel_view<Real, 3> l, kernel_view<int, 2> info) {
  using piece = heddle::block::tiled_cholesky<Real, most_tiled_order>;
  __shared__ typename piece::storage shared;
  const piece matrix(shared, static_cast<int>(a.extent(1)));
  for (index_t m = 0; m < a.extent(0); ++m) {
    matrix.load_lower(matrix_at(a, m));
    info(m, threadIdx.x) = matrix.factor();
    matrix.store(matrix_at(l, m), info(m, threadIdx.x));
  }
}

template <class Real>
__global__ void solve_in_tiles(solve_arrays<Real> arrays) {
  using piece = heddle::block::tiled_cholesky<Real, most_tiled_order>;
  __shared__ typename piece::storage shared;
  __shared__ Real vector[most_tiled_order];
  const int order = static_cast<int>(arrays.l.extent(1));
  const auto first = static_cast<int>(threadIdx.x);
  const auto threads = static_cast<int>(blockDim.x);
  const piece matrix(shared, order);
  for (index_t m = 0; m < arrays.l.extent(0); ++m) {
    matrix.generate([&](int i, int j) { return arrays.l(m, i, j); });
    // Columns from 0 on are those of the inverse.
    for (int j = -3; j < order; ++j) {
      const kernel_view<Real, 3> sides[] = {arrays.forward, arrays.backward, arrays.both, arrays.inverse};
      const auto entry = [&](int i) -> Real& { return j < 0 ? sides[j + 3](m, i, 0) : sides[3](m, i, j); };
      for (int i = first; i < order; i += threads) vector[i] = j < 0 ? entry(i) : static_cast<Real>(i == j);
      __syncthreads();
      if (j != -2) matrix.triangular_solve(vector);
      if (j != -3) matrix.transposed_solve(vector);
      for (int i = first; i < order; i += threads) entry(i) = vector[i];
    }
    arrays.log_determinant(m, threadIdx.x) = matrix.log_determinant();
  }
}

template <class Real>
void check_tiled_cholesky(const heddle::gpu& on, int threads) {
  for (const index_t order : {1, 16, 21, 50, most_tiled_order}) {
    trial t(on, storage::mixed);
    check_factors<Real>(t, 7, order, threads,
                        [=](auto a, auto l, auto info) { factor_in_tiles<Real><<<1, threads>>>(a, l, info); });
    check_solve_pieces<Real>(t, 2, order, 1, threads,
                             [=](auto arrays) { solve_in_tiles<Real><<<1, threads>>>(arrays); });
  }
}

}  // namespace

HEDDLE_GPU_TEST("block::tiled_cholesky factors and solves with any number of warps", "[block]") {
  check_tiled_cholesky<float>(on, 32);
  check_tiled_cholesky<float>(on, 160);
  check_tiled_cholesky<double>(on, 64);
}

}  // namespace test
