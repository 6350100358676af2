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

/// x = L^-1 b if `forward`, and then L^-T times that if `backward`.
template <class Real>
struct solve_problem {
  matrix_set<const Real> l;
  matrix_set<const Real> b;  ///< null for the identity
  matrix_set<Real> x;
  bool forward, backward;

  static HEDDLE_HOST_DEVICE Real right_side(const matrix<const Real>& b, index_t i, index_t j) {
    if (b.data != nullptr) return b(i, j);
    return i == j ? 1 : 0;
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE bool is_inverse() const { return b.first.data == nullptr && forward && backward; }

  /// An inverse takes its upper triangle from its lower, so that it is exactly symmetric.
  HEDDLE_HOST_DEVICE void store(const matrix<Real>& to, index_t i, index_t j, Real value) const {
    if (!is_inverse() || i >= j) to(i, j) = value;
    if (is_inverse() && i > j) to(j, i) = value;
  }
};

}  // namespace heddle::detail
