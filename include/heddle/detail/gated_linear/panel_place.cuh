#pragma once

#include <heddle/block/global_columns.cuh>
#include <heddle/block/global_rows.cuh>
#include <heddle/detail/gated_linear/problem.cuh>

// What a kernel hands to an epilogue along with its accumulators.

namespace heddle::detail {

/// A kernel's tiles run over positions, and an order gives the row of x at each. It is past the last for padding.
struct consecutive_rows {
  HEDDLE_HOST_DEVICE index_t operator()(index_t position) const { return position; }
  /// The first row from a position on.
  static HEDDLE_DEVICE index_t next_row(index_t position) { return position; }
};

/// The place of a warpgroup's 64 positions. An epilogue opens a view there, and then loads or stores parts of it.
/// The flags promise that the views which it opens in each way come in whole packets.
template <bool HasWholeRows = false, bool HasWholeColumns = false, class Staging = block::store_staging>
struct panel_place {
  Staging* staging;
  index_t first;
  block::row_values<index_t> rows;

  template <class Order = consecutive_rows>
  HEDDLE_DEVICE panel_place(Staging& staging, index_t first, const Order& order = {})
      : staging(&staging), first(first), rows([&](int row) { return order(first + row); }) {}

  /// For a view whose rows are those of x.
  template <class View>
  [[nodiscard]] HEDDLE_DEVICE auto open(const View& view) const {
    return open(view, rows);
  }
  template <class View>
  static HEDDLE_DEVICE auto open(const View& view, const block::row_values<index_t>& which) {
    return block::global_rows<view_element_t<View>, HasWholeRows>(view, which);
  }

  /// For a view that has a row for each position, and contiguous columns.
  template <class View>
  [[nodiscard]] HEDDLE_DEVICE auto open_columns(const View& view) const {
    return block::global_columns<view_element_t<View>, HasWholeColumns>(view, first);
  }

  template <class Opened>
  [[nodiscard]] HEDDLE_DEVICE auto load(const Opened& from, index_t column) const {
    return from.template fetch<64>(column).get(*staging).part();
  }

  template <class Opened, class Part>
  HEDDLE_DEVICE void store(const Opened& to, const Part& values, index_t column) const {
    to.store(*staging, values, column);
  }
};

/// That of a resident kernel, which opens nothing but planes by their columns.
template <bool HasWholeRows>
using resident_place = panel_place<HasWholeRows, true, block::large_staging>;

/// Rows in scratch, with the padding that makes them whole packets.
template <class T>
HEDDLE_DEVICE matrix<T> with_padding(matrix<T> rows) {
  rows.columns = round_up<index_t>(rows.columns, packet_size<T>);
  return rows;
}

/// The mask of a warpgroup's 64 rows. Most masks hold only 0 and 1, and then need no multiplication.
template <class Real>
struct panel_mask {
  block::row_values<Real> factors;
  bool zeroes = false, scales = false;  ///< any of this warp's rows

  HEDDLE_DEVICE void apply(block::accumulator<Real, 64>& part) const {
    if (scales) part.zip([](Real& value, Real factor) { value *= factor; }, factors);
    if (zeroes) part.zip([](Real& value, Real factor) { value = factor == 0 ? 0 : value; }, factors);
  }
};

/// Making it only starts the loads, and each lane takes one of its two rows. Rows past the last get 0.
template <class T>
class pending_mask {
 public:
  pending_mask() = default;

  HEDDLE_DEVICE pending_mask(const row_mask<T>& mask, const block::row_values<index_t>& rows, index_t end) {
    const index_t row = rows.of_one_row();
    raw_ = row < end ? 1 : 0;
    if (row < end && mask.source.data != nullptr) raw_ = mask.source.fetch(mask.offset(row));
  }

  [[nodiscard]] HEDDLE_DEVICE panel_mask<accumulator_t<T>> get(const row_mask<T>& mask) const {
    const auto factor = mask.source.decode(raw_, raw_ == 0 ? 0 : 1);
    return {block::row_values<accumulator_t<T>>::from_one_row(factor), any_lane(factor == 0),
            any_lane(factor != 0 && factor != 1)};
  }

 private:
  typename parameter_source<T>::bits raw_ = 0;
};

}  // namespace heddle::detail
