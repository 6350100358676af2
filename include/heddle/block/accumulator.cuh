#pragma once

#include <heddle/arch/mma.cuh>
#include <heddle/block/row_values.cuh>
#include <heddle/block/shared_tile.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::block {

/// A tile of 64 x Columns sums in the registers of a warpgroup. It is what a tile_product adds to, and what an epilogue
/// works on. A new one holds zeros.
///
/// A warpgroup is 128 threads of a one-dimensional block, from a multiple of 128. Each of its warps holds 16 whole
/// rows, and the lanes of a warp call each member together. Which lane holds which entry is private, so entries are
/// reached through functors. It uses no shared memory, and no member has a barrier beyond the warp.
///
/// ```cpp
/// #include <heddle/block/accumulator.cuh>
/// #include <heddle/block/global_rows.cuh>
/// #include <heddle/functors/reducer.cuh>
///
/// // 128 threads find the squared length of each row of x, which is [64, 128].
/// __global__ void squared_lengths(const float* x, float* lengths) {
///   __shared__ heddle::block::store_staging staging[4];
///   const heddle::block::global_rows from(heddle::view(x, 64, 128), 0);
///   heddle::block::accumulator<float, 128> values = from.fetch<128>(0).get(staging[threadIdx.x / 32]).part();
///   values.for_each([](int row, int column, float& value) { value *= value; });
///   values.reduce_rows(heddle::sum_reducer<float>{}).for_each([&](int row, float sum) { lengths[row] = sum; });
/// }
/// ```
///
/// @tparam Real float or double.
/// @tparam Columns A multiple of 8. Each thread holds half as many entries.
template <class Real, int Columns>
class accumulator {
  static_assert(detail::is_one_of<Real, float, double> && Columns > 0 && Columns % 8 == 0,
                "heddle::block::accumulator: Real must be float or double, and Columns a multiple of 8");
  static constexpr int count = Columns / 2;

 public:
  static constexpr int rows = 64;          ///< Its height: 16 rows for each warp.
  static constexpr int columns = Columns;  ///< Its width.

  /// Calls `visit(row, column, value)` for each entry, in the thread that holds it. It may change the value.
  template <class Visit>
  HEDDLE_DEVICE void for_each(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < count; ++i) visit(row_of(i), column_of(i), own_[i]);
  }

  /// Calls `visit(row, column, value)` for the entries in the first `used_rows` rows and `used_columns` columns. Either
  /// count may exceed the tile, or be negative.
  template <class Visit>
  HEDDLE_DEVICE void for_each(index_t used_rows, index_t used_columns, const Visit& visit) {
    const int row_end = detail::count_before(used_rows, 0, rows);
    const int column_end = detail::count_before(used_columns, 0, Columns);
    if (row_end == rows && column_end == Columns) return for_each(visit);
    for_each([&](int row, int column, Real& value) {
      if (row < row_end && column < column_end) visit(row, column, value);
    });
  }

  /// Calls `visit(value, other...)` for each entry, with the matching value of each of `others`. Each of those is one
  /// of:
  ///
  /// - an accumulator of the same type, which gives its entry at the same place;
  /// - a row_values, which gives the value of the entry's row;
  /// - a pointer to a Real for each column, aligned to two of them, which gives the value of the entry's column.
  template <class Visit, class... Others>
  HEDDLE_DEVICE void zip(const Visit& visit, Others&&... others) {
#pragma unroll
    for (int first = 0; first < count; first += 4) zip_four(visit, first, beside_four(others, first)...);
  }

  /// A copy of Width columns from `first` on. `first` is a multiple of 8, and a constant once loops are unrolled.
  template <int Width>
  [[nodiscard]] HEDDLE_DEVICE accumulator<Real, Width> part(int first) const {
    accumulator<Real, Width> result;
#pragma unroll
    for (int i = 0; i < Width / 2; ++i) result.own_[i] = own_[first / 2 + i];
    return result;
  }

  /// Overwrites Width columns from `first` on, which is restricted as for part().
  template <int Width>
  HEDDLE_DEVICE void set(int first, const accumulator<Real, Width>& values) {
#pragma unroll
    for (int i = 0; i < Width / 2; ++i) own_[first / 2 + i] = values.own_[i];
  }

  /// Reduces the first `used` columns of each row, and returns the reducer's states as row_values. The index that the
  /// reducer sees for an entry is `first_index` plus its column. `used` may exceed Columns. Each of the four lanes
  /// that hold a row gets its whole state.
  template <class Reducer>
  [[nodiscard]] HEDDLE_DEVICE auto reduce_rows(const Reducer& reducer, int used = Columns,
                                               index_t first_index = 0) const {
    row_values<typename Reducer::state> result([&](int /*row*/) { return reducer.identity(); });
#pragma unroll
    for (int i = 0; i < count; ++i) {
      auto& state = detail::fragments::own(result)[i / 2 % 2];
      if (column_of(i) < used) state = reducer.combine(state, reducer.lift(own_[i], first_index + column_of(i)));
    }
#pragma unroll
    for (auto& state : detail::fragments::own(result)) state = warp::all_reduce<4>(state, reducer);
    return result;
  }

  /// Returns to lane i the sum of column i over its warp's 16 rows. Columns must be 32.
  [[nodiscard]] HEDDLE_DEVICE Real sum_columns() const {
    static_assert(Columns == detail::warp_size, "heddle::block::accumulator: sum_columns takes 32 columns");
    const int lane = detail::thread_id() % 32;
    Real sums[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) sums[i] = own_[i / 2 * 4 + i % 2] + own_[i / 2 * 4 + i % 2 + 2];
    // In each round, a lane hands half of its columns to another, and takes over that one's share of the rest.
#pragma unroll
    for (int half = 4; half > 0; half /= 2) {
      const bool is_upper = (lane & 4 * half) != 0;
#pragma unroll
      for (int i = 0; i < half; ++i) {
        const Real given = is_upper ? sums[i] : sums[half + i];
        sums[i] = (is_upper ? sums[half + i] : sums[i]) + __shfl_xor_sync(detail::all_lanes, given, 4 * half);
      }
    }
    return warp::permute(sums[0], lane / 8 * 8 + lane % 2 * 4 + lane % 8 / 2);
  }

  /// Reads the columns of a shared tile from `first` on, a multiple of 8, and converts them to Real. `is_transposed`
  /// says how the tile lies.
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

 private:
  template <class OtherReal, int OtherColumns>
  friend class accumulator;
  template <class T, int ProductColumns, class Arithmetic>
  friend class tile_product;
  friend struct detail::fragments;

  static HEDDLE_DEVICE int row_of(int i) { return detail::fragments::row_of(i); }
  static HEDDLE_DEVICE int column_of(int i) { return detail::fragments::column_of(i); }

  // beside_four() loads what four entries in two columns share.
  template <class Visit, class... Others>
  HEDDLE_DEVICE void zip_four(const Visit& visit, int first, Others&&... others) {
#pragma unroll
    for (int i = first; i < first + 4; ++i) visit(own_[i], beside(others, i)...);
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

  static HEDDLE_DEVICE Real& beside(accumulator& other, int i) { return other.own_[i]; }
  static HEDDLE_DEVICE Real beside(const accumulator& other, int i) { return other.own_[i]; }
  static HEDDLE_DEVICE Real beside(const real_pair& by_column, int i) { return i % 2 == 0 ? by_column.x : by_column.y; }
  template <class T>
  static HEDDLE_DEVICE T& beside(row_values<T>& by_row, int i) {
    return detail::fragments::own(by_row)[i / 2 % 2];
  }
  template <class T>
  static HEDDLE_DEVICE const T& beside(const row_values<T>& by_row, int i) {
    return detail::fragments::own(by_row)[i / 2 % 2];
  }

  template <class T>
  HEDDLE_DEVICE void set_pair(int i, const thread::packet<T, 2>& pair) {
    own_[i] = convert<Real>(pair[0]);
    own_[i + 1] = convert<Real>(pair[1]);
  }

  Real own_[count] = {};
};

}  // namespace heddle::block
