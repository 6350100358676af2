#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/arch/mma.cuh>
#include <heddle/arch/registers.cuh>
#include <heddle/block/shared_tile.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::block {

/// A value for each of an accumulator's 64 rows. Four adjacent lanes hold a row's entries, and each has its own copy of
/// the row's value. So a warp piece with `Lanes` of 4 can combine them, in map().
template <class T>
class row_values {
 public:
  row_values() = default;

  /// The value of a row is of(row).
  template <class Function>
  HEDDLE_DEVICE explicit row_values(const Function& of) : own_{of(row(0)), of(row(1))} {}

  /// The values function(row, value).
  template <class Function>
  [[nodiscard]] HEDDLE_DEVICE auto map(const Function& function) const {
    row_values<decltype(function(0, own_[0]))> result;
    result.own_[0] = function(row(0), own_[0]);
    result.own_[1] = function(row(1), own_[1]);
    return result;
  }

  /// Calls visit(row, value) once for each row, in one of the threads that hold it.
  template <class Visit>
  HEDDLE_DEVICE void for_each(const Visit& visit) const {
    const int lane = detail::thread_id() % 4;
    if (lane < 2) visit(row(lane), lane == 0 ? own_[0] : own_[1]);
  }

 private:
  template <class Real, int Columns>
  friend class accumulator;
  template <class Other>
  friend class row_values;

  static HEDDLE_DEVICE int row(int r) {
    return detail::thread_id() % 128 / 32 * 16 + detail::thread_id() % 32 / 4 + 8 * r;
  }

  T own_[2] = {};
};

/// Shared memory through which one warp stores accumulators. It is free between those calls, for any use by that warp
/// that ends with __syncwarp().
struct store_staging {
  alignas(packet_bytes) char bytes[8][128 + packet_bytes];
};

/// 64 x Columns sums in the registers of a warpgroup: 128 threads of a one-dimensional block, from a multiple of 128.
/// Each warp holds 16 whole rows, and its lanes call each member together. Which lane holds which entry is private. A
/// new one holds zeros. No member has a barrier beyond the warp.
///
///     sums.for_each([&](int row, int column, float& value) { value = fmaxf(value, 0); });
///     sums.store(staging[warp], y, first_row, first_column);
template <class Real, int Columns>
class accumulator {
  static_assert(detail::is_one_of<Real, float, double> && Columns > 0 && Columns % 8 == 0,
                "heddle::block::accumulator: Real must be float or double, and Columns a multiple of 8");
  static constexpr int count = Columns / 2;

 public:
  static constexpr int rows = 64;
  static constexpr int columns = Columns;

  /// Calls visit(row, column, value) for each entry. It may change the value.
  template <class Visit>
  HEDDLE_DEVICE void for_each(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < count; ++i) visit(row_of(i), column_of(i), values_[i]);
  }

  /// The same for the entries in the first `used_rows` rows and `used_columns` columns.
  template <class Visit>
  HEDDLE_DEVICE void for_each(index_t used_rows, index_t used_columns, const Visit& visit) {
    const int row_end = detail::count_before(used_rows, 0, rows);
    const int column_end = detail::count_before(used_columns, 0, Columns);
    if (row_end == rows && column_end == Columns) return for_each(visit);
    for_each([&](int row, int column, Real& value) {
      if (row < row_end && column < column_end) visit(row, column, value);
    });
  }

  /// Calls visit(value, other...) for each entry, with what each of the others has in its place. An other is an
  /// accumulator of the same width, row_values, or a pointer to a Real for each column, aligned to two of them.
  template <class Visit, class... Others>
  HEDDLE_DEVICE void zip(const Visit& visit, Others&&... others) {
#pragma unroll
    for (int first = 0; first < count; first += 4) zip_four(visit, first, beside_four(others, first)...);
  }

  /// A copy of Width columns. `first` is a multiple of 8, and a constant once loops are unrolled.
  template <int Width>
  [[nodiscard]] HEDDLE_DEVICE accumulator<Real, Width> part(int first) const {
    accumulator<Real, Width> result;
#pragma unroll
    for (int i = 0; i < Width / 2; ++i) result.values_[i] = values_[first / 2 + i];
    return result;
  }

  /// The reducer's state for the first `used` columns of each row. A term's index is `first_index` plus its column.
  template <class Reducer>
  [[nodiscard]] HEDDLE_DEVICE auto reduce_rows(const Reducer& reducer, int used = Columns,
                                               index_t first_index = 0) const {
    row_values<typename Reducer::state> result([&](int /*row*/) { return reducer.identity(); });
#pragma unroll
    for (int i = 0; i < count; ++i) {
      auto& state = result.own_[i / 2 % 2];
      if (column_of(i) < used) state = reducer.combine(state, reducer.lift(values_[i], first_index + column_of(i)));
    }
#pragma unroll
    for (auto& state : result.own_) state = warp::all_reduce<4>(state, reducer);
    return result;
  }

  /// Columns of a shared tile of 64 rows, from `first` on, a multiple of 8.
  template <class T, int Depth>
  static HEDDLE_DEVICE accumulator load(const shared_tile<T, rows, Depth>& tile, int first, bool is_transposed) {
    accumulator result;
    if constexpr (sizeof(T) == 2 && Columns % 16 == 0) {
      const int lane = detail::thread_id() % 32;
      const int row = detail::thread_id() % 128 / 32 * 16 + lane / 8 % 2 * 8;
#pragma unroll
      for (int k = 0; k < Columns; k += 16) {
        unsigned m[4];
        if (is_transposed) {
          detail::load_transposed_matrices(m[0], m[1], m[2], m[3],
                                           &tile(row, first + k + lane / 16 * 8 + lane % 8, true));
        } else {
          detail::load_matrices(m[0], m[1], m[2], m[3], &tile(row + lane % 8, first + k + lane / 16 * 8));
        }
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          thread::packet<T, 2> pair;
          memcpy(static_cast<void*>(&pair), &m[i], sizeof pair);
          result.set_pair(k / 2 + 2 * i, pair);
        }
      }
    } else if (is_transposed) {
      result.for_each([&](int row, int k, Real& value) { value = convert<Real>(tile(row, first + k, true)); });
    } else {
#pragma unroll
      for (int i = 0; i < count; i += 2)
        result.set_pair(i, thread::packet<T, 2>::load(&tile(row_of(i), first + column_of(i))));
    }
    return result;
  }

  /// The part of a global view of rank 2 from (first_row, first_column) on, padded with zeros.
  template <class View>
  static HEDDLE_DEVICE accumulator load(const View& view, index_t first_row, index_t first_column) {
    using T = std::remove_cv_t<std::remove_pointer_t<decltype(detail::row_of(view, 0).data)>>;
    const detail::strided<const T> own[] = {own_row<const T>(view, first_row + row_of(0), first_column),
                                            own_row<const T>(view, first_row + row_of(2), first_column)};
    const auto is_whole = [](const auto& row) {
      return row.stride == 1 && row.size == Columns && detail::is_aligned(row.data, 2 * sizeof(T));
    };
    accumulator result;
    if (detail::every_lane(is_whole(own[0]) && is_whole(own[1]))) {
      const T* const from[] = {own[0].data + column_of(0), own[1].data + column_of(0)};
#pragma unroll
      for (int i = 0; i < count; i += 2) result.set_pair(i, thread::packet<T, 2>::load(from[i / 2 % 2] + i / 4 * 8));
    } else {
      T singles[count] = {};
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        const T* from = &own[r][column_of(0)];
        const int left = static_cast<int>(own[r].size) - column_of(0);
#pragma unroll
        for (int j = 0; j < Columns; j += 8, from += 8 * own[r].stride) {
          if (j < left) singles[j / 2 + 2 * r] = from[0];
          if (j + 1 < left) singles[j / 2 + 2 * r + 1] = from[own[r].stride];
        }
      }
#pragma unroll
      for (int i = 0; i < count; ++i) result.values_[i] = convert<Real>(singles[i]);
    }
    return result;
  }

  /// Writes the entries, rounded, to a global view of rank 2 from (first_row, first_column) on, as far as it reaches.
  /// Contiguous rows of any alignment are written in packets of 16 bytes.
  template <class View>
  HEDDLE_DEVICE void store(store_staging& staging, const View& view, index_t first_row, index_t first_column) const {
    using T = std::remove_pointer_t<decltype(detail::row_of(view, 0).data)>;
    constexpr int piece = detail::smaller<int>(128 / sizeof(T), Columns);
    static_assert(Columns % piece == 0, "heddle::block::accumulator: a row to store must be whole pieces of 128 bytes");
    const int used = detail::count_before(detail::row_of(view, 0).size, first_column, Columns);
    auto even = detail::evenly_spaced(view);
    even.data += first_row * even.row_stride + first_column;
    even.rows -= first_row;
    const auto bytes = reinterpret_cast<std::uintptr_t>(even.data) | (even.row_stride | used) * sizeof(T);
    if (even.column_stride == 1 && bytes % packet_bytes == 0) {
      store_aligned<piece>(staging, even, used);
      return;
    }
    T* const line = line_of<T>(staging, detail::thread_id() % 32 / 4);
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const auto to = own_row<T>(view, first_row + row_of(2 * r), first_column);
      // A row lies in the staging as it does in memory, so that its packets are aligned in both.
      const int shift = static_cast<int>(reinterpret_cast<std::uintptr_t>(to.data) % packet_bytes / sizeof(T));
#pragma unroll
      for (int first = 0; first < Columns; first += piece) {
        if (first >= used) break;
        stage<piece>(line + shift, r, first, shift % 2 == 0);
        __syncwarp();
        flush(line + shift, &to[first], to.stride, shift, detail::smaller(static_cast<int>(to.size) - first, piece));
        __syncwarp();
      }
    }
  }

 private:
  template <class OtherReal, int OtherColumns>
  friend class accumulator;
  template <class T, int ProductColumns, class Arithmetic>
  friend class tile_product;

  static HEDDLE_DEVICE int row_of(int i) { return row_values<Real>::row(i / 2 % 2); }
  static HEDDLE_DEVICE int column_of(int i) { return i / 4 * 8 + detail::thread_id() % 4 * 2 + i % 2; }

  // A thread's entries come in fours: two adjacent columns of its two rows. beside_four() loads what those share.
  template <class Visit, class... Others>
  HEDDLE_DEVICE void zip_four(const Visit& visit, int first, Others&&... others) {
#pragma unroll
    for (int i = first; i < first + 4; ++i) visit(values_[i], beside(others, i)...);
  }

  using real_pair = std::conditional_t<std::is_same_v<Real, float>, float2, double2>;

  template <class Other>
  static HEDDLE_DEVICE decltype(auto) beside_four(Other& other, [[maybe_unused]] int first) {
    if constexpr (std::is_convertible_v<Other&, const Real*>) {
      return real_pair{reinterpret_cast<const real_pair*>(other + column_of(0))[first]};
    } else {
      return other;
    }
  }

  static HEDDLE_DEVICE Real& beside(accumulator& other, int i) { return other.values_[i]; }
  static HEDDLE_DEVICE Real beside(const accumulator& other, int i) { return other.values_[i]; }
  static HEDDLE_DEVICE Real beside(const real_pair& by_column, int i) { return i % 2 == 0 ? by_column.x : by_column.y; }
  template <class T>
  static HEDDLE_DEVICE T& beside(row_values<T>& by_row, int i) {
    return by_row.own_[i / 2 % 2];
  }
  template <class T>
  static HEDDLE_DEVICE const T& beside(const row_values<T>& by_row, int i) {
    return by_row.own_[i / 2 % 2];
  }

  template <class T>
  HEDDLE_DEVICE void set_pair(int i, const thread::packet<T, 2>& pair) {
    values_[i] = convert<Real>(pair[0]);
    values_[i + 1] = convert<Real>(pair[1]);
  }

  /// What the view has of a row, from a column on.
  template <class T, class View>
  static HEDDLE_DEVICE detail::strided<T> own_row(const View& view, index_t row, index_t first_column) {
    const bool exists = row < detail::row_count(view);
    const auto whole = detail::row_of(view, exists ? row : 0);
    return {&whole[first_column], exists ? detail::count_before(whole.size, first_column, Columns) : 0, whole.stride};
  }

  /// Adjacent rows lie half the banks apart.
  template <class T>
  static HEDDLE_DEVICE T* line_of(store_staging& staging, int row) {
    return reinterpret_cast<T*>(staging.bytes[row / 2 + row % 2 * 4]);
  }

  /// The common case, with the fewest instructions: two warps to a scheduler hide little of their latency.
  template <int Piece, class T>
  HEDDLE_DEVICE void store_aligned(store_staging& staging, const detail::matrix<T>& view, int used) const {
    constexpr int wide = packet_size<T>;
    const int lane = detail::thread_id() % 32;
    T* const line = line_of<T>(staging, lane / 4);
    // Left to see through it, the compiler would work out each store's address anew.
    const auto address_of = [&](int row) {
      return detail::opaque(detail::global_address(view.data + row * view.row_stride + lane % 4 * wide));
    };
    const std::uint64_t to[] = {address_of(row_of(0)), address_of(row_of(2))};
    const int rows_left = detail::count_before(view.rows, 0, rows);
    const int columns_left = used - lane % 4 * wide;
#pragma unroll
    for (int first = 0; first < Columns; first += Piece) {
      if (first > 0 && first >= used) break;
      uint4 packets[2][2] = {};
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        if constexpr (detail::has_store_matrices && sizeof(T) == 2 && Piece == 64) {
#pragma unroll
          for (int half = 0; half < 2; ++half) {
            const Real* v = values_ + first / 2 + 16 * half + 2 * r;
            const auto word = [&](int j) {
              return detail::pack_pair<T>(convert<float>(v[4 * j]), convert<float>(v[4 * j + 1]));
            };
            detail::store_matrices(line_of<T>(staging, lane % 8) + 32 * half + lane / 8 * 8,
                                   {word(0), word(1), word(2), word(3)});
          }
        } else {
          stage<Piece>(line, r, first, true);
        }
        __syncwarp();
#pragma unroll
        for (int i = 0; i < 2; ++i) packets[r][i] = reinterpret_cast<const uint4*>(line)[4 * i + lane % 4];
        __syncwarp();
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int column = first + i % 2 * 4 * wide;
        const bool exists = row_of(i / 2 * 2) < rows_left && column < columns_left;
        if (exists) detail::store_global(to[i / 2] + column * sizeof(T), packets[i / 2][i % 2]);
      }
    }
  }

  template <int Width, class T>
  HEDDLE_DEVICE void stage(T* line, int r, int first, bool pairs_align) const {
    thread::packet<T, 2> pairs[Width / 8];
#pragma unroll
    for (int j = 0; j < Width / 8; ++j) {
      const Real pair[] = {values_[first / 2 + 4 * j + 2 * r], values_[first / 2 + 4 * j + 2 * r + 1]};
      pairs[j] = thread::pack<T>(pair);
    }
    if (pairs_align) {
#pragma unroll
      for (int j = 0; j < Width / 8; ++j) pairs[j].store(line + column_of(4 * j));
    } else {
#pragma unroll
      for (int j = 0; j < Width / 8; ++j) pairs[j].store_some(line + column_of(4 * j), 1, 2, false);
    }
  }

  /// A row's four lanes copy `used` elements, of at most 128 bytes: the whole packets, and then what lies around them.
  template <class T>
  static HEDDLE_DEVICE void flush(const T* line, T* to, index_t stride, int shift, int used) {
    constexpr int wide = packet_size<T>;
    const int lane = detail::thread_id() % 4;
    const int head = -shift & (wide - 1);
    const int body = stride == 1 ? detail::larger(used - head, 0) & -wide : 0;
#pragma unroll
    for (int i = lane * wide, round = 0; round < 2; i += 4 * wide, ++round) {
      if (i < body)
        detail::store_global(detail::global_address(to + head + i), *reinterpret_cast<const uint4*>(line + head + i));
    }
#pragma unroll 1
    for (int edge = lane; edge < used - body; edge += 4) {
      const int i = edge < head ? edge : edge + body;
      to[i * stride] = line[i];
    }
  }

  Real values_[count] = {};
};

}  // namespace heddle::block
