#pragma once

#include <cuda/std/array>

#include <heddle/arch/lane.cuh>
#include <heddle/arch/memory.cuh>
#include <heddle/arch/registers.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::thread {

/// One lane's Items of a slice of features that is spread over a group of adjacent lanes, in a one-dimensional block.
/// Packed, they are adjacent, which needs rows that align to Items and hold a positive multiple of it. Otherwise they
/// are a group apart, and any layout will do. No shared storage and no barrier.
///
///     const feature_slice<4, true> own(/*lanes=*/8, /*slice=*/blockIdx.y, x.extent(1));
///     const feature_slice<4, true>::reader<float> row_of_x(own, x);
///     const auto four = row_of_x(row);
template <int Items, bool Packed>
class feature_slice {
 public:
  static constexpr int items = Items;
  static constexpr bool packed = Packed;

  /// `lanes` is a power of two. Slice s holds the features from s * lanes * Items on.
  HEDDLE_DEVICE feature_slice(int lanes, index_t slice, index_t features)
      : step_(Packed ? 1 : lanes),
        first_(slice * lanes * Items + (detail::thread_id() & (lanes - 1)) * (Packed ? Items : 1)),
        left_(left_of(features)) {}

  /// The feature of item i, and whether there is one.
  [[nodiscard]] HEDDLE_DEVICE index_t feature(int i) const { return first_ + i * step_; }
  [[nodiscard]] HEDDLE_DEVICE bool has(int i) const { return (Packed ? 0 : i * step_) < left_; }

  /// The same items, as features of the run of that many which begins at `start`, no later than they do.
  [[nodiscard]] HEDDLE_DEVICE feature_slice within(index_t start, index_t features) const {
    feature_slice part = *this;
    part.first_ -= start;
    part.left_ = part.left_of(features);
    return part;
  }

  /// Loads this lane's features of any row of a view of rank 2. Those past the last are unspecified.
  template <class T>
  class reader {
   public:
    template <class View>
    HEDDLE_DEVICE reader(const feature_slice& slice, const View& view)
        // A packed lane with no features repeats the last lane's load, which is cheaper than a branch.
        : slice_(slice),
          own_(detail::opaque(detail::global_address(Packed ? detail::as_matrix(view).data + slice.first_ +
                                                                  detail::smaller(slice.left_ - Items, 0)
                                                            : &detail::as_matrix(view)(0, slice.first_)))),
          row_bytes_(detail::opaque(detail::as_matrix(view).row_stride * sizeof(T))),
          item_bytes_(detail::opaque(slice.step_ * detail::as_matrix(view).column_stride * sizeof(T))) {}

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

  /// Stores rounded values in a row of a view of rank 2.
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

  /// Calls visit(i) for the items that exist.
  template <class Visit>
  HEDDLE_DEVICE void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < Items; ++i) {
      if (has(i)) visit(i);
    }
  }

 private:
  [[nodiscard]] HEDDLE_DEVICE int left_of(index_t features) const {
    return static_cast<int>(detail::smaller<index_t>(features - first_, index_t{detail::warp_size} * Items));
  }

  int step_;
  index_t first_;
  int left_;
};

}  // namespace heddle::thread
