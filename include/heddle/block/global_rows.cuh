#pragma once

#include <heddle/block/register_tile.cuh>

namespace heddle::block {

/// 64 rows of a global view of rank 2, which a warpgroup reads into registers or writes from them. The view may have
/// any strides and alignment, and contiguous rows move in packets of 16 bytes. What lies outside the view reads as
/// zeros, and is not written.
///
/// Each warp moves its own 16 rows through its own store_staging, and its lanes call each member together. The staging
/// is free again when a member returns. No member has a barrier beyond the warp. A `first` column is a multiple of 8.
///
/// ```cpp
/// #include <heddle/block/global_rows.cuh>
///
/// // Each block of 128 threads applies a ReLU to 64 rows of x, in place.
/// __global__ void relu(__half* x, int rows, int columns) {
///   __shared__ heddle::block::store_staging stagings[4];
///   auto& staging = stagings[threadIdx.x / 32];
///   const heddle::block::global_rows own(heddle::view(x, rows, columns), heddle::index_t{blockIdx.x} * 64);
///   for (int first = 0; first < columns; first += 64) {
///     auto values = own.fetch<64>(first).get(staging).part();
///     values.for_each([](int row, int column, float& value) { value = fmaxf(value, 0); });
///     own.store(staging, values, first);
///   }
/// }
/// ```
///
/// @tparam T The type of the view's elements, which may be const if they are only read. It is deduced from the view.
/// @tparam IsAligned Promises that each row is contiguous and consists of whole, aligned packets. That leaves out the
///   code for other rows, which is so long that a loop misses the instruction cache each time it jumps over it.
template <class T, bool IsAligned = false>
class global_rows {
  using element = std::remove_const_t<T>;
  static constexpr int wide = packet_size<element>;

 public:
  /// Takes the 64 rows from `first_row` on.
  template <class View>
  HEDDLE_DEVICE global_rows(const View& view, index_t first_row)
      : global_rows(view, row_values<index_t>([&](int row) { return first_row + row; })) {}

  /// Takes any 64 rows by their numbers, to gather or scatter them. No number may be negative.
  template <class View>
  HEDDLE_DEVICE global_rows(const View& view, const row_values<index_t>& rows)
      : columns_(detail::evenly_spaced(view).columns),
        stride_(IsAligned ? 1 : detail::evenly_spaced(view).column_stride) {
    detail::locate_rows(own_, view, detail::fragments::own(rows));
    is_aligned_ =
        IsAligned || detail::every_lane(stride_ == 1 && (own_[0] | own_[1] | columns_ * sizeof(T)) % packet_bytes == 0);
  }

  /// Columns whose loads have started.
  template <int Columns>
  class pending {
   public:
    /// Waits for the loads, and returns the columns.
    [[nodiscard]] HEDDLE_DEVICE register_tile<element, Columns> get([[maybe_unused]] store_staging& staging) const {
      if constexpr (sizeof(T) > 2) {
        return raw_;
      } else {
        const int lane = detail::thread_id() % 32;
        register_tile<element, Columns> result;
#pragma unroll
        for (int i = 0; i < Columns / 32; ++i) {
          const int r = i % 2;
#pragma unroll
          for (int half = 0; half < 2; ++half)
            raw_[i / 2 * 2 + half][r].store(line_of(staging, lane / 4) + 32 * half + lane % 4 * wide);
          __syncwarp();
#pragma unroll
          for (int half = 0; half < 2; ++half) {
            unsigned m[4];
            detail::load_matrices(m[0], m[1], m[2], m[3], line_of(staging, lane % 8) + 32 * half + lane / 8 * wide);
            detail::set_pairs(detail::fragments::own(result) + i / 2 * 16 + 8 * half + r, 2, m);
          }
          __syncwarp();
        }
        return result;
      }
    }

   private:
    friend global_rows;
    std::conditional_t<sizeof(T) == 2, thread::packet<element>[Columns / 32][2], register_tile<element, Columns>> raw_;
  };

  /// Starts to read Columns columns, a multiple of 64, from `first` on. Other work can go between this and the result's
  /// `get`.
  template <int Columns>
  [[nodiscard]] HEDDLE_DEVICE pending<Columns> fetch(index_t first) const {
    static_assert(Columns % 64 == 0, "heddle::block::global_rows: Columns must be a multiple of 64");
    pending<Columns> result;
    if constexpr (sizeof(T) == 2) {
      fetch_packets(result.raw_, first);
    } else {
      fetch_pairs(detail::fragments::own(result.raw_), first);
    }
    return result;
  }

  /// Rounds an accumulator to T, and writes it to the columns from `first` on. Its width in T is a multiple of 128
  /// bytes.
  template <class Real, int Columns>
  HEDDLE_DEVICE void store(store_staging& staging, const accumulator<Real, Columns>& values, index_t first) const {
    constexpr int piece = 128 / sizeof(T);
    static_assert(Columns % piece == 0, "heddle::block::global_rows: a row to store must be whole pieces of 128 bytes");
    const int used = detail::count_before(columns_, first, Columns);
    const auto& own = detail::fragments::own(values);
    if (is_aligned_) {
#pragma unroll
      for (int k = 0; k < Columns; k += piece) {
        if (k > 0 && k >= used) break;
        store_packets(staging, own + k / 2, (first + k) * sizeof(T), used - k);
      }
      return;
    }
    T* const line = line_of(staging, detail::thread_id() % 32 / 4);
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const std::uint64_t to = address_of(r, first);
      // A row lies in the staging as it does in memory, so that its packets are aligned in both.
      const int shift = static_cast<int>(to % packet_bytes / sizeof(T));
#pragma unroll
      for (int k = 0; k < Columns; k += piece) {
        if (k >= used) break;
        stage(line + shift, own + k / 2 + 2 * r, shift % 2 == 0);
        __syncwarp();
        flush(line + shift, to + k * stride_ * sizeof(T), shift, own_[r] != 0 ? detail::smaller(used - k, piece) : 0);
        __syncwarp();
      }
    }
  }

 private:
  [[nodiscard]] HEDDLE_DEVICE std::uint64_t address_of(int r, index_t column) const {
    return own_[r] + column * stride_ * sizeof(T);
  }
  [[nodiscard]] HEDDLE_DEVICE T* start_of(int r, index_t column) const {
    return detail::from_global_address<T>(address_of(r, column));
  }

  [[nodiscard]] HEDDLE_DEVICE int used_of(int r, index_t first, int count) const {
    return own_[r] != 0 ? detail::count_before(columns_, first, count) : 0;
  }

  /// Adjacent rows lie half the banks apart.
  static HEDDLE_DEVICE element* line_of(store_staging& staging, int row) {
    return reinterpret_cast<element*>(staging.bytes[row / 2 + row % 2 * 4]);
  }

  /// A row's four lanes take turns.
  template <int Count>
  HEDDLE_DEVICE void fetch_packets(thread::packet<element> (&to)[Count][2], index_t first) const {
    const int own = detail::thread_id() % 4 * wide;
    const int left[] = {used_of(0, first, 32 * Count) - own, used_of(1, first, 32 * Count) - own};
    if (is_aligned_) {
#pragma unroll
      for (int i = 0; i < 2 * Count; ++i) {
        const int k = i / 2 * 32;
        const uint4 words =
            detail::load_global(own_[i % 2] + (first + own) * sizeof(T) + k * sizeof(T), k < left[i % 2]);
        memcpy(static_cast<void*>(&to[i / 2][i % 2]), &words, sizeof words);
      }
      return;
    }
    const T* const from[] = {start_of(0, first + own), start_of(1, first + own)};
#pragma unroll
    for (int pair = 0; pair < Count; pair += 2) {
      thread::pending_packet<element> loads[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int k = (pair + i / 2) * 32;
        loads[i] = {from[i % 2] + k * stride_, stride_, detail::larger(detail::smaller(left[i % 2] - k, wide), 0),
                    false};
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) to[pair + i / 2][i % 2] = loads[i].get();
    }
  }

  /// A row's four lanes read whole sectors of wider elements without the staging.
  template <int Count>
  HEDDLE_DEVICE void fetch_pairs(thread::packet<element, 2> (&to)[Count], index_t first) const {
    const int own = detail::fragments::column_of(0);
    const int left[] = {used_of(0, first, 4 * Count) - own, used_of(1, first, 4 * Count) - own};
    const T* from[] = {start_of(0, first + own), start_of(1, first + own)};
    if (is_aligned_) {
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        if (i / 2 * 8 < left[i % 2]) to[i] = thread::packet<element, 2>::load(from[i % 2] + i / 2 * 8);
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < Count; from[i++ % 2] += 8 * stride_)
      to[i] = thread::packet<element, 2>::load_some(from[i % 2], stride_, left[i % 2] - i / 2 * 8, false);
  }

  /// The common case, with the fewest instructions: two warps to a scheduler hide little of their latency.
  template <class Real>
  HEDDLE_DEVICE void store_packets(store_staging& staging, const Real* values, index_t offset, int used) const {
    const int lane = detail::thread_id() % 32;
    T* const line = line_of(staging, lane / 4);
    uint4 packets[2][2] = {};
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      if constexpr (detail::has_store_matrices && sizeof(T) == 2) {
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const Real* v = values + 16 * half + 2 * r;
          const auto word = [&](int j) {
            return detail::pack_pair<T>(convert<float>(v[4 * j]), convert<float>(v[4 * j + 1]));
          };
          detail::store_matrices(line_of(staging, lane % 8) + 32 * half + lane / 8 * 8,
                                 {word(0), word(1), word(2), word(3)});
        }
      } else {
        stage(line, values + 2 * r, true);
      }
      __syncwarp();
#pragma unroll
      for (int i = 0; i < 2; ++i) packets[r][i] = reinterpret_cast<const uint4*>(line)[4 * i + lane % 4];
      __syncwarp();
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const std::uint64_t to = own_[i / 2] + offset + lane % 4 * packet_bytes;
      if (own_[i / 2] != 0 && i % 2 * 4 * wide < used - lane % 4 * wide)
        detail::store_global(to + i % 2 * 4 * packet_bytes, packets[i / 2][i % 2]);
    }
  }

  /// Writes this thread's share of 128 bytes of one row, whose first pair is at `values`.
  template <class Real>
  static HEDDLE_DEVICE void stage(T* line, const Real* values, bool pairs_align) {
    constexpr int count = 16 / sizeof(T);
    thread::packet<T, 2> pairs[count];
#pragma unroll
    for (int j = 0; j < count; ++j) {
      const Real pair[] = {values[4 * j], values[4 * j + 1]};
      pairs[j] = thread::pack<T>(pair);
    }
    line += detail::fragments::column_of(0);
    if (pairs_align) {
#pragma unroll
      for (int j = 0; j < count; ++j) pairs[j].store(line + 8 * j);
    } else {
#pragma unroll
      for (int j = 0; j < count; ++j) pairs[j].store_some(line + 8 * j, 1, 2, false);
    }
  }

  /// A row's four lanes copy `used` elements, of at most 128 bytes: the whole packets, and then what lies around them.
  HEDDLE_DEVICE void flush(const T* line, std::uint64_t to, int shift, int used) const {
    const int lane = detail::thread_id() % 4;
    const int head = -shift & (wide - 1);
    const int body = stride_ == 1 ? detail::larger(used - head, 0) & -wide : 0;
#pragma unroll
    for (int i = lane * wide, round = 0; round < 2; i += 4 * wide, ++round) {
      if (i < body) detail::store_global(to + (head + i) * sizeof(T), *reinterpret_cast<const uint4*>(line + head + i));
    }
#pragma unroll 1
    for (int edge = lane; edge < used - body; edge += 4) {
      const int i = edge < head ? edge : edge + body;
      *detail::from_global_address<T>(to + i * stride_ * sizeof(T)) = line[i];
    }
  }

  std::uint64_t own_[2] = {};  ///< the addresses of this thread's rows; 0 for one that does not exist
  index_t columns_, stride_;
  bool is_aligned_ = false;  ///< in all of this warp's rows, in their length too
};

template <class View, class Rows>
global_rows(const View&, const Rows&) -> global_rows<detail::view_element_t<View>>;

/// Asks L2 for the 64 rows of a view from `first_row` on. One thread calls. It does nothing unless the code is built
/// for sm_90a and the rows are contiguous and lie close together.
template <class View>
HEDDLE_DEVICE void prefetch_rows(const View& view, index_t first_row) {
  const auto whole = detail::evenly_spaced(view);
  const bool are_close = whole.column_stride == 1 && whole.row_stride > 0 &&
                         whole.row_stride <= detail::smaller<index_t>(2 * whole.columns, 1 << 16);
  const auto* const start = reinterpret_cast<const char*>(&whole(first_row, 0));
  const int rows = detail::count_before(whole.rows, first_row, 64);
  const int skipped = static_cast<int>(-reinterpret_cast<std::uintptr_t>(start) % packet_bytes);
  const int elements = (rows - 1) * static_cast<int>(whole.row_stride) + static_cast<int>(whole.columns);
  const int bytes = (elements * int{sizeof *whole.data} - skipped) & -packet_bytes;
  if (HEDDLE_HAS_WGMMA != 0 && are_close && rows > 0 && bytes > 0) detail::prefetch_range(start + skipped, bytes);
}

}  // namespace heddle::block
