#pragma once

// Building and reshaping CSR patterns. It has a header of its own because CUB's sort is slow to compile.

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/csr_format/arguments.cuh>
#include <heddle/detail/csr_format/launch.cuh>
#include <heddle/functors/edge_lists.cuh>

namespace heddle {

/// Sorts a list of edges (rows[e], columns[e]) into CSR. Each row keeps its edges in their order, duplicates included.
/// result.offsets has an entry more than the matrix has rows. A row out of range is bad data; its edge ends up after
/// the last row's, with a column of -1.
///
/// Options: `edge_order{order}`, `std::nothrow`. Scratch is two row indices and two of the result's offsets for each
/// edge, plus CUB's workspace.
template <class Executor, class Rows, class Columns, class NewOffsets, class NewColumns, class... Options>
static detail::result_t<Options...> coo_to_csr(const Executor& on, const Rows& rows, const Columns& columns,
                                               const csr<NewOffsets, NewColumns>& result, const Options&... options) {
  using namespace detail;
  static_assert(is_index_vector<Rows> && is_index_vector<Columns>,
                "heddle::coo_to_csr: rows and columns must be views of signed 32- or 64-bit integers, of rank 1");
  static_assert(sizeof(value_t<NewColumns>) >= sizeof(value_t<Columns>),
                "heddle::coo_to_csr: the result's columns must not be narrower");

  context_t<Executor> call(on, "coo_to_csr");
  const argument from("rows", rows);
  const argument to("columns", columns);
  call.require_shape(to, from.extents, from);
  const csr_output<NewOffsets, NewColumns, Options...> out(call, result, from, options...);

  if (call.admit({from, to}, {out.offsets, out.columns, out.order})) {
    const coo_edges<value_t<Rows>, value_t<Columns>> edges{as_strided<const value_t<Rows>>(from),
                                                           as_strided<const value_t<Columns>>(to), out.rows,
                                                           call.faults(reporter::coo_to_csr)};
    write_csr(call, edges, out.fold_offsets(), out.fold_columns(), out.fold_order());
  }
  return conclude<Options...>(call.outcome());
}

/// The pattern of a's transpose, with each row's columns ascending. result.offsets has an entry more than `a` has
/// columns, and result.columns is as long as a.columns. Edges that no row uses, or that are bad data, end up after the
/// last row's, with a column of -1. Broken offsets can lose the edges of other rows too.
///
/// Options are as for coo_to_csr. Scratch is two of a's columns and two of the result's offsets for each edge, plus
/// CUB's workspace.
template <class Executor, class Offsets, class Columns, class NewOffsets, class NewColumns, class... Options>
static detail::result_t<Options...> csr_transpose(const Executor& on, const csr<Offsets, Columns>& a,
                                                  const csr<NewOffsets, NewColumns>& result,
                                                  const Options&... options) {
  using namespace detail;
  context_t<Executor> call(on, "csr_transpose");
  const argument offsets("offsets", a.offsets);
  const argument columns("columns", a.columns);
  const index_t rows = count_rows(call, offsets);
  const csr_output<NewOffsets, NewColumns, Options...> out(call, result, columns, options...);
  require_room_for<value_t<NewColumns>>(call, out.columns, rows - 1);

  if (call.admit({offsets, columns}, {out.offsets, out.columns, out.order})) {
    const auto edges =
        reversed_edges<Offsets, Columns>(offsets, columns, out.rows, call.faults(reporter::csr_transpose));
    for_each_index(call, rows, row_degree_step<value_t<Offsets>, int>{edges.rows, {}});
    write_csr(call, edges, out.fold_offsets(), out.fold_columns(), out.fold_order());
  }
  return conclude<Options...>(call.outcome());
}

/// The number of edges in each row and in each column, as integers or floating point, such as gcn_norm takes. A row
/// with broken offsets counts as empty. An edge whose column is out of range is bad data, and counts only for its row.
///
/// Option: `std::nothrow`. Scratch is 8 bytes for each column.
template <class Executor, class Offsets, class Columns, class RowDegrees, class ColumnDegrees, class... Options>
static detail::result_t<Options...> count_degrees(const Executor& on, const csr<Offsets, Columns>& a,
                                                  const RowDegrees& row_degrees, const ColumnDegrees& column_degrees,
                                                  const Options&... options) {
  using namespace detail;
  allow_options<>(options...);
  static_assert(is_degree_output<RowDegrees> && is_degree_output<ColumnDegrees>,
                "heddle::count_degrees: degrees must be writable views of rank 1, of floating point or signed 32- or "
                "64-bit integers");

  context_t<Executor> call(on, "count_degrees");
  const argument offsets("offsets", a.offsets);
  const argument columns("columns", a.columns);
  const argument of_rows("row_degrees", row_degrees);
  const argument of_columns("column_degrees", column_degrees);
  call.require_shape(of_rows, {count_rows(call, offsets)}, offsets);

  if (call.admit({offsets, columns}, {of_rows, of_columns})) {
    const index_t width = of_columns.extents[0];
    const auto edges = reversed_edges<Offsets, Columns>(offsets, columns, width, call.faults(reporter::count_degrees));
    const auto counts = call.template scratch<unsigned long long>(width);
    for_each_index(
        call, of_rows.extents[0],
        row_degree_step<value_t<Offsets>, value_t<RowDegrees>>{edges.rows, as_strided<value_t<RowDegrees>>(of_rows)});
    for_each_index(call, width, convert_step<unsigned long long>{nullptr, {counts.get(), width}});
    for_each_index(call, columns.extents[0], count_step<std::remove_const_t<decltype(edges)>>{edges, counts.get()});
    for_each_index(call, width,
                   convert_step<value_t<ColumnDegrees>>{counts.get(), as_strided<value_t<ColumnDegrees>>(of_columns)});
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
