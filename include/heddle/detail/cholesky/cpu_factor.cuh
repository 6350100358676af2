#pragma once

#include <heddle/core/cpu_context.cuh>
#include <heddle/detail/cholesky/problem.cuh>
#include <heddle/thread/cholesky.cuh>

namespace heddle::detail {

/// Column by column. Each entry of `a` is read just before the same entry of `l` is written, so they may coincide.
template <class Real>
int factor_on_host(const matrix<const Real>& a, const matrix<Real>& l, Real shift) {
  const auto remainder = [&](index_t i, index_t j) {
    Real rest = a(i, j);
    for (index_t k = 0; k < j; ++k) rest -= l(i, k) * l(j, k);
    return rest;
  };
  for (index_t j = 0; j < a.rows; ++j) {
    const pivot<Real> diagonal(remainder(j, j) + shift);
    if (!diagonal.positive) return static_cast<int>(j + 1);
    l(j, j) = diagonal.root;
    for (index_t i = j + 1; i < a.rows; ++i) l(i, j) = remainder(i, j) * diagonal.inverse;
  }
  return 0;
}

template <index_t Order, class Real, class Tile>
void run_cholesky(cpu_context& /*call*/, const cholesky_problem<Real>& problem, Tile /*tile*/) {
  for (index_t b = 0; b < problem.a.batch.size; ++b) {
    const matrix<Real> factor = problem.l[b];
    const int info = factor_on_host(problem.a[b], factor, problem.shift(b));
    problem.set_info(b, info);
    for (index_t i = 0; i < factor.rows; ++i) {
      for (index_t j = 0; j < factor.rows; ++j) factor(i, j) = factor_entry(factor(i, j), i, j, info);
    }
  }
}

}  // namespace heddle::detail
