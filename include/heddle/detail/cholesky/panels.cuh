#pragma once

#include <heddle/detail/cholesky/factor.cuh>
#include <heddle/detail/cholesky/product.cuh>
#include <heddle/detail/cholesky/solve_strips.cuh>

// Orders that do not fit on chip: the kernels take the diagonal blocks in turn, and a product updates the rest.

namespace heddle::detail {

/// The work on single entries of the output, before the panels or after them.
template <class Real>
struct factor_pass {
  cholesky_problem<Real> problem;
  bool is_before;

  HEDDLE_HOST_DEVICE void operator()(index_t b, index_t i, index_t j) const {
    Real& entry = problem.l[b](i, j);
    if (is_before) {
      entry = j > i ? Real{0} : problem.a[b](i, j) + (i == j ? problem.shift(b) : Real{0});
    } else {
      entry = factor_entry(entry, i, j, problem.info[b]);
    }
  }
};

template <class Real>
struct solve_pass {
  solve_problem<Real> problem;
  bool is_before;

  HEDDLE_HOST_DEVICE void operator()(index_t b, index_t i, index_t j) const {
    const strided<Real> x = problem.x.line(b, j);
    if (is_before) {
      x[i] = problem.right_side(problem.b.line(b, j), i, j);
    } else if (i > j) {
      problem.store(x, i, j, x[i]);
    }
  }
};

template <class Real>
static void subtract_product(gpu_context& call, const matrix_set<Real>& c, const matrix_set<const Real>& p,
                             const matrix_set<const Real>& q, bool is_lower = false) {
  run_product(call, product_problem<Real>{c, -1, {p, {}}, {q, {}}, /*adds=*/true, is_lower});
}

template <class Real>
static void factor_in_panels(gpu_context& call, const cholesky_problem<Real>& problem) {
  constexpr int n = panel_order;
  const matrix_set<Real>& l = problem.l;
  const index_t order = l.first.rows;
  for_each_entry(call, l, factor_pass<Real>{problem, true});
  for (index_t k = 0; k < order; k += n) {
    const matrix_set<Real> diagonal = l.part(k, k, n, n);
    launch_tiled_factor<Real>(call, {diagonal.as_const(), diagonal, problem.info, 0, {}, static_cast<int>(k)});
    if (k + n >= order) break;
    const matrix_set<Real> below = l.part(k + n, k, order, n);
    launch_strip_solve(call, solve_in_place(diagonal.as_const(), below.transposed(), /*is_transposed=*/false));
    subtract_product(call, l.part(k + n, k + n, order, order), below.as_const(), below.as_const(), true);
  }
  for_each_entry(call, l, factor_pass<Real>{problem, false});
}

/// For right-hand sides that are evenly spaced in x.
template <class Real>
static void solve_in_panels(gpu_context& call, const solve_problem<Real>& problem) {
  constexpr int n = panel_order;
  const matrix_set<const Real>& l = problem.l;
  const index_t order = problem.x.length;
  const index_t columns = problem.columns();
  const matrix_set<Real> x{{problem.x.data, order, columns, problem.x.stride, problem.x.inner.stride[0]},
                           problem.x.outer};
  const auto solve_panel = [&](index_t k, bool is_transposed) {
    const matrix_set<Real> panel = x.part(k, 0, n, columns);
    launch_strip_solve(call, solve_in_place(l.part(k, k, n, n), panel, is_transposed));
    return panel.transposed().as_const();
  };
  for_each_entry(call, x, solve_pass<Real>{problem, true});
  for (index_t k = 0; problem.forward && k < order; k += n) {
    const auto solved = solve_panel(k, false);
    if (k + n < order) subtract_product(call, x.part(k + n, 0, order, columns), l.part(k + n, k, order, n), solved);
  }
  for (index_t k = (order - 1) / n * n; problem.backward && k >= 0; k -= n) {
    const auto solved = solve_panel(k, true);
    subtract_product(call, x.part(0, 0, k, columns), l.part(k, 0, n, k).transposed(), solved);
  }
  if (problem.is_inverse()) for_each_entry(call, x, solve_pass<Real>{problem, false});
}

}  // namespace heddle::detail
