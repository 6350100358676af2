#pragma once

#include <heddle/core/numeric.cuh>
#include <heddle/detail/common/index_rule.cuh>

// A scatter as a sparse product: an edge leads from each of x's slices, or elements, to where it is added.

namespace heddle::detail {

template <class T>
HEDDLE_HOST_DEVICE T& element_at(const line_set<T>& lines, index_t row_major) {
  const index_t line = row_major / lines.inner.size;
  return lines.line(line / lines.length, row_major % lines.inner.size)[line % lines.length];
}

/// An edge list, as in csr_format/edge_lists.cuh, for indices that every line shares. An edge is a slice j.
template <class Index>
struct slice_edges {
  using key = std::uint64_t;

  strided<const Index> indices;
  index_rule rule;

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t row(index_t j) const { return rule.resolve(indices[j], j); }
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t column(index_t j) const { return j; }
};

/// The same for any indices. An edge is an element of x; its column is its offset, and its row a row-major place in y.
template <class T, class Indices>
struct element_edges {
  using key = std::uint64_t;

  line_set<const T> x;
  Indices indices;
  index_rule rule;

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t row(index_t edge) const {
    const index_t i = edge % x.inner.size;
    const index_t j = edge / x.inner.size % x.length;
    const index_t o = edge / x.inner.size / x.length;
    const index_t target = rule.resolve(stored_index(indices, o, j, i), place_of(indices, o, j, i));
    return target < 0 ? target : (o * rule.extent + target) * x.inner.size + i;
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t column(index_t edge) const { return &element_at(x, edge) - x.data; }
};

/// Copies a view to dense memory in row-major order, or back.
template <class T>
struct dense_copy_step {
  line_set<T> view;
  T* dense;
  bool back;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    T& element = element_at(view, at);
    (back ? element : dense[at]) = back ? dense[at] : element;
  }
};

/// An epilogue of spmm that adds to what y holds.
template <class Y>
struct add_to_output {
  matrix<Y> y;

  template <class Real>
  HEDDLE_HOST_DEVICE Real operator()(index_t row, index_t feature, Real sum) const {
    return convert<Real>(y(row, feature)) + sum;
  }
};

}  // namespace heddle::detail
