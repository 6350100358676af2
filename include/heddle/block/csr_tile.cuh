#pragma once

#include <cstdint>
#include <cuda/std/array>

#include <heddle/arch/lane.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::block {

/// A place in a CSR matrix: the rows before `row` and the edges before `edge` are done.
struct alignas(16) csr_position {
  index_t row;   ///< The first row that is not finished.
  index_t edge;  ///< The first edge that is not done, as a position in the array of columns.
};

/// A block's equal share of a CSR matrix, for load balancing.
///
/// List each row's edges and then the row itself, as one sequence of items: this is Merrill and Garland's merge path. A
/// tile is `Capacity` consecutive items, so very long rows and runs of empty rows both split evenly. A matrix has
/// `(rows + edges) / Capacity` tiles, rounded up.
///
/// A tile's first row may have begun in earlier tiles. Its last row never ends in it, and may have no edges or lie one
/// past the matrix. Members number rows and edges from the tile's start(); add that to get the matrix's numbers.
///
/// All threads of a one-dimensional block construct the tile and call assign(), which has one barrier. The tile lives
/// in `storage`, in shared memory. A barrier must come before that is used for another tile.
///
/// ```cpp
/// #include <heddle/block/csr_tile.cuh>
///
/// // Writes the row of each edge. Launch a block of 128 threads for each tile.
/// __global__ void expand_rows(const int* offsets, int rows, heddle::index_t* row_of_edge) {
///   using tile_type = heddle::block::csr_tile<128, 1024>;
///   __shared__ tile_type::storage shared;
///   const tile_type tile(shared, tile_type::start_of(offsets, rows, blockIdx.x),
///                        tile_type::start_of(offsets, rows, blockIdx.x + 1));
///   tile.assign(offsets);
///   const auto own_rows = tile.own_rows();
///   for (int i = 0; i < tile_type::own_edges && tile_type::own_edge(i) < tile.edges(); ++i) {
///     row_of_edge[tile.start().edge + tile_type::own_edge(i)] = tile.start().row + own_rows[i];
///   }
/// }
/// ```
///
/// @tparam Threads The threads of the block.
/// @tparam Capacity The most rows plus edges in a tile: a multiple of `Threads`, below 32767.
template <int Threads, int Capacity>
class csr_tile {
  static_assert(Capacity % Threads == 0 && Capacity < INT16_MAX,
                "heddle::block::csr_tile: Capacity must be a multiple of Threads, and below 32767");

 public:
  static constexpr int threads = Threads;               ///< The size of the block.
  static constexpr int capacity = Capacity;             ///< The most rows plus edges in a tile.
  static constexpr int own_edges = Capacity / Threads;  ///< The most edges that fall to one thread.

  /// Shared memory for one tile: about four bytes for each item.
  class storage {
    friend csr_tile;
    alignas(packet_bytes) std::int16_t marks_[Capacity];
    std::int16_t ends_[Capacity + 1];
  };

  /// Finds where tile number `tile` starts, by a binary search. `offsets` is anything with `operator[]`, and must be
  /// valid: it is not checked. Any thread may call.
  template <class Offsets>
  static HEDDLE_DEVICE csr_position start_of(const Offsets& offsets, index_t rows, index_t tile) {
    const index_t item = tile * Capacity + offsets[0];
    index_t row = 0;
    for (index_t above = rows; row < above;) {
      const index_t middle = (row + above) / 2;
      if (middle + offsets[middle + 1] < item) {
        row = middle + 1;
      } else {
        above = middle;
      }
    }
    return {row, detail::smaller<index_t>(item - row, offsets[rows])};
  }

  /// The tile from `start` up to `stop`, where the next one starts. It has no barrier.
  ///
  /// To take only some of a tile's edges, raise `start.edge` or lower `stop.edge`. The rows stay the same.
  HEDDLE_DEVICE csr_tile(storage& shared, csr_position start, csr_position stop)
      : shared_(shared),
        start_(start),
        rows_(static_cast<int>(stop.row - start.row) + 1),
        edges_(static_cast<int>(stop.edge - start.edge)) {}

  /// The matrix's numbers for the tile's row 0 and edge 0.
  [[nodiscard]] HEDDLE_DEVICE csr_position start() const { return start_; }
  /// How many rows the tile has, counting the last, which is unfinished.
  [[nodiscard]] HEDDLE_DEVICE int rows() const { return rows_; }
  /// How many edges lie in the tile.
  [[nodiscard]] HEDDLE_DEVICE int edges() const { return edges_; }

  /// This thread's edge number `i`, for `i` below `own_edges`. Adjacent threads have adjacent edges. It exists only if
  /// it is below edges().
  static HEDDLE_DEVICE int own_edge(int i) { return i * Threads + detail::thread_id(); }

  /// Finds where the rows end. All threads call, and it has one barrier.
  ///
  /// After it, own_rows(), share_rows(), begin() and end() may be used. rows_ended_by() needs one more barrier.
  template <class Offsets>
  HEDDLE_DEVICE void assign(const Offsets& offsets) const {
#pragma unroll
    for (int i = 0; i < own_edges; ++i) shared_.marks_[own_edge(i)] = -1;
#pragma unroll 1
    for (int row = detail::thread_id(); row < rows_; row += Threads) {
      shared_.ends_[row] =
          row + 1 < rows_ ? detail::count_before(offsets[start_.row + row + 1], start_.edge, edges_) : edges_;
    }
    __syncthreads();
#pragma unroll 1
    for (int row = detail::thread_id(); row < rows_; row += Threads) {
      if (begin(row) < end(row)) shared_.marks_[end(row) - 1] = static_cast<std::int16_t>(row);
    }
  }

  /// The rows of this thread's edges. It needs no barrier after assign(), and costs nothing if its result is not used.
  [[nodiscard]] HEDDLE_DEVICE cuda::std::array<int, own_edges> own_rows() const {
    // An edge's row is the number of rows that end at or before it. The searches advance together, without branches.
    cuda::std::array<int, own_edges> own{};
    for (int span = rows_; span > 1; span -= span / 2) {
#pragma unroll
      for (int i = 0; i < own_edges; ++i) {
        if (end(own[i] + span / 2 - 1) <= own_edge(i)) own[i] += span / 2;
      }
    }
    return own;
  }

  /// Stores each thread's own_rows() in shared memory, so that row_of() may be used after a barrier. All threads call.
  HEDDLE_DEVICE void share_rows() const { share_rows(own_rows()); }

  /// The first of a row's edges that lie in this tile.
  [[nodiscard]] HEDDLE_DEVICE int begin(int row) const { return row > 0 ? end(row - 1) : 0; }
  /// One past the last of a row's edges that lie in this tile.
  [[nodiscard]] HEDDLE_DEVICE int end(int row) const { return shared_.ends_[row]; }

  /// The row of any edge, after share_rows() and a barrier.
  [[nodiscard]] HEDDLE_DEVICE int row_of(int edge) const { return shared_.marks_[edge] & INT16_MAX; }

  /// For each of `N` edges from `first_edge` on: its row if it is the last of that row's edges in the tile, and else a
  /// negative number. After share_rows() and a barrier, the low 15 bits are the edge's row either way.
  ///
  /// @tparam N 1, 2, 4 or 8. `first_edge` must be a multiple of it.
  template <int N = 8>
  [[nodiscard]] HEDDLE_DEVICE auto rows_ended_by(int first_edge) const {
    return thread::packet<std::int16_t, N>::load(shared_.marks_ + first_edge);
  }

 private:
  template <class Tile, class Columns, class Fold>
  friend class csr_fold;

  /// For a caller that already has own_rows().
  HEDDLE_DEVICE void share_rows(const cuda::std::array<int, own_edges>& own) const {
#pragma unroll
    for (int i = 0; i < own_edges; ++i) {
      if (end(own[i]) != own_edge(i) + 1) shared_.marks_[own_edge(i)] = static_cast<std::int16_t>(own[i] | INT16_MIN);
    }
  }

  storage& shared_;
  csr_position start_;
  int rows_, edges_;
};

}  // namespace heddle::block
