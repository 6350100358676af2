#pragma once

#include <cuda/std/type_traits>

#include <heddle/block/shared_tile.cuh>
#include <heddle/block/tile_source.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::block {

template <class Tile>
class pipeline;

/// Copies one tile of a tile_source with ordinary threads, without TMA. If the source holds floats and the Tile 16-bit
/// elements, it rounds them or splits them into the Tile's parts.
///
/// What lies beyond the source's edges becomes zeros, except that panels wholly past the last row are not written. It
/// has no storage and no barrier: the caller puts one between the copy and the tile's use.
///
/// ```cpp
/// #include <heddle/block/tile_copy.cuh>
///
/// using tile = heddle::block::shared_tile<__half, 64>;
///
/// // Block (x, y) writes step x of row tile y to global memory, in the order that tile_source::of_tiles expects.
/// __global__ void pack(const __grid_constant__ heddle::block::tile_source<__half> source, tile* tiles) {
///   const heddle::block::tile_index which{static_cast<int>(blockIdx.y), static_cast<int>(blockIdx.x)};
///   heddle::block::tile_copy<tile>::by_block(tiles[blockIdx.y * gridDim.x + blockIdx.x], source, which);
/// }
/// ```
///
/// @tparam Tile A shared_tile, such as the `a_tile` or `b_tile` of a tile_product.
template <class Tile>
class tile_copy {
 public:
  /// All threads of a one-dimensional block copy a tile, to shared or to global memory. A thread's part is written when
  /// this returns. It also rounds floats to a tile that is 64 elements of 16 bits deep. The source must not come from
  /// tile_source::of_tiles().
  template <class T>
  static HEDDLE_DEVICE void by_block(Tile& to, const tile_source<T>& source, const tile_index& which) {
    copy_packets(to, source, which, false, detail::thread_id(), static_cast<int>(blockDim.x));
  }

  /// A warpgroup starts to copy a tile to shared memory. If is_async() holds, a thread's part has landed after its
  /// `thread::wait_for_copies()`, and otherwise when this returns.
  template <class T>
  static HEDDLE_DEVICE void start(Tile& tile, const tile_source<T>& source, const tile_index& which) {
    static_assert(
        Tile::depth * sizeof(T) == 128 && (is_copy_of<T> || std::is_same_v<T, float>),
        "heddle::block::tile_copy: the tile must hold 128 bytes of the source's rows, or the parts of floats");
    const bool has_columns_of_packets =
        source.copy_bytes_ > 0 && source.is_evenly_spaced() && (sizeof(element) == 2 || !source.is_transposed());
    if (source.is_packed()) {
      const auto* from = reinterpret_cast<const uint4*>(packed_tile(source, which));
#pragma unroll 1
      for (int i = detail::thread_id() % threads; i < int{sizeof(Tile) / sizeof *from}; i += threads) {
        thread::copy_async<1>(reinterpret_cast<uint4*>(&tile) + i, from + i);
      }
    } else if (has_columns_of_packets && is_async(source)) {
#pragma unroll 1
      for (int panel = 0; panel < live_panels(source, which.row_tile); ++panel)
        copy_panel_async(tile, panel, source, which);
    } else if (has_columns_of_packets && sizeof(element) == 2) {
#pragma unroll 1
      for (int panel = 0; panel < live_panels(source, which.row_tile); panel += batch)
        copy_batch(tile, panel, source, which);
    } else {
      copy_packets(tile, source, which, is_async(source), detail::thread_id() % threads, threads);
    }
  }

  /// Whether start() copies by `cp.async`, and not through registers. That needs sm_80, and a source that comes from
  /// tile_source::of_tiles(), or needs no conversion and is aligned to 4 bytes.
  template <class T>
  static HEDDLE_DEVICE bool is_async(const tile_source<T>& source) {
    return detail::has_async_copies && (source.is_packed() || (is_copy_of<T> && source.copy_bytes_ >= 4));
  }

 private:
  friend pipeline<Tile>;

  using element = typename Tile::element;
  static constexpr int wide = packet_size<element>;
  static constexpr int panel_bytes = Tile::panel_rows * Tile::depth * sizeof(element);
  static constexpr unsigned panel_packets = panel_bytes / packet_bytes;
  static constexpr int threads = detail::warpgroup_size;
  static constexpr int batch = Tile::panels % 2 == 0 ? 2 : 1;  ///< panels whose loads are in flight together

  template <class T>
  static constexpr bool is_copy_of = std::is_same_v<T, element> && Tile::parts == 1;

  template <class T>
  static HEDDLE_DEVICE int live_panels(const tile_source<T>& source, int row_tile) {
    return detail::larger(detail::smaller(source.panels_ - row_tile * Tile::panels, Tile::panels), 0);
  }

  template <class T>
  static HEDDLE_DEVICE const char* packed_tile(const tile_source<T>& source, const tile_index& which) {
    return reinterpret_cast<const char*>(static_cast<const Tile*>(source.tiles_) +
                                         (index_t{which.row_tile} * source.tile_steps_ + which.step));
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
                                         bool may_be_async, int rank, int ranks) {
#pragma unroll 1
    for (unsigned i = rank; i < live_panels(source, which.row_tile) * panel_packets; i += ranks) {
      const auto at = source.template locate_packet<Tile>(index_t{which.row_tile} * Tile::panels + i / panel_packets,
                                                          which.step, i % panel_packets);
      const auto& lines = source.lines_[at.matrix];
      const int used = at.line < lines.rows.size ? detail::count_before(lines.columns, at.position, wide) : 0;
      const T* from = used > 0 ? &lines[at.line][at.position] + which.entry * source.batch_stride_ : lines.data;
      char* to = address_of(tile, i, source.is_transposed());
      if (!is_copy_of<T> || !may_be_async) {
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
};

}  // namespace heddle::block
