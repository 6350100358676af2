#pragma once

#include <cuda/std/type_traits>

#include <heddle/arch/mbarrier.cuh>
#include <heddle/block/shared_tile.cuh>
#include <heddle/block/tile_source.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/permute.cuh>

namespace heddle::block {

/// A ring of shared tiles that a producer fills from a tile_source while consumers read those filled before.
///
/// The producer is a warpgroup: 128 threads of a one-dimensional block, from a multiple of 128. It copies by TMA if the
/// source allows that, else by `cp.async` if the source is aligned to 4 bytes, else through registers. It also splits
/// floats into a Tile's 16-bit parts. The consumers are any other warps. All the lanes of a warp call each member
/// together. Each thread has its own pipeline object, and its own position in the ring.
///
///     pipeline<tile> ring(shared.barriers, shared.tiles, stages, source);
///     if (threadIdx.x == 0) ring.initialize(consumer_warps);
///     __syncthreads();
///     for (pipeline<tile>::position at; step < steps; ++step, at = ring.next(at)) {
///       if (is_producer) {
///         ring.fill(at, source, {row_tile, step});
///       } else {
///         use(ring.wait(at));
///         ring.release(at);
///       }
///     }
template <class Tile>
class pipeline {
 public:
  static constexpr int max_stages = 16;

  /// The barriers. Like the tiles, they are in use until the last tile has been released.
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

  /// `tiles` are `stages` tiles in shared memory. With `is_shared`, the two blocks of a cluster fill their rings with
  /// the same tiles, and where they can, each copies half for both.
  template <class T>
  HEDDLE_DEVICE pipeline(storage& barriers, Tile* tiles, int stages, const tile_source<T>& source,
                         bool is_shared = false)
      : barriers_(barriers),
        tiles_(tiles),
        stages_(stages),
        uses_tma_(detail::has_tma && (is_copy_of<T> || source.is_packed()) && source.has_tma()),
        multicasts_(detail::has_multicast && uses_tma_ && is_shared),
        released_block_(multicasts_ ? detail::lane_id() : detail::cluster_rank()) {
    if (detail::lane_id() > int{multicasts_}) released_block_ = -1;
  }

  /// One thread calls, with the number of consumer warps, a power of two. A barrier of the block must follow, or of the
  /// cluster if multicasts().
  HEDDLE_DEVICE void initialize(int consumer_warps) const {
#pragma unroll 1
    for (int stage = 0; stage < stages_; ++stage) {
      barriers_.full_[stage].initialize(uses_tma_ ? 1 : detail::warpgroup_size);
      barriers_.empty_[stage].initialize(multicasts_ ? 2 * consumer_warps : consumer_warps);
    }
    detail::fence_async_proxy();
  }

  /// If so, one thread can do the producer's work, with fill_by_tma.
  [[nodiscard]] HEDDLE_DEVICE bool uses_tma() const { return uses_tma_; }
  [[nodiscard]] HEDDLE_DEVICE bool multicasts() const { return multicasts_; }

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
    static_assert(Tile::depth * sizeof(T) == 128 && (is_copy_of<T> || std::is_same_v<T, float>),
                  "heddle::block::pipeline: the tile must hold 128 bytes of the source's rows, or the parts of floats");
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
    const bool has_columns_of_packets =
        source.copy_bytes_ > 0 && source.is_evenly_spaced() && (sizeof(element) == 2 || !source.is_transposed());
    if (source.is_packed()) {
      const auto* from = reinterpret_cast<const uint4*>(packed_tile(source, which));
#pragma unroll 1
      for (int i = detail::thread_id() % threads; i < int{sizeof(Tile) / sizeof *from}; i += threads) {
        thread::copy_async<1>(reinterpret_cast<uint4*>(&tile) + i, from + i);
      }
    } else if (has_columns_of_packets && copies_async(source)) {
#pragma unroll 1
      for (int panel = 0; panel < live_panels(source, which.row_tile); ++panel)
        copy_panel_async(tile, panel, source, which);
    } else if (has_columns_of_packets && sizeof(element) == 2) {
#pragma unroll 1
      for (int panel = 0; panel < live_panels(source, which.row_tile); panel += batch)
        copy_batch(tile, panel, source, which);
    } else {
      copy_packets(tile, source, which, copies_async(source), detail::thread_id() % threads, threads);
    }
    detail::mbarrier& full = barriers_.full_[at.stage_];
    copies_async(source) ? full.arrive_after_copies() : full.arrive();
  }

  /// The same by one thread, if uses_tma().
  template <class T>
  HEDDLE_DEVICE void fill_by_tma(position at, const tile_source<T>& source, const tile_index& which) const {
    barriers_.empty_[at.stage_].wait(at.parity_ ^ 1);
    start_tma(at, source, which);
  }

  /// A whole block writes a tile as fill() would, anywhere: to global memory for tile_source::of_tiles, say. It also
  /// rounds floats to a tile of 16-bit elements that has twice their depth.
  template <class T>
  static HEDDLE_DEVICE void pack(Tile& to, const tile_source<T>& source, const tile_index& which) {
    copy_packets(to, source, which, false, detail::thread_id(), static_cast<int>(blockDim.x));
  }

  /// The producer says which tile it will fill a few calls from now; it may lie past the source's end. Copies through
  /// registers wait for each load, so this asks L2 for their data.
  template <class T>
  HEDDLE_DEVICE void prefetch(const tile_source<T>& source, const tile_index& which) const {
    if (uses_tma_ || copies_async(source) || source.is_packed()) return;
#pragma unroll 1
    for (unsigned row = detail::thread_id() % threads; row < Tile::rows; row += threads) {
      source.prefetch_panel(which.entry, index_t{which.row_tile} * Tile::panels + row / 64, which.step,
                            static_cast<int>(row % 64));
    }
  }

  /// If multicasts(), a thread of the producer calls this last, with the position after its last tile. A block must
  /// outlive the other's use of its barriers.
  HEDDLE_DEVICE void drain(position at) const {
#pragma unroll 1
    for (int i = 0; i < stages_ && multicasts_; ++i, at = next(at)) barriers_.empty_[at.stage_].wait(at.parity_ ^ 1);
  }

  /// A consumer waits until the tile is full. It may do so again, until it releases the tile.
  /// A consumer that will not hand it to a tile_product, or will publish() first, may say so and spare a fence.
  [[nodiscard]] HEDDLE_DEVICE Tile& wait(position at, bool is_for_product = true) const {
    barriers_.full_[at.stage_].wait(at.parity_);
    if (HEDDLE_HAS_WGMMA && is_for_product && !uses_tma_) detail::fence_async_proxy();
    __syncwarp();
    return tiles_[at.stage_];
  }

  /// A consumer warp is done with a tile that it has waited for, and its products on it have finished.
  HEDDLE_DEVICE void release(position at) const {
    __syncwarp();
    if (released_block_ < 0) return;
    detail::mbarrier& empty = barriers_.empty_[at.stage_];
    detail::has_multicast ? empty.arrive_in_block(released_block_) : empty.arrive();
  }

 private:
  using element = typename Tile::element;
  static constexpr int wide = packet_size<element>;
  static constexpr int panel_bytes = Tile::panel_rows * Tile::depth * sizeof(element);
  static constexpr unsigned panel_packets = panel_bytes / packet_bytes;
  static constexpr int threads = detail::warpgroup_size;
  static constexpr int batch = Tile::panels % 2 == 0 ? 2 : 1;  ///< panels whose loads are in flight together

  template <class T>
  static constexpr bool is_copy_of = std::is_same_v<T, element> && Tile::parts == 1;

  static HEDDLE_DEVICE bool is_first_warp() { return warp::permute(detail::thread_id() % 128 / 32, 0) == 0; }

  template <class T>
  static HEDDLE_DEVICE bool copies_async(const tile_source<T>& source) {
    return detail::has_async_copies && (source.is_packed() || (is_copy_of<T> && source.copy_bytes_ >= 4));
  }

  template <class T>
  static HEDDLE_DEVICE int live_panels(const tile_source<T>& source, int row_tile) {
    return detail::larger(detail::smaller(source.panels_ - row_tile * Tile::panels, Tile::panels), 0);
  }

  template <class T>
  static HEDDLE_DEVICE const char* packed_tile(const tile_source<T>& source, const tile_index& which) {
    return reinterpret_cast<const char*>(static_cast<const Tile*>(source.tiles_) +
                                         (index_t{which.row_tile} * source.tile_steps_ + which.step));
  }

  template <class T>
  HEDDLE_DEVICE void start_tma(position at, const tile_source<T>& source, const tile_index& which) const {
    const int panels = live_panels(source, which.row_tile);
    const int half = multicasts_ ? static_cast<int>(blockIdx.x % 2) : 0;
    Tile& tile = tiles_[at.stage_];
    detail::mbarrier& full = barriers_.full_[at.stage_];
    full.arrive_and_expect(panels * panel_bytes * Tile::parts);
    if (!is_copy_of<T> || source.is_packed()) {
      const int bytes = panels * panel_bytes >> int{multicasts_};
#pragma unroll
      for (int part = 0; part < Tile::parts; ++part) {
        const int offset = part * Tile::panels * panel_bytes + half * bytes;
        detail::load_bytes(reinterpret_cast<char*>(&tile) + offset, packed_tile(source, which) + offset, bytes, full,
                           multicasts_);
      }
    } else if constexpr (is_copy_of<T>) {
#pragma unroll 1
      for (int panel = half; panel < panels; panel += 1 + int{multicasts_}) {
        source.load_panel(tile.panel(panel), which.entry, which.row_tile * Tile::panels + panel, which.step, full,
                          multicasts_);
      }
    }
  }

  /// Where packet `index` of a tile lies.
  static HEDDLE_DEVICE char* address_of(Tile& tile, unsigned index, bool is_transposed) {
    constexpr unsigned per_row = Tile::depth / wide;
    return reinterpret_cast<char*>(&tile) +
           (is_transposed ? detail::swizzled<128>(index / 8, index % 8 * packet_bytes)
                          : detail::swizzled<per_row * packet_bytes>(index / per_row, index % per_row * packet_bytes));
  }

  /// The way for any layout: one packet after another.
  template <class T>
  static HEDDLE_DEVICE void copy_packets(Tile& tile, const tile_source<T>& source, const tile_index& which,
                                         bool is_async, int rank, int ranks) {
#pragma unroll 1
    for (unsigned i = rank; i < live_panels(source, which.row_tile) * panel_packets; i += ranks) {
      const auto at = source.template locate_packet<Tile>(index_t{which.row_tile} * Tile::panels + i / panel_packets,
                                                          which.step, i % panel_packets);
      const auto& lines = source.lines_[at.matrix];
      const int used = at.line < lines.rows.size ? detail::count_before(lines.columns, at.position, wide) : 0;
      const T* from = used > 0 ? &lines[at.line][at.position] + which.entry * source.batch_stride_ : lines.data;
      char* to = address_of(tile, i, source.is_transposed());
      if (!is_copy_of<T> || !is_async) {
        put(to, thread::packet<T, wide>::load_some(from, lines.stride, used, !is_copy_of<T> && source.is_aligned()));
      } else {
        with_copy_size(source, [&](auto bytes) { copy_async<bytes()>(to, from, used); });
      }
    }
  }

  template <class T, class Run>
  static HEDDLE_DEVICE void with_copy_size(const tile_source<T>& source, const Run& run) {
    if (source.copy_bytes_ == 16) {
      run(cuda::std::integral_constant<int, 16>{});
    } else if (source.copy_bytes_ == 8) {
      run(cuda::std::integral_constant<int, 8>{});
    } else {
      run(cuda::std::integral_constant<int, 4>{});
    }
  }

  template <int Bytes, class T>
  static HEDDLE_DEVICE void copy_async(char* to, const T* from, int used) {
#pragma unroll
    for (int at = 0; at < packet_bytes; at += Bytes) {
      const int bytes = at < used * int{sizeof(T)} ? Bytes : 0;
      detail::copy_or_zero<Bytes>(to + at, reinterpret_cast<const char*>(from) + at, bytes);
    }
  }

  /// A thread's packets of a panel, where they differ only in their line, and the lines are evenly spaced.
  template <class T>
  struct packet_column {
    static constexpr int count = panel_packets / threads;

    const T* first = nullptr;
    index_t gap = 0;
    int used = 0;   ///< elements of each
    int lines = 0;  ///< that exist

    HEDDLE_DEVICE packet_column(const tile_source<T>& source, const tile_index& which, int panel) {
      const auto at = source.template locate_packet<Tile>(index_t{which.row_tile} * Tile::panels + panel, which.step,
                                                          detail::thread_id() % threads);
      const auto& all = source.lines_[at.matrix];
      constexpr int straight_spacing = threads * wide / Tile::depth;
      const int left = detail::count_before(all.rows.size, at.line, 64);
      first = all.data + which.entry * source.batch_stride_ + at.line * all.rows.stride[0] + at.position;
      gap = (source.is_transposed() ? threads / 8 : straight_spacing) * all.rows.stride[0];
      used = detail::count_before(all.columns, at.position, wide);
      lines = source.is_transposed() ? (left + threads / 8 - 1) / (threads / 8)
                                     : (left + straight_spacing - 1) / straight_spacing;
    }

    [[nodiscard]] HEDDLE_DEVICE bool is_whole() const { return used == wide && lines >= count; }
  };

  template <class T>
  static HEDDLE_DEVICE void copy_panel_async(Tile& tile, int panel, const tile_source<T>& source,
                                             const tile_index& which) {
    const packet_column<T> own(source, which, panel);
    char* const to = address_of(tile, panel * panel_packets + detail::thread_id() % threads, source.is_transposed());
    with_copy_size(source, [&](auto bytes) {
#pragma unroll
      for (int i = 0; i < own.count; ++i)
        copy_async<bytes()>(to + i * threads * packet_bytes, own.first + i * own.gap, i < own.lines ? own.used : 0);
    });
  }

  /// The way through registers for 16-bit tiles, with many loads in flight.
  template <class T>
  static HEDDLE_DEVICE void copy_batch(Tile& tile, int first_panel, const tile_source<T>& source,
                                       const tile_index& which) {
    constexpr int count = packet_column<T>::count;
    const packet_column<T> own[] = {{source, which, first_panel}, {source, which, first_panel + batch - 1}};
    char* const to =
        address_of(tile, first_panel * panel_packets + detail::thread_id() % threads, source.is_transposed());
    // Inside the matrix, no load needs a test of its own, which leaves registers for more of them.
    const bool is_inside = detail::every_lane(own[0].is_whole() && own[1].is_whole());
    if (is_inside && (is_copy_of<T> || source.is_aligned())) {
      thread::pending_packet<T, wide> pending[batch * count];
#pragma unroll
      for (int i = 0; i < batch * count; ++i)
        pending[i] = {own[i / count].first + i % count * own[i / count].gap, 1, wide, !is_copy_of<T>};
#pragma unroll
      for (int i = 0; i < batch * count; ++i) put(to + i * threads * packet_bytes, pending[i].get());
      return;
    }
#pragma unroll 1
    for (int panel = 0; panel < batch; ++panel) {
      const packet_column<T> edge(source, which, first_panel + panel);
      thread::pending_packet<T, wide> pending[count];
#pragma unroll
      for (int i = 0; i < count; ++i)
        pending[i] = {edge.first + i * edge.gap, 1, i < edge.lines ? edge.used : 0, false};
#pragma unroll
      for (int i = 0; i < count; ++i) put(to + panel * panel_bytes + i * threads * packet_bytes, pending[i].get());
    }
  }

  /// Stores a packet of the source, or its parts.
  template <class T>
  static HEDDLE_DEVICE void put(char* to, const thread::packet<T, wide>& values) {
    if constexpr (is_copy_of<T>) {
      values.store(reinterpret_cast<T*>(to));
    } else {
      thread::packet<unsigned> parts[Tile::parts];
#pragma unroll
      for (int pair = 0; pair < wide / 2; ++pair) {
        unsigned words[Tile::parts];
        detail::split_pair<element>(values[2 * pair], values[2 * pair + 1], words);
#pragma unroll
        for (int part = 0; part < Tile::parts; ++part) parts[part].set(pair, words[part]);
      }
#pragma unroll
      for (int part = 0; part < Tile::parts; ++part) {
        parts[part].store(reinterpret_cast<unsigned*>(to + part * (sizeof(Tile) / Tile::parts)));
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
