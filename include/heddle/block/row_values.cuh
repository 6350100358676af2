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

/// A value for each of an accumulator's 64 rows. Four adjacent lanes hold a row's entries, and each has its own copy of
/// the row's value. So a warp piece with `Lanes` of 4 can combine them, in map().
template <class T>
class row_values {
 public:
  row_values() = default;

  /// The value of a row is of(row).
  template <class Function>
  HEDDLE_DEVICE explicit row_values(const Function& of)
      : own_{of(detail::fragments::row(0)), of(detail::fragments::row(1))} {}

  /// The values function(row, value).
  template <class Function>
  [[nodiscard]] HEDDLE_DEVICE auto map(const Function& function) const {
    row_values<decltype(function(0, own_[0]))> result;
    result.own_[0] = function(detail::fragments::row(0), own_[0]);
    result.own_[1] = function(detail::fragments::row(1), own_[1]);
    return result;
  }

  /// The values function(value, other's value).
  template <class Function, class Other>
  [[nodiscard]] HEDDLE_DEVICE auto map(const Function& function, const row_values<Other>& other) const {
    row_values<decltype(function(own_[0], other.own_[0]))> result;
    result.own_[0] = function(own_[0], other.own_[0]);
    result.own_[1] = function(own_[1], other.own_[1]);
    return result;
  }

  /// The value of one of this thread's rows. Each row is that one in some lane, so lanes can share out work on rows.
  [[nodiscard]] HEDDLE_DEVICE T of_one_row() const { return detail::thread_id() % 2 == 0 ? own_[0] : own_[1]; }

  /// The reverse, which all the lanes of a warp call.
  static HEDDLE_DEVICE row_values from_one_row(const T& value) {
    row_values result;
    result.own_[0] = warp::permute<2>(value, 0);
    result.own_[1] = warp::permute<2>(value, 1);
    return result;
  }

  /// Calls visit(row, value) once for each row, in one of the threads that hold it.
  template <class Visit>
  HEDDLE_DEVICE void for_each(const Visit& visit) const {
    const int lane = detail::thread_id() % 4;
    if (lane < 2) visit(detail::fragments::row(lane), of_one_row());
  }

 private:
  template <class Other>
  friend class row_values;
  friend detail::fragments;

  T own_[2] = {};
};

}  // namespace heddle::block
