#pragma once

#include <algorithm>

#include <heddle/core/options.cuh>
#include <heddle/detail/common/checked_csr.cuh>
#include <heddle/functors/pairs.cuh>

// The option `segments`, and the sets of points that it or a batch makes.

namespace heddle::detail {

using any_segments = segments<absent, absent>;

/// The views of the option `segments`, checked; or none.
struct segment_arguments {
  argument p_offsets, q_offsets;

  segment_arguments(call& /*call*/, absent /*option*/) {}

  template <class P, class Q>
  segment_arguments(call& call, const segments<P, Q>& option)
      : p_offsets("p_offsets", option.p_offsets), q_offsets("q_offsets", option.q_offsets) {
    static_assert(is_index_vector<P> && is_index_vector<Q> && std::is_same_v<value_t<P>, value_t<Q>>,
                  "heddle::segments: the offsets must have rank 1 and one type of signed 32- or 64-bit integers");
    call.require(p_offsets.extents[0] > 0, p_offsets, " must have one entry more than there are sets");
    call.require_shape(q_offsets, p_offsets.extents, p_offsets);
  }

  [[nodiscard]] index_t count() const { return p_offsets.name == nullptr ? 1 : p_offsets.extents[0] - 1; }
};

/// The rows of each set: from offsets of either width, which may be broken, or else equal shares.
class set_offsets {
 public:
  set_offsets(const argument& offsets, index_t sets, index_t rows)
      : sets(sets),
        rows(rows),
        data_(offsets.data),
        stride_(offsets.stride[0]),
        is_wide_(offsets.element_size == sizeof(index_t)),
        each_(rows / larger<index_t>(sets, 1)),
        by_each_(larger<index_t>(each_, 1)) {}

  index_t sets, rows;

  HEDDLE_HOST_DEVICE index_t operator[](index_t set) const {
    if (data_ == nullptr) return set * each_;
    return is_wide_ ? static_cast<const index_t*>(data_)[set * stride_] : static_cast<const int*>(data_)[set * stride_];
  }

  [[nodiscard]] bool may_be_broken() const { return data_ != nullptr; }

  [[nodiscard]] HEDDLE_HOST_DEVICE bool is_valid(index_t set) const {
    return 0 <= (*this)[set] && (*this)[set] <= (*this)[set + 1] && (*this)[set + 1] <= rows;
  }

  /// A row's set, or -1.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t set_of(index_t row) const {
    index_t set = data_ == nullptr ? by_each_.divide(row).quotient : 0;
    for (index_t end = data_ == nullptr ? 0 : sets; end - set > 1;) {
      const index_t middle = (set + end) / 2;
      ((*this)[middle] <= row ? set : end) = middle;
    }
    return set < sets && is_valid(set) && (*this)[set] <= row && row < (*this)[set + 1] ? set : -1;
  }

  bool operator==(const set_offsets& other) const {
    return data_ == other.data_ && stride_ == other.stride_ && sets == other.sets && rows == other.rows;
  }

 private:
  const void* data_;
  index_t stride_;
  bool is_wide_;
  index_t each_;
  divisor by_each_;
};

/// Points of up to three dimensions, numbered through their whole batch, and their sets.
template <class T>
struct spatial_points {
  /// `offsets` may have been left out, and `segments` is then 1.
  spatial_points(const matrix_set<const T>& all, const argument& offsets, index_t segments)
      : all(all),
        sets(offsets, all.batch.size * segments, all.batch.size * all.first.rows),
        by_rows(larger<index_t>(all.first.rows, 1)) {}

  matrix_set<const T> all;
  set_offsets sets;
  divisor by_rows;

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t size() const { return sets.rows; }

  /// Pads a point with zeros, and returns its row within its entry of the batch.
  HEDDLE_HOST_DEVICE index_t load(index_t number, accumulator_t<T> (&position)[3]) const {
    const auto [b, row] = by_rows.divide(number);
    const strided<const T> point = all[b].row(row);
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) position[k] = k < point.size ? convert<accumulator_t<T>>(point[k]) : 0;
    return row;
  }

  bool operator==(const spatial_points& other) const {
    const matrix<const T>& theirs = other.all.first;
    return sets == other.sets && all.first.data == theirs.data && all.first.row_stride == theirs.row_stride &&
           all.first.column_stride == theirs.column_stride &&
           std::equal(all.batch.stride, all.batch.stride + all.batch.rank, other.all.batch.stride);
  }
};

}  // namespace heddle::detail
