#pragma once

#include <heddle/core/divisor.cuh>
#include <heddle/core/options.cuh>
#include <heddle/detail/common/checked_csr.cuh>
#include <heddle/functors/sparse_problems.cuh>

namespace heddle::detail {

/// A view of [rows, features] or [rows, heads, features], by heads.
template <class T>
struct head_set {
  matrix<T> first;  ///< head 0's [rows, features]
  index_t heads = 1;
  index_t head_stride = 0;

  explicit head_set(const argument& a) {
    if (a.name == nullptr) return;
    const int last = a.extents.rank - 1;
    first = {data_of<T>(a), a.extents[0], a.extents[last], a.stride[0], stride_of(a, last)};
    if (last == 2) {
      heads = a.extents[1];
      head_stride = heads > 1 ? a.stride[1] : 0;
    }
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
};

/// A view of [edges] or [edges, heads] as the latter.
template <class T>
matrix<T> as_edge_matrix(const argument& a) {
  if (a.extents.rank == 2) return as_matrices<T>(a).first;
  return {data_of<T>(a), a.extents[0], 1, a.stride[0], 1};
}

/// Which head and feature a column of merged heads is.
struct head_map {
  index_t first = 0;
  index_t features = 1;
  divisor by_features;

  HEDDLE_HOST_DEVICE divisor::result operator()(index_t column) const {
    const auto [head, feature] = by_features.divide(column);
    return {first + head, feature};
  }
};

/// y[r] = epilogue(the reduction over row r's edges of scale(r, c, edge) * head_weights[edge, head] * x[c]).
/// HeadWeights, Epilogue and Winners may be `absent`. With Rank 3 the epilogue is told the head.
template <class T, class Y, class Offset, class Columns, class Scale, class HeadWeights, class Reducer, class Epilogue,
          class Winners, int Rank>
struct spmm_problem {
  using element = T;
  using real = accumulator_t<T>;
  using column = typename Columns::column;
  using state = typename Reducer::state;
  static constexpr int rank = Rank;
  static constexpr bool has_head_weights = !is_absent<HeadWeights>;
  static constexpr bool has_epilogue = !is_absent<Epilogue>;
  static constexpr bool has_winners = !is_absent<Winners>;

  checked_rows<Offset> rows;
  Columns columns;
  matrix<const T> x;
  matrix<Y> y;
  Scale scale;
  Reducer reducer;
  head_map heads;
  HeadWeights head_weights;
  Epilogue epilogue;
  Winners winners;
};

/// scores[edge, head] = epilogue(the sum over the features of term(p[row, head], q[column, head])). Term and Epilogue
/// may be `absent`. With Rank 3 the epilogue is told the head.
template <class T, class Y, class Offset, class Column, class Term, class Epilogue, int Rank>
struct sddmm_problem {
  using element = T;
  using real = accumulator_t<T>;
  using output = Y;
  static constexpr int rank = Rank;
  static constexpr bool has_term = !is_absent<Term>;
  static constexpr bool has_epilogue = !is_absent<Epilogue>;

  checked_rows<Offset> rows;
  checked_columns<Column> columns;
  head_set<const T> p, q;
  matrix<Y> scores;
  Term term;
  Epilogue epilogue;
};

}  // namespace heddle::detail
