#pragma once

#include <optional>

#include <heddle/detail/common/index_rule.cuh>

// A block that takes a small box of a view of [outer, length, inner] finds its elements with 32-bit arithmetic.

namespace heddle::detail {

struct box_place {
  int o, j, i;
};

/// Row-major positions in a box of [any, middle, width]. A position times `width` must be below 2^31, and likewise
/// times `middle` if the box has several outer positions.
struct box_shape {
  int middle, width;
  unsigned by_middle, by_width;  ///< 2^31 over each, rounded up

  box_shape() = default;
  box_shape(index_t outer, index_t middle, index_t width)
      : middle(static_cast<int>(middle)),
        width(static_cast<int>(width)),
        by_middle(outer > 1 ? static_cast<unsigned>(ceil_div(index_t{1} << 31, middle)) : 0),
        by_width(static_cast<unsigned>(ceil_div(index_t{1} << 31, width))) {}

  [[nodiscard]] HEDDLE_DEVICE box_place place(int position) const {
    const auto row = static_cast<int>(__umulhi(2 * position, by_width));
    const auto o = static_cast<int>(__umulhi(2 * row, by_middle));
    return {o, row - o * middle, position - row * width};
  }
};

/// A view of [outer, length, inner] whose axes are evenly spaced, and whose offsets within a job fit 32 bits.
template <class T>
struct box_view {
  T* data;
  index_t outer_stride, stride, inner_stride;

  [[nodiscard]] HEDDLE_DEVICE T* at(index_t o, index_t j, index_t i) const {
    return data + o * outer_stride + j * stride + i * inner_stride;
  }
  [[nodiscard]] HEDDLE_DEVICE int offset(const box_place& at) const {
    const auto times = [](int place, index_t step) {
      return static_cast<unsigned>(place) * static_cast<unsigned>(step);
    };
    return static_cast<int>(times(at.o, outer_stride) + times(at.j, stride) + times(at.i, inner_stride));
  }
  [[nodiscard]] bool reaches(index_t outer, const box_shape& box) const {
    return (outer - 1) * outer_stride + (box.middle - 1) * stride + (box.width - 1) * inner_stride <= INT32_MAX;
  }
};

template <class T>
std::optional<box_view<T>> as_box(const line_set<T>& lines) {
  if (lines.outer.rank > 1 || lines.inner.rank > 1) return {};
  return box_view<T>{lines.data, lines.outer.stride[0], lines.stride, lines.inner.stride[0]};
}
template <class Index>
std::optional<box_view<const Index>> as_box(const element_indices<Index>& indices) {
  return as_box(indices.lines);
}
template <class Index>
std::optional<box_view<const Index>> as_box(const strided<const Index>& indices) {
  return box_view<const Index>{indices.data, 0, indices.stride, 0};
}

}  // namespace heddle::detail
