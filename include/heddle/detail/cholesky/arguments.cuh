#pragma once

#include <heddle/core/call.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>

namespace heddle::detail {

template <class L>
argument factor_argument(call& call, const L& l) {
  static_assert(rank_of<L> >= 2 && is_one_of<value_t<L>, float, double>,
                "heddle: l must be a view of float or double, of rank 2 to 6");
  const argument factors("l", l);
  call.require(factors.extents[-1] == factors.extents[-2], factors, " must hold square matrices");
  return factors;
}

/// Matrices, or vectors as matrices of one column.
template <class T>
matrix_set<T> as_right_sides(argument a, int matrix_rank) {
  if (a.extents.rank < matrix_rank) a.extents.extent[a.extents.rank++] = 1;
  return as_matrices<T>(a);
}

}  // namespace heddle::detail
