#pragma once

#include <cmath>

#include <heddle/core/cpu_context.cuh>
#include <heddle/detail/cholesky/problem.cuh>

namespace heddle::detail {

/// Solves L x = b in place, for a contiguous b.
template <class Real>
void forward_on_host(const matrix<const Real>& l, Real* b) {
  for (index_t i = 0; i < l.rows; ++i) {
    for (index_t j = 0; j < i; ++j) b[i] -= l(i, j) * b[j];
    b[i] /= l(i, i);
  }
}

template <class Real>
void backward_on_host(const matrix<const Real>& l, Real* b) {
  for (index_t i = l.rows - 1; i >= 0; --i) {
    b[i] /= l(i, i);
    for (index_t j = 0; j < i; ++j) b[j] -= l(i, j) * b[i];
  }
}

template <index_t Order, class Real, class Choice = absent>
void run_solve(cpu_context& call, const solve_problem<Real>& problem, Choice /*choice*/ = {}) {
  const index_t order = problem.x.length;
  const auto column = call.scratch<Real>(order);
  for (index_t b = 0; call.ok() && b < problem.l.batch.size; ++b) {
    for (index_t j = 0; j < problem.columns(); ++j) {
      for (index_t i = 0; i < order; ++i) column[i] = problem.right_side(problem.b.line(b, j), i, j);
      if (problem.forward) forward_on_host(problem.l[b], column.get());
      if (problem.backward) backward_on_host(problem.l[b], column.get());
      for (index_t i = 0; i < order; ++i) problem.store(problem.x.line(b, j), i, j, column[i]);
    }
  }
}

template <class Real>
bool solves_on_chip(const cpu_context& /*call*/, index_t /*order*/) {
  return false;
}

template <class Real>
double log_determinant_on_host(const matrix<const Real>& l) {
  double sum = 0;
  for (index_t i = 0; i < l.rows; ++i) sum += std::log(static_cast<double>(l(i, i)));
  return 2 * sum;
}

template <class Real>
void run_log_determinant(cpu_context& /*call*/, const matrix_set<const Real>& l, const element_set<Real>& y) {
  for (index_t b = 0; b < l.batch.size; ++b) y[b] = static_cast<Real>(log_determinant_on_host(l[b]));
}

}  // namespace heddle::detail
