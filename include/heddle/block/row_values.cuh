#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/warp/permute.cuh>

namespace heddle::detail {

/// How the tensor cores spread 64 rows over a warpgroup. A thread has two rows, and its entries come in fours: two
/// adjacent columns of the first row, and then of the second.
struct fragments {
  static HEDDLE_DEVICE int row(int r) { return thread_id() % 128 / 32 * 16 + thread_id() % 32 / 4 + 8 * r; }
  static HEDDLE_DEVICE int row_of(int entry) { return row(entry / 2 % 2); }
  static HEDDLE_DEVICE int column_of(int entry) { return entry / 4 * 8 + thread_id() % 4 * 2 + entry % 2; }

  /// The calling thread's share of a piece that is spread so.
  template <class Piece>
  static HEDDLE_DEVICE auto& own(Piece& piece) {
    return piece.own_;
  }
};

}  // namespace heddle::detail

namespace heddle::block {

/// A value for each of the 64 rows of an accumulator, in the registers of the threads that hold the row.
///
/// Each thread of the warpgroup has two rows. Four adjacent lanes share a row's entries, and each of them has its own
/// copy of the row's value. So a warp piece with `Lanes` of 4 can combine the copies, inside map(). It uses no shared
/// memory, and no member has a barrier.
///
/// ```cpp
/// #include <heddle/block/global_rows.cuh>
/// #include <heddle/block/row_values.cuh>
///
/// // 128 threads divide each row of x, which is [64, 64], by that row's total.
/// __global__ void divide_rows(float* x, const float* totals) {
///   __shared__ heddle::block::store_staging staging[4];
///   const heddle::block::global_rows rows(heddle::view(x, 64, 64), 0);
///   const heddle::block::row_values<float> scales([&](int row) { return 1 / totals[row]; });
///   auto values = rows.fetch<64>(0).get(staging[threadIdx.x / 32]).part();
///   values.zip([](float& value, float scale) { value *= scale; }, scales);
///   rows.store(staging[threadIdx.x / 32], values, 0);
/// }
/// ```
///
/// @tparam T The type of a value, such as a number or a reducer's state.
template <class T>
class row_values {
 public:
  /// Value-initialises every row, which gives zeros for numbers.
  row_values() = default;

  /// Gives each row the value `of(row)`. Each of the row's four lanes calls `of`.
  template <class Function>
  HEDDLE_DEVICE explicit row_values(const Function& of)
      : own_{of(detail::fragments::row(0)), of(detail::fragments::row(1))} {}

  /// Returns row_values that hold `function(row, value)`.
  template <class Function>
  [[nodiscard]] HEDDLE_DEVICE auto map(const Function& function) const {
    row_values<decltype(function(0, own_[0]))> result;
    result.own_[0] = function(detail::fragments::row(0), own_[0]);
    result.own_[1] = function(detail::fragments::row(1), own_[1]);
    return result;
  }

  /// Returns row_values that hold `function(value, other_value)`.
  template <class Function, class Other>
  [[nodiscard]] HEDDLE_DEVICE auto map(const Function& function, const row_values<Other>& other) const {
    row_values<decltype(function(own_[0], other.own_[0]))> result;
    result.own_[0] = function(own_[0], other.own_[0]);
    result.own_[1] = function(own_[1], other.own_[1]);
    return result;
  }

  /// The value of one of this thread's two rows: the first in even lanes, and the second in odd ones. With
  /// from_one_row(), a thread does costly work on one row in place of two.
  [[nodiscard]] HEDDLE_DEVICE T of_one_row() const { return detail::thread_id() % 2 == 0 ? own_[0] : own_[1]; }

  /// The reverse of of_one_row(): each lane gives the value of one row, and gets both. All the lanes of a warp call it.
  static HEDDLE_DEVICE row_values from_one_row(const T& value) {
    row_values result;
    result.own_[0] = warp::permute<2>(value, 0);
    result.own_[1] = warp::permute<2>(value, 1);
    return result;
  }

  /// Calls `visit(row, value)` once for each row, in one of the threads that hold it.
  template <class Visit>
  HEDDLE_DEVICE void for_each(const Visit& visit) const {
    const int lane = detail::thread_id() % 4;
    if (lane < 2) visit(detail::fragments::row(lane), of_one_row());
  }

 private:
  template <class Other>
  friend class row_values;
  friend struct detail::fragments;

  T own_[2] = {};
};

}  // namespace heddle::block
