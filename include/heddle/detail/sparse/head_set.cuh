#pragma once

#include <heddle/core/divisor.cuh>
#include <heddle/core/folded.cuh>

namespace heddle::detail {

/// A view as [rows, heads, features], by heads.
template <class T>
struct head_set {
  matrix<T> first;  ///< head 0's [rows, features]
  index_t heads = 1;
  index_t head_stride = 0;

  head_set() = default;
  HEDDLE_HOST_DEVICE head_set(const matrix<T>& first, index_t heads, index_t head_stride)
      : first(first), heads(heads), head_stride(head_stride) {}

  /// From [rows], [rows, features] or [rows, heads, features].
  explicit head_set(const argument& a) {
    if (a.name == nullptr) return;
    const int last = a.extents.rank - 1;
    first = {data_of<T>(a), a.extents[0], last > 0 ? a.extents[last] : 1, a.stride[0],
             last > 0 ? stride_of(a, last) : 1};
    if (last == 2) {
      heads = a.extents[1];
      head_stride = heads > 1 ? a.stride[1] : 0;
    }
  }

  /// Dense and row-major.
  static head_set packed(T* data, index_t rows, index_t heads, index_t features) {
    return {{data, rows, features, heads * features, 1}, heads, heads > 1 ? features : 0};
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t rows() const { return first.rows; }
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t features() const { return first.columns; }
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t width() const { return heads * first.columns; }

  /// One head's [rows, features].
  [[nodiscard]] HEDDLE_HOST_DEVICE matrix<T> of_head(index_t head) const {
    matrix<T> result = first;
    result.data += head * head_stride;
    return result;
  }

  HEDDLE_HOST_DEVICE T& operator()(index_t row, index_t head, index_t feature) const {
    return of_head(head)(row, feature);
  }

  /// Whether heads and features make one evenly spaced axis.
  [[nodiscard]] bool merges() const {
    return heads == 1 || first.columns == 1 || head_stride == first.columns * first.column_stride;
  }

  /// [rows, count * features], for `count` heads from `head` on; more than one only if they merge.
  [[nodiscard]] matrix<T> merged(index_t head, index_t count) const {
    const index_t stride = count > 1 && first.columns == 1 ? head_stride : first.column_stride;
    return {first.data + head * head_stride, first.rows, count * first.columns, first.row_stride, stride};
  }

  /// Whether each head's features are whole packets of that many. So are those of a view that was left out.
  [[nodiscard]] bool has_packets_of(int items) const {
    return first.data == nullptr || (features() % items == 0 && first.rows_align_to(items) && head_stride % items == 0);
  }

  /// The same memory as elements of another type of the same size.
  template <class U>
  [[nodiscard]] HEDDLE_HOST_DEVICE head_set<U> as() const {
    return {{reinterpret_cast<U*>(first.data), first.rows, first.columns, first.row_stride, first.column_stride},
            heads,
            head_stride};
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE head_set<const T> as_const() const { return as<const T>(); }
};

/// Stands for T where elements are only moved.
template <class T>
using unsigned_like =
    std::conditional_t<sizeof(T) == 8, std::uint64_t, std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint16_t>>;

/// Each column of a matrix as a head with one feature.
template <class T>
head_set<T> columns_as_heads(const matrix<T>& m) {
  return {{m.data, m.rows, 1, m.row_stride, 1}, m.columns, m.columns > 1 ? m.column_stride : 0};
}

/// A view of [edges] or [edges, heads] as the latter; likewise for rows.
template <class T>
matrix<T> as_edge_matrix(const argument& a) {
  return head_set<T>(a).first;
}

/// Which head and feature a column of merged heads is.
struct head_map {
  index_t first = 0;
  index_t features = 1;
  divisor by_features;

  head_map() = default;
  head_map(index_t first, index_t features) : first(first), features(features), by_features(features) {}

  HEDDLE_HOST_DEVICE divisor::result operator()(index_t column) const {
    const auto [head, feature] = by_features.divide(column);
    return {first + head, feature};
  }
};

}  // namespace heddle::detail
