#pragma once

#include <heddle/block/register_tile.cuh>

namespace heddle::block {

/// The counterpart of global_rows for a view whose columns are contiguous. A warpgroup reads 64 rows of it into
/// registers, or writes them, and transposes on the way. It takes any view of rank 2, and moves packets of 16 bytes if
/// the 64 rows come in whole, aligned packets. What lies outside the view reads as zeros, and is not written.
///
/// A warpgroup calls each member together. Each warp passes its own store_staging or large_staging, and the four must
/// follow each other in an array. `store` and `get` start and end with a barrier for the warpgroup, which is the named
/// barrier 3 plus the warpgroup's number in the block. The stagings are free again when they return.
///
/// ```cpp
/// #include <heddle/block/global_columns.cuh>
/// #include <heddle/block/global_rows.cuh>
///
/// // Each block of 128 threads copies 64 rows of x, which is [rows, 64], to columns of y, which is [64, rows].
/// __global__ void transpose(const __half* x, __half* y, int rows) {
///   __shared__ heddle::block::large_staging stagings[4];
///   auto& staging = stagings[threadIdx.x / 32];
///   const heddle::index_t first_row = heddle::index_t{blockIdx.x} * 64;
///   const heddle::block::global_rows from(heddle::view(x, rows, 64), first_row);
///   const heddle::block::global_columns to(heddle::strided_view(y, {rows, 64}, {1, rows}), first_row);
///   to.store(staging, from.fetch<64>(0).get(staging).part(), 0);
/// }
/// ```
///
/// @tparam T The type of the view's elements, which may be const if they are only read. It is deduced from the view.
/// @tparam IsAligned Promises that the 64 rows come in whole, aligned packets, and leaves out the code for other views.
template <class T, bool IsAligned = false>
class global_columns {
  using element = std::remove_const_t<T>;
  static constexpr int wide = packet_size<element>;
  static constexpr int packets = 64 / wide;                        ///< of a column
  static constexpr int across = detail::warpgroup_size / packets;  ///< columns that the warpgroup moves at once

  /// How many of those the stagings hold.
  template <class Staging>
  static constexpr int rounds_in = sizeof(Staging) / (detail::warp_size * packet_bytes);

 public:
  /// Takes the 64 rows from `first_row` on.
  template <class View>
  HEDDLE_DEVICE global_columns(const View& view, index_t first_row)
      : columns_(detail::evenly_spaced(view).columns), stride_(detail::evenly_spaced(view).column_stride) {
    const index_t first = first_row + rank() % packets * wide;
    std::uint64_t ends[2];
    detail::locate_rows(ends, view, {first, first + wide - 1});
    is_aligned_ = IsAligned || detail::every_lane(ends[1] - ends[0] == (ends[0] == 0 ? 0 : packet_bytes - sizeof(T)) &&
                                                  (ends[0] | stride_ * sizeof(T)) % packet_bytes == 0);
    if (!is_aligned_) detail::locate_rows(ends, view, {first_row + rank() % 64, 0});
    own_ = ends[0];
  }

  /// Columns whose loads have started.
  template <int Columns>
  class pending {
   public:
    /// Waits for the loads, and returns the columns.
    template <class Staging>
    [[nodiscard]] HEDDLE_DEVICE register_tile<element, Columns> get(Staging& staging) const {
      constexpr int rounds = rounds_in<Staging>;
      constexpr int piece = rounds * across;
      element* const lines = lines_of(staging);
      register_tile<element, Columns> result;
#pragma unroll
      for (int k = 0; k < Columns; k += piece) {
        const thread::packet<element>* const raw = raw_ + k / across;
        synchronize();
        if (IsAligned || is_aligned_) {
#pragma unroll
          for (int i = 0; i < rounds; ++i) raw[i].store(lines + packet_place(i));
        } else {
#pragma unroll
          for (int i = 0; i < rounds * wide; ++i) lines[element_place(i)] = raw[i / wide][i % wide];
        }
        synchronize();
        unstage<piece>(detail::fragments::own(result) + k / 4, lines);
      }
      synchronize();
      return result;
    }

   private:
    friend global_columns;
    thread::packet<element> raw_[Columns / across];
    bool is_aligned_ = false;
  };

  /// Starts to read Columns columns, a multiple of 64, from `first` on. Other work can go between this and the result's
  /// `get`.
  template <int Columns>
  [[nodiscard]] HEDDLE_DEVICE pending<Columns> fetch(index_t first) const {
    static_assert(Columns % 64 == 0, "heddle::block::global_columns: Columns must be a multiple of 64");
    pending<Columns> result;
    result.is_aligned_ = is_aligned_;
    const walk from = walk_from(first, Columns);
    if (is_aligned_) {
#pragma unroll
      for (int i = 0; i < Columns / across; ++i) {
        const uint4 words = detail::load_global(from.address + i * from.gap, i * across < from.left);
        memcpy(static_cast<void*>(&result.raw_[i]), &words, sizeof words);
      }
    } else {
#pragma unroll
      for (int i = 0; i < Columns / across; ++i) {
        result.raw_[i] =
            thread::packet<element>::load_some(detail::from_global_address<T>(from.address + i * wide * from.gap),
                                               2 * stride_, (from.left - i * across + 1) / 2, false);
      }
    }
    return result;
  }

  /// Asks L2 for `count` columns from `first` on, if they come in packets.
  HEDDLE_DEVICE void prefetch(index_t first, int count) const {
    const walk from = walk_from(first, count);
#pragma unroll 1
    for (int i = rank() % 8; i * across < from.left && is_aligned_; i += 8)
      detail::prefetch(detail::from_global_address<T>(from.address + i * from.gap));
  }

  /// Rounds an accumulator to T, and writes it to the columns from `first` on. Its width is a multiple of 64.
  template <class Staging, class Real, int Columns>
  HEDDLE_DEVICE void store(Staging& staging, const accumulator<Real, Columns>& values, index_t first) const {
    static_assert(Columns % 64 == 0, "heddle::block::global_columns: Columns must be a multiple of 64");
    constexpr int rounds = rounds_in<Staging>;
    constexpr int piece = rounds * across;
    element* const lines = lines_of(staging);
    walk to = walk_from(first, Columns);
#pragma unroll
    for (int k = 0; k < Columns; k += piece) {
      synchronize();
      stage<piece>(lines, detail::fragments::own(values) + k / 2);
      synchronize();
      if (is_aligned_) {
#pragma unroll
        for (int i = 0; i < rounds; ++i, to.address += to.gap) {
          const uint4 words = reinterpret_cast<const uint4&>(lines[packet_place(i)]);
          if (k + i * across < to.left) detail::store_global(to.address, words);
        }
      } else {
#pragma unroll 8
        for (int i = 0; i < rounds * wide; ++i, to.address += to.gap) {
          if (k + 2 * i < to.left) *detail::from_global_address<T>(to.address) = lines[element_place(i)];
        }
      }
    }
    synchronize();
  }

 private:
  /// A thread's first packet or element, the bytes to its next, and the columns from its own to the last.
  struct walk {
    std::uint64_t address, gap;
    int left;
  };

  [[nodiscard]] HEDDLE_DEVICE walk walk_from(index_t first, int count) const {
    const int own = is_aligned_ ? rank() / packets : rank() / 64;
    const std::uint64_t bytes = stride_ * sizeof(T);
    return {own_ + (first + own) * bytes, (is_aligned_ ? across : 2) * bytes,
            own_ != 0 ? detail::count_before(columns_, first, count) - own : 0};
  }

  static HEDDLE_DEVICE int rank() { return detail::thread_id() % detail::warpgroup_size; }
  static HEDDLE_DEVICE void synchronize() { detail::sync_warpgroup(detail::thread_id() / detail::warpgroup_size); }
  template <class Staging>
  static HEDDLE_DEVICE element* lines_of(Staging& own) {
    return reinterpret_cast<element*>(&own - rank() / detail::warp_size);
  }

  /// A column is a line of the stagings. Its packets are swizzled, so that adjacent lines use different banks.
  static HEDDLE_DEVICE int place(int row, int column) { return column * 64 + (row ^ column % 8 * wide); }
  static HEDDLE_DEVICE int packet_place(int i) {
    return across % 8 == 0 ? place(rank() % packets * wide, rank() / packets) + i * across * 64
                           : place(rank() % packets * wide, rank() / packets + i * across);
  }
  static HEDDLE_DEVICE int element_place(int i) { return place(rank() % 64, rank() / 64 + i % 4 * 2) + i / 4 * 8 * 64; }
  static HEDDLE_DEVICE int entry_place(int i) {
    return place(detail::fragments::row_of(i), detail::fragments::column_of(i % 4)) + i / 4 * 8 * 64;
  }
  /// The line that this lane names for four transposed matrices, which cover 16 columns.
  static HEDDLE_DEVICE int matrix_place(int k) {
    return place(rank() / 32 * 16 + rank() / 8 % 2 * 8, rank() % 32 / 16 * 8 + rank() % 8) + k * 64;
  }

  template <int Piece, class Real>
  static HEDDLE_DEVICE void stage(element* lines, const Real* values) {
    if constexpr (detail::has_store_matrices && sizeof(T) == 2) {
#pragma unroll
      for (int k = 0; k < Piece; k += 16) {
        const auto word = [&](int j) {
          return detail::pack_pair<T>(convert<float>(values[k / 2 + 2 * j]), convert<float>(values[k / 2 + 2 * j + 1]));
        };
        detail::store_matrices<true>(lines + matrix_place(k), {word(0), word(1), word(2), word(3)});
      }
    } else {
#pragma unroll
      for (int i = 0; i < Piece / 2; ++i) lines[entry_place(i)] = convert<T>(values[i]);
    }
  }

  template <int Piece>
  static HEDDLE_DEVICE void unstage(thread::packet<element, 2>* pairs, const element* lines) {
    if constexpr (sizeof(T) == 2) {
#pragma unroll
      for (int k = 0; k < Piece; k += 16) {
        unsigned m[4];
        detail::load_transposed_matrices(m[0], m[1], m[2], m[3], lines + matrix_place(k));
        detail::set_pairs(pairs + k / 4, 1, m);
      }
    } else {
#pragma unroll
      for (int i = 0; i < Piece / 2; ++i) pairs[i / 2].set(i % 2, lines[entry_place(i)]);
    }
  }

  std::uint64_t own_ = 0;  ///< the address of this thread's packet, or else of its row, in column 0; 0 if there is none
  index_t columns_, stride_;
  bool is_aligned_ = false;
};

template <class View>
global_columns(const View&, index_t) -> global_columns<detail::view_element_t<View>>;

}  // namespace heddle::block
