#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/arch/memory.cuh>
#include <heddle/arch/registers.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::detail {

/// One lane's Items of a slice of features that is spread over a group of lanes. Packed, they are adjacent, which needs
/// rows that align to Items and hold a multiple of it; otherwise they are a group apart, and any layout will do.
template <int Items, bool Packed>
class feature_slice {
 public:
  static constexpr int items = Items;
  static constexpr bool packed = Packed;

  HEDDLE_DEVICE feature_slice(int lanes, index_t slice, index_t features)
      : step_(Packed ? 1 : lanes),
        first_(slice * lanes * Items + (thread_id() & (lanes - 1)) * (Packed ? Items : 1)),
        left_(static_cast<int>(smaller<index_t>(features - first_, index_t{lanes} * Items))) {}

  [[nodiscard]] HEDDLE_DEVICE index_t feature(int i) const { return first_ + i * step_; }
  [[nodiscard]] HEDDLE_DEVICE bool has(int i) const { return (Packed ? 0 : i * step_) < left_; }

  /// Loads this lane's features of any row of a matrix. Those past the last are unspecified.
  template <class T>
  class reader {
   public:
    HEDDLE_DEVICE reader(const feature_slice& slice, const matrix<const T>& from)
        // A packed lane with no features repeats the last lane's load, which is cheaper than a branch.
        : slice_(slice),
          own_(opaque(global_address(Packed ? from.data + slice.first_ + smaller(slice.left_ - Items, 0)
                                            : &from(0, slice.first_)))),
          row_bytes_(opaque(from.row_stride * sizeof(T))),
          item_bytes_(opaque(slice.step_ * from.column_stride * sizeof(T))) {}

    template <class Row>
    HEDDLE_DEVICE auto operator()(Row row) const {
      std::uint64_t address = own_ + row_bytes_ * static_cast<std::make_unsigned_t<Row>>(row);
      if constexpr (Packed) {
        return thread::packet<T, Items>::load(from_global_address<const T>(address));
      } else {
        cuda::std::array<T, Items> values{};
#pragma unroll
        for (int i = 0; i < Items; ++i, address += item_bytes_) {
          if (slice_.has(i)) values[i] = *from_global_address<const T>(address);
        }
        return values;
      }
    }

   private:
    feature_slice slice_;
    std::uint64_t own_, row_bytes_, item_bytes_;
  };

  /// Stores rounded values.
  template <class T, class Real>
  HEDDLE_DEVICE void store(const matrix<T>& to, index_t row, const Real (&values)[Items]) const {
    if constexpr (Packed) {
      // Nothing reads y again soon, and the caches are better spent on x.
      if (has(0)) thread::pack<T>(values).store_streaming(to.data + first_ + row * to.row_stride);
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
  int step_;
  index_t first_;
  int left_;
};

}  // namespace heddle::detail
