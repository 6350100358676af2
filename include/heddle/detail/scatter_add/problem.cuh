#pragma once

#include <heddle/core/divisor.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/detail/common/index_rule.cuh>

namespace heddle::detail {

/// The elements of a view of [outer, length, inner], by their row-major positions.
template <class T>
struct line_elements {
  using element = T;

  struct place {
    index_t o, j, i;
  };

  line_set<T> lines;
  divisor by_inner, by_length;

  explicit line_elements(const line_set<T>& of)
      : lines(of), by_inner(larger<index_t>(of.inner.size, 1)), by_length(larger<index_t>(of.length, 1)) {}

  [[nodiscard]] index_t size() const { return lines.outer.size * lines.length * lines.inner.size; }

  [[nodiscard]] HEDDLE_HOST_DEVICE place place_at(index_t position) const {
    const auto [line, i] = by_inner.divide(position);
    const auto [o, j] = by_length.divide(line);
    return {o, j, i};
  }

  HEDDLE_HOST_DEVICE T& operator[](index_t position) const {
    const place at = place_at(position);
    return lines.line(at.o, at.i)[at.j];
  }
};

template <class Count>
HEDDLE_HOST_DEVICE void add_count(Count& count, index_t more) {
  if constexpr (is_real<Count>) {
    count = convert<Count>(convert<double>(count) + static_cast<double>(more));
  } else {
    count += static_cast<Count>(more);
  }
}

template <class View>
auto fold_counts([[maybe_unused]] const argument& counts, [[maybe_unused]] int axis) {
  if constexpr (is_absent<View>) {
    return absent{};
  } else {
    return line_elements<value_t<View>>(as_lines<value_t<View>>(counts, rank_of<View> == 1 ? 0 : axis));
  }
}

/// Counts is a line_elements, which has one line if the indices are shared, or `absent`.
template <class T, class Y, class Indices, class Counts>
struct scatter_problem {
  using real = accumulator_t<T>;

  line_set<const T> x;
  Indices indices;
  index_rule rule;
  line_set<Y> y;
  Counts counts;

  /// Where element (o, j, i) goes along the axis; negative for nowhere.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t target_of(index_t o, index_t j, index_t i) const {
    return rule.resolve(stored_index(indices, o, j, i), place_of(indices, o, j, i));
  }
};

}  // namespace heddle::detail
