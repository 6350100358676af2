#pragma once

#include <heddle/core/bad_data.cuh>
#include <heddle/core/call.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/functors/graph.cuh>

namespace heddle::detail {

template <class View>
inline constexpr bool is_index_vector = rank_of<View> == 1 && is_index<value_t<View>>;

struct edge_range {
  index_t begin = 0, end = 0;
};

/// Reads CSR offsets that may be broken, and reports those that are.
template <class Offset>
struct checked_rows {
  strided<const Offset> offsets;
  index_t edge_count;
  fault_sink faults;

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t size() const { return offsets.size - 1; }

  [[nodiscard]] HEDDLE_HOST_DEVICE bool is_valid(edge_range range) const {
    return 0 <= range.begin && range.begin <= range.end && range.end <= edge_count;
  }

  /// No edges if the row's offsets are broken.
  HEDDLE_HOST_DEVICE edge_range operator[](index_t row) const {
    const edge_range range{offsets[row], offsets[row + 1]};
    if (is_valid(range)) return range;
    faults.report(fault::offsets, row);
    return {};
  }
};

/// Reads columns that may be out of range, and reports those that are.
template <class Column>
struct checked_columns {
  using column = Column;

  strided<const Column> stored;
  index_t count;
  fault_sink faults;

  /// As stored: it must go through resolve(). They are apart so that several loads can be in flight.
  HEDDLE_HOST_DEVICE Column operator[](index_t edge) const { return stored[edge]; }

  /// The column, or -1 if it is out of range.
  [[nodiscard]] HEDDLE_HOST_DEVICE Column resolve(Column value, index_t edge) const {
    if (0 <= value && value < count) return value;
    faults.report(fault::columns, edge);
    return -1;
  }
};

/// Columns whose edges go by other numbers, as those of a transpose do. A number out of range spoils its edge.
template <class Column, class Number>
struct ordered_columns : checked_columns<Column> {
  using edge_number = Number;

  strided<const Number> order;

  [[nodiscard]] HEDDLE_HOST_DEVICE Column resolve(Column value, index_t position) const {
    if (0 <= order[position] && order[position] < order.size) return checked_columns<Column>::resolve(value, position);
    this->faults.report(fault::order, position);
    return -1;
  }
};

/// In place of columns, for values that belong to the edges themselves.
template <class Column>
struct own_edge {
  using column = Column;

  HEDDLE_HOST_DEVICE Column operator[](index_t edge) const { return static_cast<Column>(edge); }
  [[nodiscard]] HEDDLE_HOST_DEVICE Column resolve(Column value, index_t /*edge*/) const { return value; }
};

/// The same where only an edge's number is used.
struct no_columns {
  using column = int;

  HEDDLE_HOST_DEVICE int operator[](index_t /*edge*/) const { return 0; }
  [[nodiscard]] static HEDDLE_HOST_DEVICE int resolve(int value, index_t /*edge*/) { return value; }
};

template <class Offset, class Columns>
struct checked_graph {
  checked_rows<Offset> rows;
  Columns columns;
  /// Set by a call whose optional copies may have taken the scratch that it was promised for the graph.
  bool may_lack_scratch = false;
};

/// The number of rows that `offsets` describes.
inline index_t count_rows(call& call, const argument& offsets) {
  call.require(offsets.extents[0] > 0, offsets, " must have one entry more than the matrix has rows");
  return offsets.extents[0] - 1;
}

/// Requires that the integers of an output, unless it was left out, can count to `most`.
template <class Int>
void require_room_for(call& call, const argument& output, index_t most) {
  call.require(output.name == nullptr || most <= std::numeric_limits<Int>::max(), output,
               " needs 64-bit integers to count to ", most);
}

}  // namespace heddle::detail
