#pragma once

#include <heddle/arch/registers.cuh>
#include <heddle/detail/cholesky/problem.cuh>
#include <heddle/detail/cholesky/tuning.cuh>
#include <heddle/detail/common/steps.cuh>

namespace heddle::detail {

/// Step (factor, right-hand side), for orders up to N. Threads that share a factor read it together.
template <class Real, int N>
struct small_solve_step {
  solve_problem<Real> problem;
  divisor by_columns;

  HEDDLE_DEVICE void operator()(index_t at) const {
    const auto [batch, column] = by_columns.divide(at);
    const matrix<const Real> factor = problem.l[batch];
    const strided<const Real> b = problem.b.line(batch, column);
    const int order = static_cast<int>(factor.rows);
    Real x[N];
#pragma unroll
    for (int i = 0; i < N; ++i) x[i] = i < order ? problem.right_side(b, i, column) : Real{0};
    if constexpr (N <= largest_thread_order) {
      solve_in_registers(factor, x);
    } else {
      if (problem.forward) substitute_by_rows<true>(factor, x);
      if (problem.backward) substitute_by_rows<false>(factor, x);
    }
    const strided<Real> to = problem.x.line(batch, column);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (i < order) problem.store(to, i, column, x[i]);
    }
  }

 private:
  HEDDLE_DEVICE void solve_in_registers(const matrix<const Real>& factor, Real (&x)[N]) const {
    const int order = static_cast<int>(factor.rows);
    Real l[N][N];
#pragma unroll
    for (int i = 0; i < N; ++i) {
#pragma unroll
      for (int j = 0; j <= i; ++j) l[i][j] = i < order ? factor(i, j) : static_cast<Real>(i == j);
    }
#pragma unroll
    for (int i = 0; i < N; ++i) l[i][i] = 1 / l[i][i];
    // An infinity would leave NaN in the padding, and the way back would spread it.
#pragma unroll
    for (int j = 0; j < N && problem.forward; ++j) {
      x[j] = j < order ? x[j] * l[j][j] : Real{0};
#pragma unroll
      for (int i = j + 1; i < N; ++i) x[i] -= l[i][j] * x[j];
    }
#pragma unroll
    for (int i = N - 1; i >= 0 && problem.backward; --i) {
      x[i] *= l[i][i];
#pragma unroll
      for (int j = 0; j < i; ++j) x[j] -= l[i][j] * x[i];
    }
  }

  /// Loads a row at a time.
  template <bool IsForward>
  static HEDDLE_DEVICE void substitute_by_rows(const matrix<const Real>& factor, Real (&x)[N]) {
    const auto order = static_cast<int>(factor.rows);
#pragma unroll
    for (int step = 0; step < N; ++step) {
      const int i = IsForward ? step : N - 1 - step;
      if (i > largest_thread_order && i >= order) continue;
      const Real* const first = from_global_address<const Real>(opaque(global_address(&factor(i, 0))));
      Real row[N];
      if (factor.column_stride == 1) {
#pragma unroll
        for (int j = 0; j <= i; ++j) row[j] = first[j];
      } else {
#pragma unroll
        for (int j = 0; j <= i; ++j) row[j] = first[j * factor.column_stride];
      }
      if (!IsForward) x[i] *= 1 / row[i];
#pragma unroll
      for (int j = 0; j < i; ++j) x[IsForward ? i : j] -= row[j] * x[IsForward ? j : i];
      if (IsForward) x[i] *= 1 / row[i];
    }
  }
};

template <int N, class Real>
static void launch_small_solve(gpu_context& call, const solve_problem<Real>& problem) {
  for_each_index(call, problem.l.batch.size * problem.columns(),
                 small_solve_step<Real, N>{problem, divisor(problem.columns())});
}

}  // namespace heddle::detail
