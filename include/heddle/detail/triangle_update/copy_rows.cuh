#pragma once

#include <heddle/core/folded.cuh>
#include <heddle/detail/common/steps.cuh>

namespace heddle::detail {

template <class T>
struct copy_element {
  row_set<const T> from;
  index_t first_row;
  T* to;
  divisor by_columns;

  HEDDLE_DEVICE void operator()(index_t i) const {
    const auto [row, column] = by_columns.divide(i);
    to[i] = from[first_row + row][column];
  }
};

/// Copies rows [first, end) to dense memory. In the view that it returns, those rows keep their numbers.
template <class T>
static row_set<const T> copy_rows(gpu_context& call, const row_set<const T>& from, index_t first, index_t end, T* to) {
  for_each_index(call, (end - first) * from.columns, copy_element<T>{from, first, to, divisor(from.columns)});
  row_set<const T> copy{to - first * from.columns, {}, from.columns, 1};
  copy.rows.append(end, from.columns);
  return copy;
}

}  // namespace heddle::detail
