#pragma once

#include <heddle/block/permute.cuh>
#include <heddle/detail/logsumexp/segments.cuh>

// Rows that follow each other in memory come into shared memory a tile at a time, whatever their length and alignment.

namespace heddle::detail {

struct row_staging {
  int rows;   ///< in a tile
  int lanes;  ///< that share a row: a power of two up to 32, or the whole block
  std::size_t bytes;
};

/// For rows that are not empty. A lane gets from `per_lane` elements to twice that, and with `dense`, a tile may hold
/// several rows.
template <class T>
row_staging plan_row_staging(index_t length, index_t per_lane, bool dense) {
  constexpr index_t tile_bytes = 16384;
  const index_t row_bytes = length * index_t{sizeof(T)};
  const index_t max_rows = dense ? larger<index_t>(tile_bytes / row_bytes, 1) : 1;
  int lanes = 1;
  while (lanes < warp_size && 2 * lanes * per_lane <= length) lanes *= 2;
  if (max_rows < logsumexp_threads / warp_size / 2) lanes = logsumexp_threads;
  const index_t groups = logsumexp_threads / lanes;
  const index_t rows = larger(groups, max_rows - max_rows % groups);
  return {static_cast<int>(rows), lanes, static_cast<std::size_t>(rows * row_bytes + 2 * packet_bytes)};
}

/// Calls visit(first row, rows) once each of this block's tiles has arrived. It must end with a barrier.
template <class T, class Visit>
HEDDLE_DEVICE void for_each_staged_tile(const row_set<const T>& x, const row_staging& staging, block::permute<T>& mover,
                                        Visit visit) {
  for (index_t first = index_t{blockIdx.x} * staging.rows; first < x.rows.size;
       first += index_t{gridDim.x} * staging.rows) {
    const int rows = static_cast<int>(smaller<index_t>(staging.rows, x.rows.size - first));
    mover.load(x[first].data, rows * static_cast<int>(x.columns));
    mover.wait();
    visit(first, rows);
  }
}

}  // namespace heddle::detail
