#pragma once

#include <array>
#include <cuda/std/mdspan>
#include <type_traits>
#include <utility>

#include <heddle/core/config.cuh>
#include <heddle/core/error.cuh>

namespace heddle {

/// An mdspan layout with a stride per axis. Unlike layout_stride it allows a stride of 0, which broadcasts.
struct layout_broadcast {
  /// Maps indices to offsets. It meets the standard's requirements for a layout mapping; `strided_view` makes one.
  template <class Extents>
  class mapping {
   public:
    ///@{
    /// A type that `mdspan` requires of every mapping.
    using extents_type = Extents;
    using index_type = typename Extents::index_type;
    using size_type = typename Extents::size_type;
    using rank_type = typename Extents::rank_type;
    using layout_type = layout_broadcast;
    ///@}
    using strides_type = cuda::std::array<index_type, Extents::rank()>;  ///< a stride for each axis

    constexpr mapping() = default;
    /// Takes strides in elements, which must not be negative.
    HEDDLE_HOST_DEVICE constexpr mapping(const Extents& extents, const strides_type& strides)
        : extents_(extents), strides_(strides) {}

    /// The offset of an element: the sum of each index times its stride.
    template <class... Indices>
    HEDDLE_HOST_DEVICE constexpr index_type operator()(Indices... indices) const {
      index_type offset = 0;
      [[maybe_unused]] rank_type axis = 0;
      ((offset += static_cast<index_type>(indices) * strides_[axis++]), ...);
      return offset;
    }

    /// One more than the greatest offset, or 0 if there are no elements.
    [[nodiscard]] HEDDLE_HOST_DEVICE constexpr index_type required_span_size() const {
      index_type size = 1;
      for (rank_type axis = 0; axis != Extents::rank(); ++axis) {
        if (extents_.extent(axis) == 0) return 0;
        size += (extents_.extent(axis) - 1) * strides_[axis];
      }
      return size;
    }

    /// The length of each axis.
    [[nodiscard]] HEDDLE_HOST_DEVICE constexpr const Extents& extents() const { return extents_; }
    /// How many elements apart the neighbours along an axis lie.
    [[nodiscard]] HEDDLE_HOST_DEVICE constexpr index_type stride(rank_type axis) const { return strides_[axis]; }

    ///@{
    /// A property that `mdspan` asks about. The layout is strided, but elements may coincide or have gaps between them.
    HEDDLE_HOST_DEVICE static constexpr bool is_always_unique() { return false; }
    HEDDLE_HOST_DEVICE static constexpr bool is_always_exhaustive() { return false; }
    HEDDLE_HOST_DEVICE static constexpr bool is_always_strided() { return true; }
    HEDDLE_HOST_DEVICE static constexpr bool is_unique() { return false; }
    HEDDLE_HOST_DEVICE static constexpr bool is_exhaustive() { return false; }
    HEDDLE_HOST_DEVICE static constexpr bool is_strided() { return true; }
    ///@}

    HEDDLE_HOST_DEVICE friend constexpr bool operator==(const mapping& a, const mapping& b) {
      return a.extents_ == b.extents_ && a.strides_ == b.strides_;
    }

   private:
    Extents extents_{};
    strides_type strides_{};
  };
};

namespace detail {

template <class Extent, class = void>
inline constexpr std::size_t static_extent = cuda::std::dynamic_extent;
template <class Extent>
inline constexpr std::size_t static_extent<Extent, std::void_t<decltype(Extent::value)>> = Extent::value;

template <class Extent>
HEDDLE_HOST_DEVICE constexpr index_t extent_value([[maybe_unused]] Extent extent) {
  if constexpr (static_extent<Extent> == cuda::std::dynamic_extent) {
    static_assert(std::is_integral_v<Extent> || std::is_enum_v<Extent>, "heddle::view: extents must be integers");
    return static_cast<index_t>(extent);
  } else {
    return Extent::value;
  }
}

template <class Pointer>
auto* raw_pointer(Pointer pointer) {
  if constexpr (std::is_pointer_v<Pointer>) {
    return pointer;
  } else {
    return pointer.get();
  }
}

template <class T>
inline constexpr bool is_view = false;
template <class T, class Extents, class Layout, class Accessor>
inline constexpr bool is_view<cuda::std::mdspan<T, Extents, Layout, Accessor>> =
    std::is_same_v<typename Accessor::data_handle_type, T*> && Extents::rank() <= max_rank &&
    Layout::template mapping<Extents>::is_always_strided();

/// What the wrappers' static_asserts ask of an argument. It answers for any type, so that they get to speak.
template <class View, bool = is_view<View>>
struct view_traits {
  using value = void;
  static constexpr int rank = -1;
  static constexpr bool writable = false;
};
template <class View>
struct view_traits<View, true> {
  using value = typename View::value_type;
  static constexpr int rank = View::rank();
  static constexpr bool writable = !std::is_const_v<typename View::element_type>;
};

template <class View>
using value_t = typename view_traits<View>::value;
template <class View>
inline constexpr int rank_of = view_traits<View>::rank;
template <class View>
inline constexpr bool is_writable = view_traits<View>::writable;

/// The last extent of a view if its type fixes it, else -1.
template <class View>
inline constexpr index_t static_last_extent = static_cast<index_t>(View::static_extent(View::rank() - 1));

}  // namespace detail

/// A row-major view of `data`. An extent that is an integral constant becomes a static extent. With no extents, the
/// view has rank 0 and one element.
template <class T, class... Extents>
HEDDLE_HOST_DEVICE constexpr auto view(T* data, Extents... extents) {
  using extents_type = cuda::std::extents<index_t, detail::static_extent<Extents>...>;
  return cuda::std::mdspan<T, extents_type>(data, extents_type(detail::extent_value(extents)...));
}

/// A row-major view of a std or Thrust vector; with no extents, of rank 1. Throws if the vector is too small.
template <class Vector, class... Extents, class = decltype(std::declval<Vector&>().data())>
__forceinline__ auto view(Vector& vector, Extents... extents) {
  const auto size = static_cast<index_t>(vector.size());
  if constexpr (sizeof...(Extents) == 0) {
    return view(detail::raw_pointer(vector.data()), size);
  } else {
    // In double, because absurd extents would overflow an integer.
    if ((static_cast<double>(detail::extent_value(extents)) * ...) > static_cast<double>(size)) {
      detail::raise_if_failed(detail::failure(errc::invalid_argument, "view", "the vector holds ", size,
                                              " elements, which is fewer than the extents need"));
    }
    return view(detail::raw_pointer(vector.data()), extents...);
  }
}

/// A view with a stride per axis, in elements: a slice, a transpose or, with a stride of 0, a broadcast.
template <class T, std::size_t Rank>
HEDDLE_HOST_DEVICE constexpr auto strided_view(T* data, const index_t (&extents)[Rank],
                                               const index_t (&strides)[Rank]) {
  using extents_type = cuda::std::dextents<index_t, Rank>;
  const layout_broadcast::mapping<extents_type> mapping(extents_type(cuda::std::to_array(extents)),
                                                        cuda::std::to_array(strides));
  return cuda::std::mdspan<T, extents_type, layout_broadcast>(data, mapping);
}

/// A strided view whose extents and strides are in `std::array`s, which may be empty. It is for host code only.
template <class T, std::size_t Rank>
auto strided_view(T* data, const std::array<index_t, Rank>& extents, const std::array<index_t, Rank>& strides) {
  if constexpr (Rank == 0) {
    return view(data);
  } else {
    index_t shape[2][Rank];
    for (std::size_t axis = 0; axis < Rank; ++axis) {
      shape[0][axis] = extents[axis];
      shape[1][axis] = strides[axis];
    }
    return strided_view(data, shape[0], shape[1]);
  }
}

}  // namespace heddle
