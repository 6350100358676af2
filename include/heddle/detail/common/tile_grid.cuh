#pragma once

#include <heddle/core/divisor.cuh>
#include <heddle/core/folded.cuh>

namespace heddle::detail {

/// Numbers the tiles of a batch of matrices, row by row.
template <int Rows, int Columns>
class tile_grid {
 public:
  struct corner {
    index_t b, i, j;
  };

  template <class T>
  explicit tile_grid(const matrix_set<T>& of)
      : tile_grid(of.batch.size, ceil_div<index_t>(of.first.rows, Rows), ceil_div<index_t>(of.first.columns, Columns)) {
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t size() const { return size_; }

  HEDDLE_HOST_DEVICE corner operator[](index_t tile) const {
    const auto [strip, across] = by_across_.divide(tile);
    const auto [b, down] = by_down_.divide(strip);
    return {b, down * Rows, across * Columns};
  }

 private:
  tile_grid(index_t batch, index_t down, index_t across)
      : size_(batch * down * across), by_down_(larger<index_t>(down, 1)), by_across_(larger<index_t>(across, 1)) {}

  index_t size_;
  divisor by_down_, by_across_;
};

}  // namespace heddle::detail
