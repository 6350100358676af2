#pragma once

#include <heddle/core/call.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/detail/cholesky/problem.cuh>

namespace heddle::detail {

template <class L>
argument factor_argument(call& call, const L& l) {
  static_assert(rank_of<L> >= 2 && is_one_of<value_t<L>, float, double>,
                "heddle: l must be a view of float or double, of rank 2 to 6");
  const argument factors("l", l);
  call.require(factors.extents[-1] == factors.extents[-2], factors, " must hold square matrices");
  return factors;
}

/// The right-hand sides of `factors`, which the call checks.
template <class L, class B>
argument right_side_argument(call& call, const argument& factors, const char* name, const B& b) {
  static_assert(std::is_same_v<value_t<B>, value_t<L>> && (rank_of<B> == rank_of<L> || rank_of<B> + 1 == rank_of<L>),
                "heddle: b must be a view with l's element type, and its rank or one less");
  const argument sides(name, b);
  call.require_shape(
      sides, rank_of<B> == rank_of<L> ? factors.extents.with(-1, sides.extents[-1]) : factors.extents.without(-1),
      factors);
  return sides;
}

/// Matrices, or vectors as matrices of one column. One that was left out is null.
template <class T>
matrix_set<T> as_right_sides(argument a, int matrix_rank) {
  if (a.name == nullptr) return {};
  if (a.extents.rank < matrix_rank) a.extents.extent[a.extents.rank++] = 1;
  return as_matrices<T>(a);
}

/// With `shares`, the right-hand sides along a batch axis on which l has a stride of 0 all belong to one factor.
template <class Real>
solve_problem<Real> fold_solve(const argument& l, const argument& b, const argument& x, bool shares) {
  const int rows = l.extents.rank - 2;
  solve_problem<Real> problem{{as_matrices<const Real>(l).first, {}},
                              {data_of<const Real>(b), {}, b.extents.extent[rows], b.stride[rows], {}},
                              {data_of<Real>(x), {}, x.extents.extent[rows], x.stride[rows], {}},
                              false,
                              false};
  for (int axis = 0; axis < x.extents.rank; ++axis) {
    if (axis == rows) continue;
    const bool has_factors = axis < rows && (l.stride[axis] != 0 || !shares);
    if (has_factors) problem.l.batch.append(l.extents[axis], l.stride[axis]);
    (has_factors ? problem.b.outer : problem.b.inner).append(b.extents[axis], b.stride[axis]);
    (has_factors ? problem.x.outer : problem.x.inner).append(x.extents[axis], x.stride[axis]);
  }
  return problem;
}

}  // namespace heddle::detail
