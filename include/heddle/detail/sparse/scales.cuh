#pragma once

#include <type_traits>

#include <heddle/arch/math.cuh>
#include <heddle/core/call.cuh>
#include <heddle/core/callable.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/core/options.cuh>
#include <heddle/detail/sparse/problem.cuh>
#include <heddle/functors/edge_scale.cuh>

namespace heddle::detail {

struct unit_scale {
  HEDDLE_HOST_DEVICE float operator()(index_t /*row*/, index_t /*column*/, index_t /*edge*/) const { return 1; }
};

template <class Value>
struct stored_scale {
  strided<const Value> values;

  HEDDLE_HOST_DEVICE Value operator()(index_t /*row*/, index_t /*column*/, index_t edge) const { return values[edge]; }
};

template <class Real, class RowDegree, class ColumnDegree>
struct degree_scale {
  strided<const RowDegree> row_degrees;
  strided<const ColumnDegree> column_degrees;
  const Real* of_edges = nullptr;  ///< if not null, the degree of each edge's column

  HEDDLE_HOST_DEVICE Real operator()(index_t row, index_t column, index_t edge) const {
    const auto one = convert<Real>(row_degrees[row]);
    const auto other = of_edges != nullptr ? of_edges[edge] : convert<Real>(column_degrees[column]);
    return one == 0 || other == 0 ? Real{0} : inverse_root(one) * inverse_root(other);
  }
};

/// Values of [edges, heads, features], which become feature_factors for each pass over heads.
template <class Value>
struct feature_values {
  head_set<const Value> values;
};

/// The functor that an edge scale stands for, and the memory that it reads.
template <class Functor, class Factors = absent>
struct bound_scale {
  Functor functor;
  argument reads[2];
  Factors factors = {};
};

template <class Real, int Rank, class Callable>
bound_scale<Callable> bind_scale(call& /*call*/, const Callable& scale, const argument& /*columns*/,
                                 const argument& /*x*/, const argument& /*y*/) {
  return {scale, {}};
}

/// Rank is that of x.
template <class Real, int Rank, class View>
auto bind_scale(call& call, const edge_values<View>& scale, const argument& columns, const argument& x,
                const argument& /*y*/) {
  using value = value_t<View>;
  static_assert(rank_of<View> >= 1 && rank_of<View> <= Rank && is_real<value>,
                "heddle::edge_values takes a floating-point view whose rank is from 1 to that of x");
  const argument values("edge_values", scale.values);
  if constexpr (rank_of<View> == 1) {
    call.require_shape(values, columns.extents, columns);
    return bound_scale<stored_scale<value>>{{as_strided<const value>(values)}, {values}};
  } else if constexpr (rank_of<View> == Rank) {
    call.require_shape(values, x.extents.with(0, columns.extents[0]), columns, " and ", x);
    return bound_scale<unit_scale, feature_values<value>>{{}, {values}, {head_set<const value>(values)}};
  } else {
    call.require_shape(values, {columns.extents[0], x.extents[1]}, columns, " and ", x);
    return bound_scale<unit_scale, head_factors<value>>{{}, {values}, {as_edge_matrix<const value>(values)}};
  }
}

template <class View>
inline constexpr bool holds_degrees =
    rank_of<View> == 1 && (is_real<value_t<View>> || std::is_integral_v<value_t<View>>);

template <class Real, int Rank, class Rows, class Columns>
auto bind_scale(call& call, const gcn_norm<Rows, Columns>& scale, const argument& /*columns*/, const argument& x,
                const argument& y) {
  static_assert(holds_degrees<Rows> && holds_degrees<Columns>, "heddle::gcn_norm takes numeric views of rank 1");
  const argument rows("row_degrees", scale.row_degrees);
  const argument columns("column_degrees", scale.column_degrees);
  call.require_shape(rows, {y.extents[0]}, y);
  call.require_shape(columns, {x.extents[0]}, x);
  return bound_scale<degree_scale<Real, value_t<Rows>, value_t<Columns>>>{
      {as_strided<const value_t<Rows>>(rows), as_strided<const value_t<Columns>>(columns)}, {rows, columns}};
}

template <class Option>
inline constexpr bool has_key<any_edge_scale, Option> =
    has_key<edge_values<absent>, Option> || has_key<gcn_norm<absent>, Option> ||
    (!is_absent<Option> && is_seen_to_be_callable<gpu, Option, index_t, index_t, index_t>());

}  // namespace heddle::detail
