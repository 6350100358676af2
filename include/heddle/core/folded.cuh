#pragma once

#include <heddle/core/argument.cuh>
#include <heddle/core/config.cuh>
#include <heddle/core/divisor.cuh>

// Views of any rank and layout are folded into the few forms below, so that neither adds a kernel.

namespace heddle::detail {

/// Several adjacent axes seen as one: maps a row-major position among them to an offset.
struct axis_group {
  index_t size = 1;
  int rank = 1;  ///< after merging the axes that are evenly spaced
  index_t extent[max_rank - 1] = {1};
  index_t stride[max_rank - 1] = {0};
  divisor by_extent[max_rank - 2];  ///< for all axes but the first

  axis_group() = default;

  /// Axes [first, last) of an argument.
  HEDDLE_OUTLINE axis_group(const argument& of, int first, int last) {
    for (int axis = first; axis < last; ++axis) append(of.extents[axis], of.stride[axis]);
  }

  /// Adds an axis that varies faster than those before it.
  HEDDLE_OUTLINE void append(index_t new_extent, index_t new_stride) {
    if (new_extent == 1) return;
    if (size > 1 && stride[rank - 1] != new_extent * new_stride) extent[rank++] = 1;
    extent[rank - 1] *= new_extent;
    stride[rank - 1] = new_stride;
    size *= new_extent;
    if (rank > 1 && size > 0) by_extent[rank - 2] = divisor(extent[rank - 1]);
  }

  HEDDLE_HOST_DEVICE index_t operator()(index_t position) const {
    index_t offset = 0;
    HEDDLE_NO_UNROLL
    for (int axis = rank - 1; axis > 0; --axis) {
      const auto [outer, inner] = by_extent[axis - 1].divide(position);
      offset += inner * stride[axis];
      position = outer;
    }
    return offset + position * stride[0];
  }

  /// Turns several positions into their offsets, with one branch for all.
  template <int N>
  HEDDLE_DEVICE void to_offsets(index_t (&positions)[N]) const {
    index_t offsets[N] = {};
    HEDDLE_NO_UNROLL
    for (int axis = rank - 1; axis > 0; --axis) {
      for (int i = 0; i < N; ++i) {
        const auto [outer, inner] = by_extent[axis - 1].divide(positions[i]);
        offsets[i] += inner * stride[axis];
        positions[i] = outer;
      }
    }
    for (int i = 0; i < N; ++i) positions[i] = offsets[i] + positions[i] * stride[0];
  }

  /// Whether position i lies at offset i * step.
  [[nodiscard]] bool has_step(index_t step) const { return size <= 1 || (rank == 1 && stride[0] == step); }

  /// Whether every offset is a multiple of `elements`.
  [[nodiscard]] bool is_multiple_of(index_t elements) const {
    bool all = true;
    for (int axis = 0; axis < rank; ++axis) all = all && stride[axis] % elements == 0;
    return all;
  }

  /// Whether positions come in contiguous runs of `elements`, each at an offset that is a multiple of that.
  [[nodiscard]] bool has_runs_of(index_t elements) const {
    bool all = stride[rank - 1] == 1 && extent[rank - 1] % elements == 0;
    for (int axis = 0; axis < rank - 1; ++axis) all = all && stride[axis] % elements == 0;
    return all;
  }
};

/// A view of rank 1.
template <class T>
struct strided {
  T* data = nullptr;
  index_t size = 0;
  index_t stride = 1;

  HEDDLE_HOST_DEVICE T& operator[](index_t i) const { return data[i * stride]; }
};

/// A view as [rows, columns]: one of its axes gives the columns, and all the others the rows.
template <class T>
struct row_set {
  using element = std::remove_const_t<T>;

  T* data = nullptr;
  axis_group rows;
  index_t columns = 0;
  index_t stride = 1;

  HEDDLE_HOST_DEVICE strided<T> operator[](index_t row) const { return {data + rows(row), columns, stride}; }

  /// Whether every row is contiguous and starts on a multiple of `elements` elements.
  [[nodiscard]] bool rows_align_to(int elements) const {
    return stride == 1 && is_aligned(data, elements * static_cast<int>(sizeof(T))) && rows.is_multiple_of(elements);
  }

  /// Whether the columns are contiguous, and the rows are not.
  [[nodiscard]] bool is_column_major() const { return stride != 1 && rows.size > 1 && rows.has_step(1); }

  [[nodiscard]] row_set<const T> as_const() const { return {data, rows, columns, stride}; }

  /// Only for rows that are evenly spaced.
  [[nodiscard]] row_set transposed() const {
    row_set result{data, {}, rows.size, rows.stride[0]};
    result.rows.append(columns, stride);
    return result;
  }
};

/// Whether every row of a view is contiguous and starts a packet.
template <class Rows>
bool aligns_to_packets(const Rows& rows) {
  return rows.rows_align_to(packet_size<typename Rows::element>);
}

/// Whether they also end one. So do the rows of a view that is null.
template <class T>
bool has_whole_packets(const row_set<T>& rows) {
  return rows.data == nullptr || (aligns_to_packets(rows) && rows.columns % packet_size<std::remove_const_t<T>> == 0);
}

/// A view as [outer, length, inner] around one axis.
template <class T>
struct line_set {
  T* data = nullptr;
  axis_group outer;
  index_t length = 0;
  index_t stride = 1;
  axis_group inner;

  HEDDLE_HOST_DEVICE strided<T> line(index_t o, index_t i) const {
    return {data + outer(o) + inner(i), length, stride};
  }
};

/// A view of rank 2.
template <class T>
struct matrix {
  T* data = nullptr;
  index_t rows = 0, columns = 0;
  index_t row_stride = 0, column_stride = 1;

  HEDDLE_HOST_DEVICE T& operator()(index_t i, index_t j) const { return data[i * row_stride + j * column_stride]; }

  [[nodiscard]] HEDDLE_HOST_DEVICE strided<T> row(index_t i) const {
    return {data + i * row_stride, columns, column_stride};
  }

  /// The part from (i, j) on.
  [[nodiscard]] HEDDLE_HOST_DEVICE matrix from(index_t i, index_t j) const {
    return {data + i * row_stride + j * column_stride, rows - i, columns - j, row_stride, column_stride};
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE matrix transposed() const {
    return {data, columns, rows, column_stride, row_stride};
  }

  /// Whether every row is contiguous and starts on a multiple of `elements` elements.
  [[nodiscard]] HEDDLE_HOST_DEVICE bool rows_align_to(int elements) const {
    return column_stride == 1 && is_aligned(data, elements * static_cast<int>(sizeof(T))) &&
           (rows <= 1 || row_stride % elements == 0);
  }
};

/// Lets a piece take either an mdspan of rank 2 or a matrix.
template <class View>
HEDDLE_HOST_DEVICE matrix<typename View::element_type> as_matrix(const View& view) {
  static_assert(rank_of<View> == 2, "heddle: this piece takes a view of rank 2");
  return {view.data_handle(), static_cast<index_t>(view.extent(0)), static_cast<index_t>(view.extent(1)),
          static_cast<index_t>(view.stride(0)), static_cast<index_t>(view.stride(1))};
}

template <class T>
HEDDLE_HOST_DEVICE matrix<T> as_matrix(const matrix<T>& same) {
  return same;
}

template <class T>
row_set<T> as_rows(const matrix<T>& m) {
  row_set<T> result{m.data, {}, m.columns, m.columns > 1 ? m.column_stride : 1};
  result.rows.append(m.rows, m.row_stride);
  return result;
}

/// Let a piece take an mdspan of rank 2, a matrix or a row_set.
template <class View, int N>
HEDDLE_DEVICE void to_row_offsets(const View& view, index_t (&rows)[N]) {
  for (index_t& each : rows) each *= as_matrix(view).row_stride;
}
template <class T, int N>
HEDDLE_DEVICE void to_row_offsets(const row_set<T>& view, index_t (&rows)[N]) {
  view.rows.to_offsets(rows);
}
/// If the rows are not evenly spaced, the result's row stride is -1.
template <class View>
HEDDLE_HOST_DEVICE auto evenly_spaced(const View& view) {
  return as_matrix(view);
}
template <class T>
HEDDLE_HOST_DEVICE matrix<T> evenly_spaced(const row_set<T>& view) {
  return {view.data, view.rows.size, view.columns, view.rows.rank == 1 ? view.rows.stride[0] : -1, view.stride};
}

/// A view as [batch, rows, columns]: its last two axes, and all the others.
template <class T>
struct matrix_set {
  matrix<T> first;
  axis_group batch;

  HEDDLE_HOST_DEVICE matrix<T> operator[](index_t b) const {
    matrix<T> result = first;
    result.data += batch(b);
    return result;
  }

  /// Past the end of the batch, a matrix of the same shape at a null pointer.
  [[nodiscard]] HEDDLE_HOST_DEVICE matrix<T> at_or_null(index_t b) const {
    matrix<T> result = first;
    result.data = b < batch.size ? first.data + batch(b) : nullptr;
    return result;
  }

  /// Up to `rows` x `columns` of each matrix, from (i, j) on.
  [[nodiscard]] matrix_set part(index_t i, index_t j, index_t rows, index_t columns) const {
    matrix<T> rest = first.from(i, j);
    rest.rows = smaller(rest.rows, rows);
    rest.columns = smaller(rest.columns, columns);
    return {rest, batch};
  }

  [[nodiscard]] matrix_set transposed() const { return {first.transposed(), batch}; }

  [[nodiscard]] matrix_set<const T> as_const() const {
    return {{first.data, first.rows, first.columns, first.row_stride, first.column_stride}, batch};
  }

  [[nodiscard]] bool rows_align_to(int elements) const {
    return first.rows_align_to(elements) && batch.is_multiple_of(elements);
  }
};

template <class T>
T* data_of(const argument& a) {
  return static_cast<T*>(const_cast<void*>(a.data));
}

/// The stride of an axis, taking 1 where it is never used, so that such an axis counts as contiguous.
inline index_t stride_of(const argument& a, int axis) { return a.extents.extent[axis] > 1 ? a.stride[axis] : 1; }

template <class T>
strided<T> as_strided(const argument& a) {
  return {data_of<T>(a), a.extents[0], a.stride[0]};
}

template <class T>
row_set<T> as_rows(const argument& a, int axis) {
  axis_group others(a, 0, axis);
  for (int later = axis + 1; later < a.extents.rank; ++later) others.append(a.extents[later], a.stride[later]);
  return {data_of<T>(a), others, a.extents[axis], stride_of(a, axis)};
}

template <class T>
row_set<T> as_rows(const argument& a) {
  return as_rows<T>(a, a.extents.rank - 1);
}

template <class T>
line_set<T> as_lines(const argument& a, int axis) {
  return {data_of<T>(a), {a, 0, axis}, a.extents[axis], stride_of(a, axis), {a, axis + 1, a.extents.rank}};
}

template <class T>
matrix_set<T> as_matrices(const argument& a) {
  const int rows = a.extents.rank - 2;
  return {{data_of<T>(a), a.extents[-2], a.extents[-1], a.stride[rows], stride_of(a, rows + 1)}, {a, 0, rows}};
}

/// `count` row-major matrices that follow each other in memory.
template <class T>
matrix_set<T> dense_matrices(T* data, index_t count, index_t rows, index_t columns) {
  matrix_set<T> set{{data, rows, columns, columns, 1}, {}};
  set.batch.append(count, rows * columns);
  return set;
}

/// A view as a sequence of all its elements. Its rank must be below max_rank.
template <class T>
struct element_set {
  T* data = nullptr;
  axis_group offset;

  HEDDLE_HOST_DEVICE T& operator[](index_t i) const { return data[offset(i)]; }
};

template <class T>
element_set<T> as_elements(const argument& a) {
  return {data_of<T>(a), {a, 0, a.extents.rank}};
}

}  // namespace heddle::detail
