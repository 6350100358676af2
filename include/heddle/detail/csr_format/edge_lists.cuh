#pragma once

#include <type_traits>

#include <heddle/arch/lane.cuh>
#include <heddle/detail/common/checked_csr.cuh>

// The steps of the conversions between sparse formats, each a functor of one index that both executors run.

namespace heddle::detail {

/// How many of `count` ascending values are below `bound`.
template <class Values>
HEDDLE_HOST_DEVICE index_t count_below(const Values& values, index_t count, index_t bound) {
  index_t below = 0;
  while (count > 0) {
    const index_t half = count / 2;
    const bool is_below = static_cast<index_t>(values[below + half]) < bound;
    below += is_below ? half + 1 : 0;
    count = is_below ? count - half - 1 : half;
  }
  return below;
}

// An edge list says, for each edge, which row of the output it goes to, or -1 for none, and with which column.

template <class Row, class Column>
struct coo_edges {
  using key = std::make_unsigned_t<Row>;

  strided<const Row> rows;
  strided<const Column> columns;
  index_t row_count;
  fault_sink faults;

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t row(index_t edge) const {
    if (0 <= rows[edge] && rows[edge] < row_count) return rows[edge];
    faults.report(fault::rows, edge);
    return -1;
  }
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t column(index_t edge) const { return columns[edge]; }
};

template <class Offset, class Column>
struct transposed_edges {
  using key = std::make_unsigned_t<Column>;

  checked_rows<Offset> rows;
  checked_columns<Column> columns;

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t row(index_t edge) const {
    return column(edge) >= 0 ? columns.resolve(columns[edge], edge) : -1;
  }

  /// The input's row that holds the edge, or -1.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t column(index_t edge) const {
    if (edge < rows.offsets[0] || edge >= rows.offsets[rows.size()]) return -1;  // as most are, for a slice of rows
    const index_t found = count_below(rows.offsets, rows.size(), edge + 1) - 1;
    if (found < 0) return -1;
    const edge_range range = rows[found];
    return range.begin <= edge && edge < range.end ? found : -1;
  }
};

/// Gives each edge its sort key; `past_rows` sorts those that go to no row after the rest.
template <class Edges, class Position>
struct key_step {
  Edges edges;
  typename Edges::key past_rows;
  typename Edges::key* keys;
  Position* order;

  HEDDLE_HOST_DEVICE void operator()(index_t edge) const {
    const index_t row = edges.row(edge);
    keys[edge] = row >= 0 ? static_cast<typename Edges::key>(row) : past_rows;
    order[edge] = static_cast<Position>(edge);
  }
};

/// Writes offset i and edge i of the output, where they exist, from the sorted keys.
template <class Edges, class Offset, class Column, class Order>
struct csr_step {
  Edges edges;
  typename Edges::key past_rows;
  const typename Edges::key* keys;
  const Offset* order;
  strided<Offset> offsets;
  strided<Column> columns;
  strided<Order> order_out;

  HEDDLE_HOST_DEVICE void operator()(index_t i) const {
    if (i < offsets.size) {
      offsets[i] = static_cast<Offset>(count_below(keys, columns.size, smaller(i, static_cast<index_t>(past_rows))));
    }
    if (i < columns.size) columns[i] = static_cast<Column>(keys[i] == past_rows ? -1 : edges.column(order[i]));
    if (i < order_out.size) order_out[i] = static_cast<Order>(order[i]);
  }
};

/// Checks each row's offsets and, if there are `degrees`, writes its number of edges.
template <class Offset, class Degree>
struct row_degree_step {
  checked_rows<Offset> rows;
  strided<Degree> degrees;

  HEDDLE_HOST_DEVICE void operator()(index_t row) const {
    const edge_range range = rows[row];
    if (row < degrees.size) degrees[row] = convert<Degree>(range.end - range.begin);
  }
};

/// Counts an edge for its column. The counts are integers, so their order of arrival leaves no trace.
template <class Edges>
struct count_step {
  Edges edges;
  unsigned long long* counts;

  HEDDLE_HOST_DEVICE void operator()(index_t edge) const {
    const index_t column = edges.row(edge);
    if (column < 0) return;
#ifdef __CUDA_ARCH__
    // Atomics on one address take turns, so the lanes that share a column send one.
    const unsigned same = __match_any_sync(__activemask(), column);
    if (lane_id() == __ffs(static_cast<int>(same)) - 1)
      atomicAdd(counts + column, static_cast<unsigned long long>(__popc(same)));
#else
    ++counts[column];
#endif
  }
};

/// to[i] = from[i], converted; or 0 if `from` is null.
template <class To>
struct convert_step {
  const unsigned long long* from;
  strided<To> to;

  HEDDLE_HOST_DEVICE void operator()(index_t i) const { to[i] = convert<To>(from != nullptr ? from[i] : 0); }
};

}  // namespace heddle::detail
