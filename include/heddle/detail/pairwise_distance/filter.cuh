#pragma once

#include <heddle/core/callable.cuh>
#include <heddle/core/options.cuh>
#include <heddle/core/view.cuh>
#include <heddle/detail/common/point_sets.cuh>
#include <heddle/functors/pairs.cuh>

// The options `where`, `exclude_self` and `segments`, as one test of a pair.

namespace heddle::detail {

struct alignas(packet_bytes) column_range {
  index_t first = 0, end = 0;

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t size() const { return larger<index_t>(end - first, 0); }
};

/// The test exists once for each side, so that a function which only runs on the other is a compile-time error.
template <class Function, bool Batched, bool ExcludesSelf, bool IsRagged>
struct pair_filter {
  static constexpr bool is_ragged = IsRagged;
  static constexpr bool keeps_all = is_absent<Function> && !ExcludesSelf && !IsRagged;

  Function function;
  const column_range* ranges = nullptr;  ///< of each row, if IsRagged
  index_t sets = 1;                      ///< that q is cut into

  [[nodiscard]] HEDDLE_DEVICE bool keeps_on_device([[maybe_unused]] index_t b, index_t i, index_t j) const {
    bool keeps = is_in_place(i, j);
    if constexpr (!is_absent<Function> && Batched) keeps = keeps && function(b, i, j);
    if constexpr (!is_absent<Function> && !Batched) keeps = keeps && function(i, j);
    return keeps;
  }

  [[nodiscard]] bool keeps_on_host([[maybe_unused]] index_t b, index_t i, index_t j) const {
    bool keeps = is_in_place(i, j);
    if constexpr (!is_absent<Function> && Batched) keeps = keeps && function(b, i, j);
    if constexpr (!is_absent<Function> && !Batched) keeps = keeps && function(i, j);
    return keeps;
  }

  /// The part of some columns outside which `rows` rows from i on have no pairs.
  [[nodiscard]] HEDDLE_HOST_DEVICE column_range narrowed(column_range columns, [[maybe_unused]] index_t i,
                                                         [[maybe_unused]] int rows) const {
    if constexpr (IsRagged) {
      column_range hull{columns.end, columns.first};
      for (int r = 0; r < rows; ++r) {
        const column_range own = ranges[i + r];
        if (own.first < own.end) hull = {smaller(hull.first, own.first), larger(hull.end, own.end)};
      }
      columns = {larger(hull.first, columns.first), smaller(hull.end, columns.end)};
    }
    return columns;
  }

 private:
  [[nodiscard]] HEDDLE_HOST_DEVICE bool is_in_place([[maybe_unused]] index_t i, [[maybe_unused]] index_t j) const {
    bool is_in = !ExcludesSelf || i != j;
    if constexpr (IsRagged) {
      const column_range own = ranges[i];
      is_in = is_in && own.first <= j && j < own.end;
    }
    return is_in;
  }
};

template <class Executor, class Points, class... Options>
inline constexpr bool is_valid_where =
    is_callable_with_index_if<Executor, function_t<where, Options...>, (rank_of<Points> > 2), index_t, index_t>();

}  // namespace heddle::detail
