#pragma once

#include <heddle/core/numeric.cuh>
#include <heddle/core/options.cuh>
#include <heddle/core/view.cuh>

namespace heddle {

/// Option of spmm: scales each edge by a stored value. These are the sparse matrix's nonzeros.
template <class View>
struct edge_values {
  View values;  ///< `[edges]`; or `[edges, heads]`; or with `x`'s rank, a value for each feature too.
};
template <class View>
edge_values(View) -> edge_values<View>;

/// Option of spmm: scales each edge by `1 / sqrt(row's degree * column's degree)`, as a graph convolution does. The
/// scale is 0 where either degree is 0.
template <class RowDegrees, class ColumnDegrees = RowDegrees>
struct gcn_norm {
  RowDegrees row_degrees;                      ///< Integers or floating point, one for each row of `y`.
  ColumnDegrees column_degrees = row_degrees;  ///< One for each row of `x`.
};
template <class Degrees>
gcn_norm(Degrees) -> gcn_norm<Degrees>;
template <class RowDegrees, class ColumnDegrees>
gcn_norm(RowDegrees, ColumnDegrees) -> gcn_norm<RowDegrees, ColumnDegrees>;

}  // namespace heddle
