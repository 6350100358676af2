#pragma once

#include <heddle/arch/wgmma.cuh>
#include <heddle/core/numeric.cuh>

namespace heddle::block {

/// An operand of a tile_product in shared memory. Its Rows x Depth elements are swizzled as TMA writes them and as the
/// tensor cores read them. The type carries the alignment that this needs.
///
/// A tile consists of *panels* of 64 rows. Elements follow each other in memory along the depth or, in a *transposed*
/// tile, along the rows. The tile does not record which: it lies as its source does, so pass
/// tile_source::is_transposed() to whatever reads it. Either way, the elements of an aligned packet of 16 bytes stay
/// together.
///
/// Any thread may read or write any element. A tile needs no initialising, and no member has a barrier.
///
/// ```cpp
/// #include <heddle/block/shared_tile.cuh>
///
/// // A block writes the identity matrix into a tile, and reads its last diagonal element back.
/// __global__ void make_identity(__half* last) {
///   __shared__ heddle::block::shared_tile<__half, 64> tile;
///   for (int i = threadIdx.x; i < 64 * 64; i += blockDim.x) tile(i / 64, i % 64) = __float2half(i / 64 == i % 64);
///   __syncthreads();
///   if (threadIdx.x == 0) *last = tile(63, 63);
/// }
/// ```
///
/// @tparam T The type of an element, or of its parts.
/// @tparam Rows A multiple of 64.
/// @tparam Depth The elements of a row: 128 bytes of them, or 32 if they have 16 bits.
/// @tparam Parts How many values of type T add up to one element. A tile_product splits a float into 2 or 3.
template <class T, int Rows, int Depth = 128 / sizeof(T), int Parts = 1>
class shared_tile {
  static constexpr int size = sizeof(T);
  static_assert(Rows > 0 && Rows % 64 == 0, "heddle::block::shared_tile: Rows must be a multiple of 64");
  static_assert(Depth * size == 128 || (Depth == 32 && size == 2),
                "heddle::block::shared_tile: Depth must be 128 bytes, or 32 elements of 16 bits");

 public:
  using element = T;                                ///< The type in which elements, or their parts, are stored.
  static constexpr int rows = Rows;                 ///< Its extent across the axis that a product sums over.
  static constexpr int depth = Depth;               ///< Its extent along the axis that a product sums over.
  static constexpr int parts = Parts;               ///< How many stored values add up to one element.
  static constexpr int panel_rows = 64;             ///< The height of a panel, which is one warpgroup's share of A.
  static constexpr int panels = Rows / panel_rows;  ///< How many panels it has.

  /// The element in that row at depth `k`, or one of its parts.
  HEDDLE_DEVICE T& operator()(int row, int k, bool is_transposed = false, int part = 0) {
    return *reinterpret_cast<T*>(bytes_[part] + offset_of(row, k, is_transposed));
  }
  /// The same, for reading.
  HEDDLE_DEVICE const T& operator()(int row, int k, bool is_transposed = false, int part = 0) const {
    return *reinterpret_cast<const T*>(bytes_[part] + offset_of(row, k, is_transposed));
  }

  /// The 64 rows from `64 * index` on, as a tile of their own. Parts must be 1.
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
