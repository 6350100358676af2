#pragma once

#include <heddle/core/folded.cuh>

// The triangle update keeps a, b and o as an n x n plane for each hidden channel and batch entry, which makes the
// contraction a batched matrix product. On the GPU their padding holds zeros, but for that of small a and b, which
// nothing reads. A *pair* is a row of z, and a *position* is an element of one channel's planes, padding included.

namespace heddle::detail {

/// Below this order, planes have a kernel of their own, and their lines need no padding.
inline constexpr index_t least_padded_order = 32;

/// The planes of one channel. It is also the order in which a resident kernel takes the pairs.
class plane_shape {
 public:
  plane_shape(index_t batch, index_t n)
      : batch(batch),
        n(n),
        order(is_small() ? n : round_up<index_t>(n, 8)),
        size_(round_up<index_t>(order * order, 64)),
        by_size_(larger<index_t>(size_, 1)),
        by_order_(larger<index_t>(order, 1)) {}

  index_t batch, n;
  index_t order;  ///< of a plane with its padding: at other than multiples of 8, cuBLAS is several times slower

  [[nodiscard]] bool is_small() const { return n < least_padded_order; }
  /// Of one plane. It is a multiple of 64, so no warpgroup's positions straddle two.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t size() const { return size_; }
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t positions() const { return batch * size(); }
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t pairs() const { return batch * n * n; }
  [[nodiscard]] index_t position_of(index_t pair) const {
    return pair / (n * n) * size_ + pair / n % n * order + pair % n;
  }

  /// The pair at a position. For padding it is past the last.
  HEDDLE_DEVICE index_t operator()(index_t position) const {
    if (size_ == n * n) return position;
    const auto [map, place] = by_size_.divide(position);
    const auto [i, j] = by_order_.divide(place);
    return larger(i, j) < n ? (map * n + i) * n + j : pairs();
  }

  /// The first pair from a position on.
  [[nodiscard]] HEDDLE_DEVICE index_t next_row(index_t position) const {
    if (size_ == n * n) return position;
    const auto [map, place] = by_size_.divide(position);
    const auto [i, j] = by_order_.divide(place);
    return map * n * n + smaller(i * n + smaller(j, n), n * n);
  }

 private:
  index_t size_;
  divisor by_size_, by_order_;
};

/// Planes in the order of their channels, and then of the batch, each `step` elements after the one before.
template <class T>
struct planes {
  T* data;
  plane_shape shape;
  index_t channels, step;

  [[nodiscard]] index_t count() const { return channels * shape.batch; }
  [[nodiscard]] planes<const T> as_const() const { return {data, shape, channels, step}; }
  [[nodiscard]] HEDDLE_HOST_DEVICE matrix<T> operator[](index_t plane) const {
    return {data + plane * step, shape.order, shape.order, shape.order, 1};
  }

  /// As [positions, channels].
  [[nodiscard]] row_set<T> by_position() const { return as_rows_of(1, shape.size()); }
  /// As [pairs, channels].
  [[nodiscard]] row_set<T> by_pair() const { return as_rows_of(shape.n, shape.n); }

 private:
  [[nodiscard]] row_set<T> as_rows_of(index_t lines, index_t length) const {
    row_set<T> result{data, {}, channels, shape.batch * step};
    result.rows.append(shape.batch, step);
    result.rows.append(lines, shape.order);
    result.rows.append(length, 1);
    return result;
  }
};

/// An operand of a product of planes, as [its own index, the summed one].
template <class T>
struct plane_factor {
  planes<const T> of;
  bool is_transposed;
};

}  // namespace heddle::detail
