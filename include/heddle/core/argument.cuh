#pragma once

#include <initializer_list>

#include <heddle/core/config.cuh>
#include <heddle/core/error.cuh>
#include <heddle/core/view.cuh>

namespace heddle::detail {

struct shape {
  int rank = 0;
  index_t extent[max_rank] = {};

  shape() = default;
  shape(std::initializer_list<index_t> extents) {
    for (const index_t each : extents) extent[rank++] = each;
  }

  /// An extent; a negative axis counts from the end.
  index_t operator[](int axis) const { return extent[axis < 0 ? axis + rank : axis]; }

  [[nodiscard]] HEDDLE_OUTLINE index_t size() const {
    index_t product = 1;
    for (int axis = 0; axis < rank; ++axis) product *= extent[axis];
    return product;
  }

  [[nodiscard]] shape with(int axis, index_t new_extent) const {
    shape result = *this;
    result.extent[axis < 0 ? axis + rank : axis] = new_extent;
    return result;
  }

  [[nodiscard]] shape without(int axis) const {
    shape result = *this;
    --result.rank;
    for (int later = axis < 0 ? axis + rank : axis; later < result.rank; ++later) {
      result.extent[later] = extent[later + 1];
    }
    return result;
  }

  HEDDLE_OUTLINE bool operator==(const shape& other) const {
    bool same = rank == other.rank;
    for (int axis = 0; same && axis < rank; ++axis) same = extent[axis] == other.extent[axis];
    return same;
  }

  HEDDLE_COLD friend const text_writer& operator<<(const text_writer& out, const shape& self) {
    out << "[";
    for (int axis = 0; axis < self.rank; ++axis) out << (axis > 0 ? ", " : "") << self.extent[axis];
    return out << "]";
  }
};

/// A view with its type erased, so that one copy of each check serves every call.
struct argument {
  const char* name = nullptr;  ///< null for an argument that was left out
  const void* data = nullptr;
  int element_size = 0;
  int alignment = 1;
  shape extents;
  index_t stride[max_rank] = {};

  argument() = default;
  argument(const char* /*name*/, absent /*view*/) {}

  template <class View>
  argument(const char* name, const View& view)
      : name(name), data(view.data_handle()), element_size(sizeof(value_t<View>)), alignment(alignof(value_t<View>)) {
    extents.rank = rank_of<View>;
    if constexpr (rank_of<View> > 0) {
      for (int axis = 0; axis < rank_of<View>; ++axis) {
        extents.extent[axis] = static_cast<index_t>(view.extent(axis));
        stride[axis] = static_cast<index_t>(view.stride(axis));
      }
    }
  }

  /// Whether the call touches any memory through it.
  [[nodiscard]] bool has_elements() const { return name != nullptr && extents.size() > 0; }

  friend const text_writer& operator<<(const text_writer& out, const argument& self) {
    return out << self.name << " " << self.extents;
  }
};

template <class View, class Like>
inline constexpr bool is_absent_or_like =
    is_absent<View> || (rank_of<View> == rank_of<Like> && std::is_same_v<value_t<View>, value_t<Like>>);

/// Whether a gradient can be written there, or is not wanted.
template <class View, class Like>
inline constexpr bool takes_gradient_of = is_absent<View> || (is_writable<View> && is_absent_or_like<View, Like>);

}  // namespace heddle::detail
