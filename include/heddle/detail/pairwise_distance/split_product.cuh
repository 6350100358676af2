#pragma once

#include <heddle/arch/mma.cuh>
#include <heddle/block/distance_tile.cuh>
#include <heddle/detail/pairwise_distance/split_points.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::detail {

/// The inner products of 128 x 128 split points, still scaled, by three products in half. All threads of a block of 256
/// call; a warp has 32 x 64 of them.
class split_product {
  static constexpr int pitch = 2 * split_points::depth + 8;  // an odd number of packets, so eight rows cover the banks

 public:
  static constexpr int side = 128;
  static constexpr int threads = 256;
  static constexpr int span = 48;  ///< chunks that one running sum takes, in two steps each

  struct storage {
    alignas(packet_bytes) __half points[2][2 * side][pitch];  ///< p's and then q's, in use and on their way
  };

  /// Of the points from i and from j on, in set b. Its last use of the storage is followed by a barrier.
  HEDDLE_DEVICE split_product(storage& shared, const split_points& p, const split_points& q, index_t b, index_t i,
                              index_t j) {
    const auto fetch = [&](index_t chunk) {
      fetch_chunk(shared.points[chunk % 2], p, b, i, chunk);
      fetch_chunk(shared.points[chunk % 2] + side, q, b, j, chunk);
    };
    compensated_sums<16, 4> totals;
    fetch(0);
    const auto chunks = static_cast<unsigned>(p.chunks_per_point);
#pragma unroll 1
    for (unsigned chunk = 0;;) {
#pragma unroll 1
      for (const unsigned end = smaller(chunk + span, chunks); chunk < end; ++chunk) {
        thread::wait_for_copies();
        __syncthreads();
        if (chunk + 1 < chunks) fetch(chunk + 1);
#pragma unroll 1
        for (int k = 0; k < split_points::depth; k += 16) {
          multiply(&shared.points[chunk % 2][first_row()][k], &shared.points[chunk % 2][side + first_column()][k]);
        }
      }
      if (chunk == chunks) break;
      totals.absorb(sums_, chunk == span);
    }
    if (chunks > span) totals.add_to(sums_);
    __syncthreads();
  }

  /// Calls visit(row, column, first, second) with this thread's products, two adjacent columns at a time.
  template <class Visit>
  HEDDLE_DEVICE void for_each_pair(Visit visit) const {
#pragma unroll
    for (int n = 0; n < 8; ++n) {
#pragma unroll
      for (int r = 0; r < 4; ++r) {
        const float* two = sums_[r / 2 * 8 + n] + r % 2 * 2;
        visit(first_row() + r * 8 + lane_id() / 4, first_column() + n * 8 + lane_id() % 4 * 2, two[0], two[1]);
      }
    }
  }

 private:
  static HEDDLE_DEVICE int first_row() { return thread_id() / warp_size % 4 * 32; }
  static HEDDLE_DEVICE int first_column() { return thread_id() / warp_size / 4 * 64; }

  /// Points past the last repeat it.
  static HEDDLE_DEVICE void fetch_chunk(__half (*to)[pitch], const split_points& from, index_t b, index_t first,
                                        index_t chunk) {
    const int last = static_cast<int>(smaller<index_t>(from.count - first, side)) - 1;
    const int piece = thread_id() % 8 * 8;
    const split_points::chunk* chunks = from.chunks + ((b * from.count + first) * from.chunks_per_point + chunk);
#pragma unroll
    for (int point = thread_id() / 8, turn = 0; turn < side * 8 / threads; ++turn, point += threads / 8) {
      const auto* source = reinterpret_cast<const __half*>(chunks + smaller(point, last) * from.chunks_per_point);
      thread::copy_async<8>(&to[point][piece], source + piece);
    }
  }

  HEDDLE_DEVICE void multiply(const __half* rows, const __half* columns) {
    using mma = tensor_mma<__half>;
    mma::a_fragment heads[2];
    mma::a_fragment tails[2];
#pragma unroll
    for (int m = 0; m < 2; ++m) {
      mma::load_a(heads[m], rows + m * 16 * pitch, pitch);
      mma::load_a(tails[m], rows + m * 16 * pitch + split_points::depth, pitch);
    }
#pragma unroll
    for (int n = 0; n < 8; n += 2) {
      mma::b_fragment other_heads[2];
      mma::b_fragment other_tails[2];
      mma::load_b(other_heads[0], other_heads[1], columns + n * 8 * pitch, pitch);
      mma::load_b(other_tails[0], other_tails[1], columns + n * 8 * pitch + split_points::depth, pitch);
#pragma unroll
      for (int at = 0; at < 4; ++at) {
        mma::multiply_split(sums_[at / 2 * 8 + n + at % 2], heads[at / 2], tails[at / 2], other_heads[at % 2],
                            other_tails[at % 2]);
      }
    }
  }

  float sums_[2 * 8][4] = {};
};

}  // namespace heddle::detail
