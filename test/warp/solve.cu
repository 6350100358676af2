#include <heddle/warp/solve.cuh>

#include "thread/inputs.cuh"
#include "warp/groups.cuh"

namespace test {
namespace {

template <class Real, int N, int Lanes>
__global__ void solve_in_groups(solve_arrays<Real> arrays) {
  const auto [m, lane] = place<Lanes>();
  Real l[N / Lanes][N];
  for (int i = 0; i < N / Lanes * N; ++i) l[i / N][i % N] = arrays.l(m, i / N * Lanes + lane, i % N);
  const kernel_view<Real, 3> sides[] = {arrays.forward, arrays.backward, arrays.both};
  Real x[3][N];
  for (int i = 0; i < 3 * N; ++i) x[i / N][i % N] = sides[i / N](m, i % N, lane);
  heddle::warp::triangular_solve<Lanes>(l, x[0]);
  heddle::warp::transposed_solve<Lanes>(l, x[1]);
  heddle::warp::cholesky_solve<Lanes>(l, x[2]);
  for (int i = 0; i < 3 * N; ++i) sides[i / N](m, i % N, lane) = x[i / N][i % N];

  Real inverse[N / Lanes][N];
  heddle::warp::cholesky_inverse<Lanes>(l, inverse);
  for (int i = 0; i < N / Lanes * N; ++i) arrays.inverse(m, i / N * Lanes + lane, i % N) = inverse[i / N][i % N];
  arrays.log_determinant(m, lane) = heddle::warp::cholesky_log_determinant<Lanes>(l);
}

/// The same with one right-hand side at a time, spread over the lanes.
template <class Real, int N, int Lanes>
__global__ void solve_striped(solve_arrays<Real> arrays) {
  constexpr int rows = N / Lanes;
  const auto [m, lane] = place<Lanes>();
  Real l[rows][N];
  for (int i = 0; i < rows * N; ++i) l[i / N][i % N] = arrays.l(m, i / N * Lanes + lane, i % N);
  const kernel_view<Real, 3> sides[] = {arrays.forward, arrays.backward, arrays.both};
  Real x[3][rows];
  for (int i = 0; i < 3 * rows; ++i) x[i / rows][i % rows] = sides[i / rows](m, i % rows * Lanes + lane, 0);
  heddle::warp::triangular_solve_striped<Lanes>(l, x[0]);
  heddle::warp::transposed_solve_striped<Lanes>(l, x[1]);
  heddle::warp::cholesky_solve_striped<Lanes>(l, x[2]);
  for (int i = 0; i < 3 * rows; ++i) sides[i / rows](m, i % rows * Lanes + lane, 0) = x[i / rows][i % rows];

  for (int j = 0; j < N; ++j) {
    for (int r = 0; r < rows; ++r) x[0][r] = r * Lanes + lane == j ? 1 : 0;
    heddle::warp::cholesky_solve_striped<Lanes>(l, x[0]);
    for (int r = 0; r < rows; ++r) arrays.inverse(m, r * Lanes + lane, j) = x[0][r];
  }
  arrays.log_determinant(m, lane) = heddle::warp::cholesky_log_determinant<Lanes>(l);
}

template <class Real, int N, int Lanes>
void check_group_solves(const heddle::gpu& on) {
  trial t(on);
  check_solve_pieces<Real>(t, group_count, N, Lanes, Lanes,
                           [](auto arrays) { launch_groups<Lanes>(solve_in_groups<Real, N, Lanes>, arrays); });
  check_solve_pieces<Real>(t, group_count, N, 1, Lanes,
                           [](auto arrays) { launch_groups<Lanes>(solve_striped<Real, N, Lanes>, arrays); });
}

}  // namespace

HEDDLE_GPU_TEST("a group of lanes solves, inverts and takes the log-determinant", "[warp]") {
  check_group_solves<float, 3, 1>(on);
  check_group_solves<float, 12, 4>(on);
  check_group_solves<double, 8, 8>(on);
}

}  // namespace test
