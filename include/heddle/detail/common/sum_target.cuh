#pragma once

#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>

namespace heddle::detail {

/// A matrix that receives sums, in the data's type or in that of the sums. Which is a run-time matter, or each
/// combination would need its own kernel.
struct sum_target {
  void* data = nullptr;  ///< null if the sums are not wanted
  int element_size = 0;
  index_t rows = 0, columns = 0;
  index_t row_stride = 0, column_stride = 1;

  sum_target() = default;

  template <class T>
  HEDDLE_HOST_DEVICE explicit sum_target(const matrix<T>& m)
      : data(m.data),
        element_size(sizeof(T)),
        rows(m.rows),
        columns(m.columns),
        row_stride(m.row_stride),
        column_stride(m.column_stride) {}

  /// A vector is one column.
  explicit sum_target(const argument& a) {
    if (!a.has_elements()) return;
    const bool is_vector = a.extents.rank == 1;
    *this = sum_target(matrix<char>{data_of<char>(a), a.extents[0], is_vector ? 1 : a.extents[1], a.stride[0],
                                    is_vector ? 1 : stride_of(a, 1)});
    element_size = a.element_size;
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE bool is_wanted() const { return data != nullptr; }

  template <class T>
  [[nodiscard]] HEDDLE_HOST_DEVICE matrix<T> as() const {
    return {static_cast<T*>(data), rows, columns, row_stride, column_stride};
  }

  /// Writes an entry if the sums are wanted, for data of type T.
  template <class T, class Real>
  HEDDLE_HOST_DEVICE void write(index_t row, index_t column, Real value) const {
    if (!is_wanted()) return;
    if (is_16_bit<T> && element_size == sizeof(T)) {
      as<T>()(row, column) = convert<T>(value);
    } else {
      as<accumulator_t<T>>()(row, column) = convert<accumulator_t<T>>(value);
    }
  }
};

}  // namespace heddle::detail
