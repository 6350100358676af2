#pragma once

#include <heddle/core/view.cuh>

namespace heddle {

/// Option of cholesky: factors a + value * I. The value is a number, or a view that has one for each matrix.
template <class Value>
struct diagonal_shift {
  Value value;
};
template <class Value>
diagonal_shift(Value) -> diagonal_shift<Value>;

/// Option of triangular_solve: solves with L^T in place of L.
inline constexpr struct transposed_t {
} transposed;

}  // namespace heddle
