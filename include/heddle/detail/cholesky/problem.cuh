#pragma once

#include <heddle/core/folded.cuh>

namespace heddle::detail {

template <class Real>
struct cholesky_problem {
  matrix_set<const Real> a;
  matrix_set<Real> l;
  element_set<int> info;
  Real shift_of_all = 0;
  element_set<const Real> shifts = {};  ///< null if there is one for all
  int first = 0;                        ///< the row at which `a` starts, if it is a later panel of a larger matrix

  [[nodiscard]] HEDDLE_HOST_DEVICE Real shift(index_t b) const {
    return shifts.data != nullptr && b < a.batch.size ? shifts[b] : shift_of_all;
  }

  HEDDLE_HOST_DEVICE void set_info(index_t b, int value) const {
    if (first == 0 || (value != 0 && info[b] == 0)) info[b] = first + value;
  }
};

/// x = L^-1 b if `forward`, and then L^-T times that if `backward`. b and x are [factors, order, right-hand sides].
template <class Real>
struct solve_problem {
  matrix_set<const Real> l;
  line_set<const Real> b;  ///< null for the identity
  line_set<Real> x;
  bool forward, backward;

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t columns() const { return x.inner.size; }
  [[nodiscard]] HEDDLE_HOST_DEVICE bool has_identity() const { return b.data == nullptr; }
  [[nodiscard]] HEDDLE_HOST_DEVICE bool is_inverse() const { return has_identity() && forward && backward; }

  /// Entry i of `column`, which is right-hand side j.
  [[nodiscard]] HEDDLE_HOST_DEVICE Real right_side(const strided<const Real>& column, index_t i, index_t j) const {
    return has_identity() ? static_cast<Real>(i == j) : column[i];
  }

  /// An inverse takes its upper triangle from its lower, so that it is exactly symmetric.
  HEDDLE_HOST_DEVICE void store(const strided<Real>& column, index_t i, index_t j, Real value) const {
    if (!is_inverse() || i >= j) column[i] = value;
    if (is_inverse() && i > j) column.data[j * column.stride + (i - j) * x.inner.stride[0]] = value;
  }
};

template <class T>
line_set<T> columns_of(const matrix_set<T>& all) {
  line_set<T> columns{all.first.data, all.batch, all.first.rows, all.first.row_stride, {}};
  columns.inner.append(all.first.columns, all.first.column_stride);
  return columns;
}

template <class Real>
solve_problem<Real> solve_in_place(const matrix_set<const Real>& l, const matrix_set<Real>& x, bool is_transposed) {
  return {l, columns_of(x.as_const()), columns_of(x), !is_transposed, is_transposed};
}

}  // namespace heddle::detail
