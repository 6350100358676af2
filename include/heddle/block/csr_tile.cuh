#pragma once

#include <cstdint>
#include <cuda/std/array>

#include <heddle/arch/lane.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::block {

/// A place in a CSR matrix: the rows before `row` and the edges before `edge` are done.
struct alignas(16) csr_position {
  index_t row, edge;
};

/// Load balancing for CSR matrices. Listing each row's edges and then the row itself gives one sequence of items
/// (Merrill and Garland's merge path), and a tile is Capacity of them: so hubs and runs of empty rows both split
/// evenly.
///
/// A tile's first row may have begun in earlier tiles. Its last row never ends in it, and may have no edges or lie past
/// the matrix. Rows and edges are numbered within the tile. All threads of a one-dimensional block of Threads construct
/// it and call assign(); a barrier must come before its storage is used for another.
template <int Threads, int Capacity>
class csr_tile {
  static_assert(Capacity % Threads == 0 && Capacity < INT16_MAX,
                "heddle::block::csr_tile: Capacity must be a multiple of Threads, and below 32767");

 public:
  static constexpr int threads = Threads;
  static constexpr int capacity = Capacity;
  static constexpr int own_edges = Capacity / Threads;

  class storage {
    friend csr_tile;
    alignas(packet_bytes) std::int16_t marks_[Capacity];
    std::int16_t ends_[Capacity + 1];
  };

  /// Where tile number `tile` starts, by a search of valid `offsets` (anything with operator[]). Any thread may call.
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

  /// The tile from `start` up to where the next one starts. With their edges moved closer together, it has the same
  /// rows but only the edges between. No barrier.
  HEDDLE_DEVICE csr_tile(storage& shared, csr_position start, csr_position stop)
      : shared_(shared),
        start_(start),
        rows_(static_cast<int>(stop.row - start.row) + 1),
        edges_(static_cast<int>(stop.edge - start.edge)) {}

  /// Where the tile starts, and how many rows and edges it has. The last row, which is unfinished, counts.
  [[nodiscard]] HEDDLE_DEVICE csr_position start() const { return start_; }
  [[nodiscard]] HEDDLE_DEVICE int rows() const { return rows_; }
  [[nodiscard]] HEDDLE_DEVICE int edges() const { return edges_; }

  /// The i-th of this thread's edges; it may lie past edges().
  static HEDDLE_DEVICE int own_edge(int i) { return i * Threads + detail::thread_id(); }

  /// Finds where the rows end. It has a barrier; after one more, all the members below but row_of() may be used.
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

  /// Records own_rows(), so that row_of() may be used after a barrier.
  HEDDLE_DEVICE void share_rows() const { share_rows(own_rows()); }
  HEDDLE_DEVICE void share_rows(const cuda::std::array<int, own_edges>& own) const {
#pragma unroll
    for (int i = 0; i < own_edges; ++i) {
      if (end(own[i]) != own_edge(i) + 1) shared_.marks_[own_edge(i)] = static_cast<std::int16_t>(own[i] | INT16_MIN);
    }
  }

  /// The part of a row that lies in this tile is the edges [begin(row), end(row)).
  [[nodiscard]] HEDDLE_DEVICE int begin(int row) const { return row > 0 ? end(row - 1) : 0; }
  [[nodiscard]] HEDDLE_DEVICE int end(int row) const { return shared_.ends_[row]; }

  /// The row of any edge, after share_rows() and a barrier.
  [[nodiscard]] HEDDLE_DEVICE int row_of(int edge) const { return shared_.marks_[edge] & INT16_MAX; }

  /// For each of N edges from a multiple of N, the row whose part it ends, or a negative number. After share_rows(),
  /// its low 15 bits are the edge's row either way.
  template <int N = 8>
  [[nodiscard]] HEDDLE_DEVICE auto rows_ended_by(int first_edge) const {
    return thread::packet<std::int16_t, N>::load(shared_.marks_ + first_edge);
  }

 private:
  storage& shared_;
  csr_position start_;
  int rows_, edges_;
};

}  // namespace heddle::block
