#pragma once

#include <heddle/arch/wgmma.cuh>
#include <heddle/core/numeric.cuh>

namespace heddle::block {

/// An operand of a tile_product in shared memory: Rows x Depth elements of type T, swizzled as TMA writes them and as
/// the tensor cores read them. With several Parts, an element is the sum of its parts.
///
/// It holds panels of 64 rows. Adjacent elements follow each other along the depth, or in a transposed tile along the
/// rows. The tile does not know which: that is how its source lies in memory. Either way, the elements of an aligned
/// packet stay together. It needs no initialising, and no member has a barrier.
///
///     const auto eight = thread::packet<__half>::load(&tile(row, 8 * piece));
template <class T, int Rows, int Depth = 128 / sizeof(T), int Parts = 1>
class shared_tile {
  static constexpr int size = sizeof(T);
  static_assert(Rows > 0 && Rows % 64 == 0, "heddle::block::shared_tile: Rows must be a multiple of 64");
  static_assert(Depth * size == 128 || (Depth == 32 && size == 2),
                "heddle::block::shared_tile: Depth must be 128 bytes, or 32 elements of 16 bits");

 public:
  using element = T;
  static constexpr int rows = Rows;
  static constexpr int depth = Depth;
  static constexpr int parts = Parts;
  static constexpr int panel_rows = 64;
  static constexpr int panels = Rows / panel_rows;

  /// An element, or one of its parts.
  HEDDLE_DEVICE T& operator()(int row, int k, bool is_transposed = false, int part = 0) {
    return *reinterpret_cast<T*>(bytes_[part] + offset_of(row, k, is_transposed));
  }
  HEDDLE_DEVICE const T& operator()(int row, int k, bool is_transposed = false, int part = 0) const {
    return *reinterpret_cast<const T*>(bytes_[part] + offset_of(row, k, is_transposed));
  }

  /// Rows [64 * index, 64 * index + 64) as a tile of their own.
  HEDDLE_DEVICE shared_tile<T, panel_rows, Depth>& panel(int index) {
    static_assert(Parts == 1, "heddle::block::shared_tile: a tile of several parts has no separate panels");
    return reinterpret_cast<shared_tile<T, panel_rows, Depth>*>(this)[index];
  }

 private:
  static HEDDLE_DEVICE int offset_of(unsigned row, unsigned k, bool is_transposed) {
    constexpr unsigned line = 128 / size;
    return is_transposed ? detail::swizzled<128>(row / line * Depth + k, row % line * size)
                         : detail::swizzled<Depth * size>(row, k * size);
  }

  alignas(detail::swizzle_alignment) char bytes_[Parts][Rows * Depth * size];
};

}  // namespace heddle::block
