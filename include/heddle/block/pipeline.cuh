#pragma once

#include <heddle/arch/mbarrier.cuh>
#include <heddle/block/cluster.cuh>
#include <heddle/block/tile_copy.cuh>
#include <heddle/warp/permute.cuh>

namespace heddle::block {

/// A ring of shared tiles that a producer fills from a tile_source, while consumers read those filled before.
///
/// The producer is a warpgroup: 128 threads of a one-dimensional block, from a multiple of 128. It copies by TMA if the
/// source allows that, and else by a tile_copy. The consumers are any other warps, and each of them waits for and
/// releases every tile. All the lanes of a warp call each member together, unless it says otherwise.
///
/// Each thread has its own pipeline object, and its own position in the ring. The caller provides the shared memory:
/// the tiles, and a `storage` for their mbarriers. The only barrier of the block is the caller's, after initialize().
///
/// One lane releases a tile for its warp, after a `__syncwarp()`. compute-sanitizer's racecheck does not follow that,
/// and reports the other lanes' reads. Compile with `-DHEDDLE_RACECHECK` for it, and every lane releases for itself.
///
/// ```cpp
/// #include <heddle/block/pipeline.cuh>
///
/// using tile = heddle::block::shared_tile<float, 64>;
/// using ring = heddle::block::pipeline<tile>;
///
/// // Of 256 threads, the last 128 load the source's first 64 rows, and the first 64 add up one row each.
/// __global__ void sum_rows(const __grid_constant__ heddle::block::tile_source<float> source, int steps, float* sums) {
///   __shared__ tile tiles[3];
///   __shared__ ring::storage barriers;
///   const ring pipe(barriers, tiles, 3, source);
///   if (threadIdx.x == 0) pipe.initialize(2);
///   __syncthreads();
///   ring::position at;
///   if (threadIdx.x >= 128) {
///     for (int step = 0; step < steps; ++step, at = pipe.next(at)) pipe.fill(at, source, {0, step});
///     heddle::thread::wait_for_copies();
///   } else if (threadIdx.x < 64) {
///     float sum = 0;
///     for (int step = 0; step < steps; ++step, at = pipe.next(at)) {
///       const tile& full = pipe.wait(at);
///       for (int k = 0; k < tile::depth; ++k) sum += full(threadIdx.x, k, source.is_transposed());
///       pipe.release(at);
///     }
///     sums[threadIdx.x] = sum;
///   }
/// }
/// ```
///
/// @tparam Tile A shared_tile whose depth is 128 bytes of the source's elements, such as the `a_tile` or `b_tile` of a
///   tile_product.
template <class Tile>
class pipeline {
 public:
  static constexpr int max_stages = 16;  ///< The most tiles that a ring can have.

  /// The mbarriers, in shared memory. Like the tiles, they are in use until the last tile has been released.
  class storage {
    friend pipeline;
    detail::mbarrier full_[max_stages], empty_[max_stages];
  };

  /// A place in the sequence of tiles; a new one is the first.
  class position {
    friend pipeline;
    int stage_ = 0;
    int parity_ = 0;
  };

  /// Makes this thread's handle on a ring of `stages` tiles in shared memory. `is_shared` says that the two blocks of a
  /// cluster fill their rings with the same tiles. Where they can, each then copies half of a tile and multicasts it to
  /// both.
  template <class T>
  HEDDLE_DEVICE pipeline(storage& barriers, Tile* tiles, int stages, const tile_source<T>& source,
                         bool is_shared = false)
      : barriers_(barriers),
        tiles_(tiles),
        stages_(stages),
        uses_tma_(detail::has_tma && (is_copy_of<T> || source.is_packed()) && source.has_tma()),
        multicasts_(detail::has_multicast && uses_tma_ && is_shared),
        released_block_(multicasts_ ? detail::lane_id() : cluster::rank()) {
    if (detail::lane_id() > int{multicasts_}) released_block_ = -1;
  }

  /// Sets up the mbarriers. One thread calls, with the number of consumer warps, a power of two. A barrier of the block
  /// must follow, or of the cluster if multicasts() holds.
  HEDDLE_DEVICE void initialize(int consumer_warps) const {
    const int releases = every_lane_releases ? consumer_warps * detail::warp_size : consumer_warps;
#pragma unroll 1
    for (int stage = 0; stage < stages_; ++stage) {
      barriers_.full_[stage].initialize(uses_tma_ ? 1 : detail::warpgroup_size);
      barriers_.empty_[stage].initialize(multicasts_ ? 2 * releases : releases);
    }
    detail::fence_async_proxy();
  }

  /// Whether tiles come by TMA. If so, one thread can do all of the producer's work, with fill_by_tma().
  [[nodiscard]] HEDDLE_DEVICE bool uses_tma() const { return uses_tma_; }
  /// Whether the two blocks of a cluster share their copies.
  [[nodiscard]] HEDDLE_DEVICE bool multicasts() const { return multicasts_; }

  /// The position of the tile after the one at `at`.
  [[nodiscard]] HEDDLE_DEVICE position next(position at) const {
    if (++at.stage_ == stages_) {
      at.stage_ = 0;
      at.parity_ ^= 1;
    }
    return at;
  }

  /// The producer waits until the tile is free, and starts to fill it with one of the source's. Panels that lie wholly
  /// past the last row may hold anything.
  template <class T>
  HEDDLE_DEVICE void fill(position at, const tile_source<T>& source, const tile_index& which) const {
    if (uses_tma_ && !is_first_warp()) return;
    Tile& tile = tiles_[at.stage_];
    // If one lane waited alone, the compiler would take the caller's loop as divergent, which costs registers.
    barriers_.empty_[at.stage_].wait(at.parity_ ^ 1);
    __syncwarp();
    if (uses_tma_) {
      if (detail::elect_one()) start_tma(at, source, which);
      __syncwarp();
      return;
    }
    copy::start(tile, source, which);
    detail::mbarrier& full = barriers_.full_[at.stage_];
    copy::is_async(source) ? full.arrive_after_copies() : full.arrive();
  }

  /// Does what fill() does, from a single thread. uses_tma() must hold.
  template <class T>
  HEDDLE_DEVICE void fill_by_tma(position at, const tile_source<T>& source, const tile_index& which) const {
    barriers_.empty_[at.stage_].wait(at.parity_ ^ 1);
    start_tma(at, source, which);
  }

  /// The producer names a tile that it will fill a few calls from now, which may lie past the source's end. If copies
  /// go through registers, and so wait for each load, this asks L2 for the data. Otherwise it does nothing.
  template <class T>
  HEDDLE_DEVICE void prefetch(const tile_source<T>& source, const tile_index& which) const {
    if (uses_tma_ || copy::is_async(source) || source.is_packed()) return;
#pragma unroll 1
    for (unsigned row = detail::thread_id() % copy::threads; row < Tile::rows; row += copy::threads) {
      source.prefetch_panel(which.entry, index_t{which.row_tile} * Tile::panels + row / 64, which.step,
                            static_cast<int>(row % 64));
    }
  }

  /// Waits until the consumers of both blocks have released every tile. If multicasts() holds, a thread of the producer
  /// must call this last, with the position after its last tile, since a block must outlive the other's use of its
  /// mbarriers.
  HEDDLE_DEVICE void drain(position at) const {
#pragma unroll 1
    for (int i = 0; i < stages_ && multicasts_; ++i, at = next(at)) barriers_.empty_[at.stage_].wait(at.parity_ ^ 1);
  }

  /// A consumer waits until the tile is full, and gets it. It may do so again, until it releases the tile.
  ///
  /// Passing false for `is_for_product` spares a fence. That is right if the tile does not go to a tile_product, or if
  /// tile_product::publish() comes first.
  [[nodiscard]] HEDDLE_DEVICE Tile& wait(position at, bool is_for_product = true) const {
    barriers_.full_[at.stage_].wait(at.parity_);
    if (HEDDLE_HAS_WGMMA && is_for_product && !uses_tma_) detail::fence_async_proxy();
    __syncwarp();
    return tiles_[at.stage_];
  }

  /// A consumer warp hands back a tile that it has waited for. Its products on that tile must have finished.
  HEDDLE_DEVICE void release(position at) const {
    __syncwarp();
    if (every_lane_releases) {
      barriers_.empty_[at.stage_].arrive();
      if (multicasts_) barriers_.empty_[at.stage_].arrive_in_block(cluster::rank() ^ 1);
      return;
    }
    if (released_block_ < 0) return;
    detail::mbarrier& empty = barriers_.empty_[at.stage_];
    detail::has_multicast ? empty.arrive_in_block(released_block_) : empty.arrive();
  }

 private:
  using copy = tile_copy<Tile>;
  static constexpr int panel_bytes = copy::panel_bytes;
#ifdef HEDDLE_RACECHECK
  static constexpr bool every_lane_releases = true;
#else
  static constexpr bool every_lane_releases = false;
#endif

  template <class T>
  static constexpr bool is_copy_of = copy::template is_copy_of<T>;

  static HEDDLE_DEVICE bool is_first_warp() { return warp::permute(detail::thread_id() % 128 / 32, 0) == 0; }

  template <class T>
  HEDDLE_DEVICE void start_tma(position at, const tile_source<T>& source, const tile_index& which) const {
    const int panels = copy::live_panels(source, which.row_tile);
    const int half = multicasts_ ? static_cast<int>(blockIdx.x % 2) : 0;
    Tile& tile = tiles_[at.stage_];
    detail::mbarrier& full = barriers_.full_[at.stage_];
    full.arrive_and_expect(panels * panel_bytes * Tile::parts);
    if (!is_copy_of<T> || source.is_packed()) {
      const int bytes = panels * panel_bytes >> int{multicasts_};
#pragma unroll
      for (int part = 0; part < Tile::parts; ++part) {
        const int offset = part * Tile::panels * panel_bytes + half * bytes;
        detail::load_bytes(reinterpret_cast<char*>(&tile) + offset, copy::packed_tile(source, which) + offset, bytes,
                           full, multicasts_);
      }
    } else if constexpr (is_copy_of<T>) {
#pragma unroll 1
      for (int panel = half; panel < panels; panel += 1 + int{multicasts_}) {
        source.load_panel(tile.panel(panel), which.entry, which.row_tile * Tile::panels + panel, which.step, full,
                          multicasts_);
      }
    }
  }

  storage& barriers_;
  Tile* tiles_;
  int stages_;
  bool uses_tma_, multicasts_;
  int released_block_;  ///< of the cluster, at whose barriers this lane arrives; -1 for none
};

}  // namespace heddle::block
