#pragma once

#include <cuda/std/array>

#include <heddle/arch/lane.cuh>
#include <heddle/arch/memory.cuh>
#include <heddle/arch/registers.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::detail {

/// The same items as `slice`, renumbered as features of a run of `features` that begins at `start`. The run must not
/// begin after the slice's first item.
template <class Slice>
HEDDLE_DEVICE Slice slice_within(const Slice& slice, index_t start, index_t features) {
  Slice part = slice;
  part.first_ -= start;
  part.left_ = part.left_of(features);
  return part;
}

}  // namespace heddle::detail

namespace heddle::thread {

/// Says which features of a row one lane holds, and loads and stores them.
///
/// A *slice* is `lanes * Items` consecutive features, which a group of `lanes` adjacent lanes holds, `Items` to each. A
/// wider row takes several slices. A lane's place in its group is `threadIdx.x % lanes`, so the block must be
/// one-dimensional. Lanes do not communicate: any of them may call, and there is no shared storage and no barrier.
///
/// ```cpp
/// #include <heddle/thread/feature_slice.cuh>
///
/// using matrix = cuda::std::mdspan<float, cuda::std::dextents<heddle::index_t, 2>>;
///
/// // y = 2 * x. Eight lanes take 32 features of a row, and blockIdx.y says which 32.
/// __global__ void double_rows(matrix x, matrix y) {
///   using slice = heddle::thread::feature_slice<4, true>;
///   const heddle::index_t row = (heddle::index_t{blockIdx.x} * blockDim.x + threadIdx.x) / 8;
///   if (row >= x.extent(0)) return;
///   const slice own(8, blockIdx.y, x.extent(1));
///   const auto four = slice::reader<float>(own, x)(row);
///   const float doubled[] = {2 * four[0], 2 * four[1], 2 * four[2], 2 * four[3]};
///   own.store(y, row, doubled);
/// }
/// ```
///
/// @tparam Items How many features each lane holds.
/// @tparam Packed If true, a lane's features are adjacent and move as one vector. Rows must then be contiguous, start
/// on a multiple of `Items` elements, and have a positive multiple of `Items` features. If false, a lane's features
/// are `lanes` apart, and any width and layout will do.
template <int Items, bool Packed>
class feature_slice {
 public:
  static constexpr int items = Items;     ///< How many features each lane holds.
  static constexpr bool packed = Packed;  ///< Whether they are adjacent.

  /// The calling lane's part of slice number `slice` of rows of `features`. That slice starts at feature
  /// `slice * lanes * Items`. `lanes` is a power of two up to 32.
  HEDDLE_DEVICE feature_slice(int lanes, index_t slice, index_t features)
      : step_(Packed ? 1 : lanes),
        first_(slice * lanes * Items + (detail::thread_id() & (lanes - 1)) * (Packed ? Items : 1)),
        left_(left_of(features)) {}

  /// Which feature of the row this lane's item `i` is.
  [[nodiscard]] HEDDLE_DEVICE index_t feature(int i) const { return first_ + i * step_; }
  /// Whether item `i` lies within the row. In the last slice, some may not.
  [[nodiscard]] HEDDLE_DEVICE bool has(int i) const { return (Packed ? 0 : i * step_) < left_; }

  /// Loads this lane's features from any row of a view. It does the address arithmetic that all rows share only once.
  ///
  /// @tparam T The view's element type, without const.
  template <class T>
  class reader {
   public:
    /// `view` has rank 2, as `[rows, features]`, and lies in global memory.
    template <class View>
    HEDDLE_DEVICE reader(const feature_slice& slice, const View& view)
        // A packed lane with no features repeats the last lane's load, which is cheaper than a branch.
        : slice_(slice),
          own_(detail::opaque(detail::global_address(Packed ? detail::as_matrix(view).data + slice.first_ +
                                                                  detail::smaller(slice.left_ - Items, 0)
                                                            : &detail::as_matrix(view)(0, slice.first_)))),
          row_bytes_(detail::opaque(detail::as_matrix(view).row_stride * sizeof(T))),
          item_bytes_(detail::opaque(slice.step_ * detail::as_matrix(view).column_stride * sizeof(T))) {}

    /// Returns the `Items` values of a row, in an object with `operator[]`. Those for which has() is false are
    /// unspecified. `row` is an integer, and is not checked.
    template <class Row>
    HEDDLE_DEVICE auto operator()(Row row) const {
      std::uint64_t address = own_ + row_bytes_ * static_cast<std::make_unsigned_t<Row>>(row);
      if constexpr (Packed) {
        return packet<T, Items>::load(detail::from_global_address<const T>(address));
      } else {
        cuda::std::array<T, Items> values{};
#pragma unroll
        for (int i = 0; i < Items; ++i, address += item_bytes_) {
          if (slice_.has(i)) values[i] = *detail::from_global_address<const T>(address);
        }
        return values;
      }
    }

   private:
    feature_slice slice_;
    std::uint64_t own_, row_bytes_, item_bytes_;
  };

  /// Converts this lane's values to the element type of a view of rank 2, and stores those that exist in one of its
  /// rows. A packed slice uses a streaming store.
  template <class View, class Real>
  HEDDLE_DEVICE void store(const View& view, index_t row, const Real (&values)[Items]) const {
    const auto to = detail::as_matrix(view);
    using T = std::remove_pointer_t<decltype(to.data)>;
    if constexpr (Packed) {
      // Nothing reads an output again soon, and the caches are better spent on the inputs.
      if (has(0)) pack<T>(values).store_streaming(to.data + first_ + row * to.row_stride);
    } else {
      for_each([&](int i) { to(row, feature(i)) = convert<T>(values[i]); });
    }
  }

  /// Calls `visit(i)` for each item for which has() is true.
  template <class Visit>
  HEDDLE_DEVICE void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < Items; ++i) {
      if (has(i)) visit(i);
    }
  }

 private:
  template <class Slice>
  friend __device__ Slice detail::slice_within(const Slice& slice, index_t start, index_t features);

  [[nodiscard]] HEDDLE_DEVICE int left_of(index_t features) const {
    return static_cast<int>(detail::smaller<index_t>(features - first_, index_t{detail::warp_size} * Items));
  }

  int step_;
  index_t first_;
  int left_;
};

}  // namespace heddle::thread
