#pragma once

#include <heddle/arch/registers.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/core/device.cuh>
#include <heddle/thread/solve.cuh>
#include <heddle/warp/small_tile.cuh>

namespace heddle::detail {

inline constexpr int most_strip_warps = 8;

/// Many vectors against one triangle. Each thread of a block owns a vector in shared memory, and a warp's 32 are its
/// strip. The triangle passes by one row of tiles at a time: the tensor cores apply those off the diagonal, and each
/// thread then substitutes 16 entries in its registers. All threads call each member but operator().
template <class Real>
class vector_strips {
  using tile = warp::small_tile<Real>;
  static constexpr int side = tile::side;
  using sums = warp::tile_sums<Real, 2>;

 public:
  static std::size_t bytes(index_t order, int warps) {
    return (ceil_div<index_t>(order, side) * (2 * warps + 1) + 1) * sizeof(tile);
  }

  /// How many strips a block has room for.
  static int most_warps(index_t order, const device_state& device) {
    int warps = most_strip_warps;
    while (warps > 0 && bytes(order, warps) > static_cast<std::size_t>(device.shared_bytes_per_block)) --warps;
    return warps;
  }

  /// It takes the block's dynamic shared memory. Only the block's first `count` vectors matter.
  HEDDLE_DEVICE vector_strips(int order, int count)
      : order_(order),
        tiles_(ceil_div(order, side)),
        used_(warp::permute(ceil_div(count_before(count, thread_id() / warp_size * warp_size, warp_size), side), 0)),
        panel_(&block::dynamic_storage<tile>()) {}

  /// Entry i of thread `vector`'s.
  HEDDLE_DEVICE Real& operator()(int vector, int i) const { return tile_of(vector, i / side)(vector % side, i % side); }

  /// Starts to read entries from `first` on of this thread's vector, which lies at `own` unless that is null. The
  /// others become 0.
  HEDDLE_DEVICE void load(const Real* own, index_t stride, int first = 0) const {
    for_each_entry(own, stride, first, [](Real& entry, const Real* from, bool exists) {
      thread::copy_some_async<1>(&entry, from, int{exists});
    });
  }

  /// Sets this thread's vector to zeros, but for a 1 in that place if it has one.
  HEDDLE_DEVICE void set_unit(int place) const {
    const Real zeros[side] = {};
    for (int k = 0; k < tiles_; ++k) tile_of(thread_id(), k).store_row(lane_id() % side, zeros);
    if (place < order_) (*this)(thread_id(), place) = 1;
  }

  /// The reverse of load(), which leaves the places before `first` alone.
  HEDDLE_DEVICE void store(Real* own, index_t stride, int first = 0) const {
    for_each_entry(own, stride, first, [](Real entry, Real* to, bool exists) {
      if (exists) *to = entry;
    });
  }

  /// For a square matrix of vectors: each gets the entries before its own number from the others, and if it `swaps`
  /// gives them its own. The vectors must be complete, and a barrier must follow.
  HEDDLE_DEVICE void transpose(bool swaps) const {
    const int own = thread_id() / side;
    const int lane = lane_id() % side;
#pragma unroll 1
    for (int other = 0; other <= (own | 1); ++other) {
      const bool takes_part = other <= own && own < tiles_;
      tile& mine = tile_of(thread_id(), other);
      tile& theirs = tile_of(other * side, own);
      Real taken[side];
      Real given[side];
      if (takes_part) {
        theirs.load_column(lane, taken);
        swaps ? mine.load_column(lane, given) : mine.load_row(lane, given);
#pragma unroll
        for (int i = 0; i < side; ++i) taken[i] = !swaps && other == own && i >= lane ? given[i] : taken[i];
      }
      __syncwarp();
      if (takes_part) mine.store_row(lane, taken);
      if (takes_part && swaps && other < own) theirs.store_row(lane, given);
    }
  }

  /// Leaves this thread's vector with zeros before entry i, and half of that entry.
  HEDDLE_DEVICE void keep_lower_half(int i) const {
    const Real zeros[side] = {};
    for (int k = 0; k < i / side; ++k) tile_of(thread_id(), k).store_row(lane_id() % side, zeros);
    Real row[side];
    tile_of(thread_id(), i / side).load_row(lane_id() % side, row);
#pragma unroll
    for (int j = 0; j < side; ++j) row[j] = lower_half(row[j], j, i % side);
    tile_of(thread_id(), i / side).store_row(lane_id() % side, row);
  }

  /// Solves L x = v for each vector, or L^T x = v. Entries before `skipped` + 32 * the warp's number, if that is not
  /// negative, are left out: in the first case they must be 0, and in the second they are not wanted.
  template <bool IsTransposed>
  HEDDLE_DEVICE void solve(const matrix<const Real>& l, int skipped = -1) const {
    walk<IsTransposed, IsTransposed>(l, skipped, [&](int k, sums& known, bool has_known, const tile& diagonal) {
      tile* const own = strip_of(thread_id()) + 2 * k;
      if (has_known) known.add_to(own, -1);
      __syncwarp();
      Real x[side];
      own[lane_id() / side].load_row(lane_id() % side, x);
      substitute<IsTransposed>(diagonal, order_ - k * side, x);
      own[lane_id() / side].store_row(lane_id() % side, x);
    });
  }

  /// Replaces each vector v by L^T v. `skipped` is as above, for entries that are 0 and whose results are not wanted.
  HEDDLE_DEVICE void multiply_by_transpose(const matrix<const Real>& l, int skipped) const {
    walk<true, false>(l, skipped, [&](int k, sums& known, bool /*has_known*/, const tile& diagonal) {
      tile* const own = strip_of(thread_id()) + 2 * k;
      known.add_product(own, diagonal, used_);
      __syncwarp();
      known.store(own);
    });
  }

 private:
  [[nodiscard]] HEDDLE_DEVICE tile* strip_of(int vector) const {
    return panel_ + tiles_ + 1 + vector / warp_size * 2 * tiles_;
  }

  [[nodiscard]] HEDDLE_DEVICE tile& tile_of(int vector, int k) const {
    return strip_of(vector)[2 * k + vector / side % 2];
  }

  /// Calls visit(entry, its place in memory, whether that counts) for the warp's vectors. Adjacent lanes get places
  /// that are close.
  template <class T, class Visit>
  HEDDLE_DEVICE void for_each_entry(T* own, index_t stride, int first, const Visit& visit) const {
    const int lane = lane_id() % side;
    const std::uint64_t address = opaque(global_address(own));
    const std::uint64_t bytes = stride * sizeof(T);
    if (own == nullptr) first = order_;
    __syncwarp();
    if (stride > 4) {
      std::uint64_t place = address;
#pragma unroll 1
      for (int k = 0; k < tiles_; ++k) {
        tile& entries = tile_of(thread_id(), k);
        const unsigned counts = first_bits(order_ - k * side) & ~first_bits(first - k * side);
#pragma unroll
        for (int i = 0; i < side; ++i, place += bytes)
          visit(entries(lane, i), from_global_address<T>(place), (counts >> i & 1) != 0);
      }
      return;
    }
#pragma unroll 1
    for (int vector = lane_id() / side; vector < warp_size; vector += 2) {
      std::uint64_t place = warp::permute(address, vector) + lane * bytes;
      const int begin = warp::permute(first, vector);
      Real* entry = &(*this)(thread_id() / warp_size * warp_size + vector, lane);
#pragma unroll 2
      for (int i = lane; i < tiles_ * side; i += side, entry += 2 * side * side, place += side * bytes) {
        visit(*entry, from_global_address<T>(place), begin <= i && i < order_);
      }
    }
  }

  /// For each row of tiles of L or L^T, calls finish(k, the products of those off the diagonal with the strip, whether
  /// there were any, the diagonal one). The next row is loaded meanwhile. It ends with a barrier.
  template <bool IsUpper, bool Descends, class Finish>
  HEDDLE_DEVICE void walk(const matrix<const Real>& l, int skipped, const Finish& finish) const {
    const warp::tiled_view<const Real> triangle(IsUpper ? l.transposed() : l);
    const int own_warp = warp::permute(thread_id() / warp_size, 0);  // so that the compiler sees no divergence
    const int first = larger(skipped, 0) / side;
    const int own_first = skipped < 0 ? 0 : first + 2 * own_warp;
    // The panel holds those off the diagonal, and then two diagonal tiles that take turns.
    const auto off_diagonal = [&](int j) -> tile& { return panel_[j - int{IsUpper}]; };
    const auto diagonal = [&](int k) -> tile& { return panel_[tiles_ - 1 + k % 2]; };
    const auto row_at = [&](int step) { return Descends ? tiles_ - 1 - step : first + step; };
#pragma unroll 1
    for (int step = -1; step < tiles_ - first; ++step) {
      const int k = row_at(step);
      const int begin = IsUpper ? k + 1 : own_first;
      const int end = IsUpper ? tiles_ : k;
      const bool takes_part = step >= 0 && k >= own_first && used_ > 0;
      sums known;
      if (step >= 0) {
        thread::wait_for_copies();
        __syncthreads();
#pragma unroll 1
        for (int j = begin; takes_part && j < end; ++j) {
          known.add_product(strip_of(thread_id()) + 2 * j, off_diagonal(j), used_);
        }
        __syncthreads();
      }
      if (step + 1 < tiles_ - first) {
        const int next = row_at(step + 1);
        constexpr auto part = IsUpper ? warp::triangle::upper : warp::triangle::lower;
#pragma unroll 1
        for (int j = (IsUpper ? next : first) + own_warp; j < (IsUpper ? tiles_ : next + 1);
             j += static_cast<int>(blockDim.x) / warp_size) {
          triangle.load(j == next ? diagonal(j) : off_diagonal(j), next * side, j * side,
                        j == next ? part : warp::triangle::both);
        }
      }
      if (takes_part) finish(k, known, begin < end, diagonal(k));
    }
    __syncthreads();
  }

  /// Entries from `count` on become 0.
  template <bool IsUpper>
  static HEDDLE_DEVICE void substitute(const tile& diagonal, int count, Real (&x)[side]) {
    constexpr int run = 4;
    const Real inverse = 1 / diagonal(lane_id() % side, lane_id() % side);
#pragma unroll
    for (int done = 0; done < side; done += run) {
      const int first = IsUpper ? side - run - done : done;
      if (first < count) {
#pragma unroll
        for (int step = done; step < done + run; ++step) {
          const int i = IsUpper ? side - 1 - step : step;
          Real row[side];
          diagonal.load_row(i, row);
#pragma unroll
          for (int earlier = 0; earlier < step; ++earlier) {
            const int j = IsUpper ? side - 1 - earlier : earlier;
            x[i] -= row[j] * x[j];
          }
          const Real solved = x[i] * warp::permute(inverse, i);
          x[i] = i < count ? solved : Real{0};
        }
      } else {
#pragma unroll
        for (int i = first; i < first + run; ++i) x[i] = 0;
      }
    }
  }

  int order_, tiles_;
  int used_;  ///< of the warp's two tiles of vectors
  tile* panel_;
};

}  // namespace heddle::detail
