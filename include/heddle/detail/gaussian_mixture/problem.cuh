#pragma once

#include <heddle/core/folded.cuh>
#include <heddle/functors/mixture.cuh>

namespace heddle::detail {

template <class Layout>
inline constexpr bool is_diagonal = std::is_same_v<Layout, diagonal_mixture_layout>;

/// Layout is that of its statistics. Diagonal factors have a column stride of 0, so only their (i, i) means anything.
template <class T, class Layout>
struct folded_mixture {
  strided<T> weights;
  matrix<T> means;
  matrix_set<T> factors;

  [[nodiscard]] HEDDLE_HOST_DEVICE Layout layout() const { return {means.rows, means.columns}; }
};

/// The rows of a matrix, as the diagonals of matrices.
template <class T>
matrix_set<T> as_diagonals(const matrix<T>& rows) {
  matrix_set<T> set{{rows.data, rows.columns, rows.columns, rows.column_stride, 0}, {}};
  set.batch.append(rows.rows, rows.row_stride);
  return set;
}

template <class Layout>
HEDDLE_HOST_DEVICE index_t second_moment_at(const Layout& layout, index_t k, index_t i, [[maybe_unused]] index_t j) {
  if constexpr (is_diagonal<Layout>) {
    return layout.second_moment(k, i);
  } else {
    return layout.second_moment(k, i, j);
  }
}

}  // namespace heddle::detail
