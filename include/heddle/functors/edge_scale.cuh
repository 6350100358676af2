#pragma once

#include <heddle/core/numeric.cuh>
#include <heddle/core/options.cuh>
#include <heddle/core/view.cuh>

namespace heddle {

/// Edge scale: a stored value for each entry of `columns`. As [edges, heads] there is one for each head as well, and
/// with x's rank one for each feature.
template <class View>
struct edge_values {
  View values;
};
template <class View>
edge_values(View) -> edge_values<View>;

/// Edge scale: 1 / sqrt(row's degree * column's degree), or 0 where either degree is 0.
template <class RowDegrees, class ColumnDegrees = RowDegrees>
struct gcn_norm {
  RowDegrees row_degrees;
  ColumnDegrees column_degrees = row_degrees;
};
template <class Degrees>
gcn_norm(Degrees) -> gcn_norm<Degrees>;
template <class RowDegrees, class ColumnDegrees>
gcn_norm(RowDegrees, ColumnDegrees) -> gcn_norm<RowDegrees, ColumnDegrees>;

}  // namespace heddle
