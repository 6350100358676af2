#pragma once

#include <heddle/core/folded.cuh>
#include <heddle/functors/planes.cuh>

namespace heddle::detail {

/// The length to which the lines of a plane are padded, which keeps them aligned.
constexpr index_t plane_pitch(index_t n) { return round_up<index_t>(n, 16); }

/// The lines that a plane has room for, and the order of the GPU's product: at others cuBLAS is several times slower.
constexpr index_t padded_order(index_t n) { return round_up<index_t>(n, 8); }

/// A stack of n x n planes whose lines are `pitch` apart. The triangle update keeps its intermediates so, a plane for
/// each channel and batch entry, which makes the contraction a batched matrix product.
template <class T>
struct planes {
  T* data;
  index_t count, n, pitch;

  [[nodiscard]] index_t plane_size() const { return padded_order(n) * pitch; }
  [[nodiscard]] matrix<T> operator[](index_t plane) const { return {data + plane * plane_size(), n, n, pitch, 1}; }

  /// At most `most` planes, from `first` on.
  [[nodiscard]] planes part(index_t first, index_t most) const {
    return {data + first * plane_size(), smaller(most, count - first), n, pitch};
  }
};

/// Planes seen as [batch, n, n] rows of channels. A line's rows are adjacent, and the padding after them may be
/// touched.
template <class T>
struct plane_set : row_set<T> {
  template <class U>
  plane_set(const planes<U>& of, index_t batch) : row_set<T>{of.data, {}, of.count / batch, batch * of.plane_size()} {
    this->rows.append(batch, of.plane_size());
    this->rows.append(of.n, of.pitch);
    this->rows.append(of.n, 1);
  }
};

template <class Rows>
inline constexpr bool is_plane_set = false;
template <class T>
inline constexpr bool is_plane_set<plane_set<T>> = true;

}  // namespace heddle::detail
