#pragma once

#include <heddle/core/view.cuh>

namespace heddle {

/// Option of cholesky: factors a + value * I.
template <class Value>
struct diagonal_shift {
  Value value;  ///< a number, or a view that has one for each matrix
};
template <class Value>
diagonal_shift(Value) -> diagonal_shift<Value>;

/// The type of the option `transposed`.
struct transposed_t {};

/// Option of triangular_solve and its backward call: solves with L^T in place of L.
inline constexpr transposed_t transposed;

}  // namespace heddle
