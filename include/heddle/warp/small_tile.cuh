#pragma once

#include <heddle/arch/registers.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/small_product.cuh>

namespace heddle {

namespace detail {

/// A mask of a tile's first `count` rows, of which there are from 0 to 16.
HEDDLE_DEVICE unsigned first_bits(int count) { return (1U << larger(smaller(count, 16), 0)) - 1; }

}  // namespace detail

namespace warp {

/// Which entries of a tile count: all, or those on and to one side of its diagonal. The others are never read, and
/// stand for zeros.
enum class triangle : std::uint8_t { both, lower, upper };

/// 16 x 16 values in shared memory, swizzled against bank conflicts.
///
/// Neither a fragment's loads nor a row for each lane meet a conflict. It needs no initialising. Any thread may call
/// any member, and none has a barrier. tiled_view fills tiles, and tile_sums multiplies them.
///
/// @tparam Real float or double.
template <class Real>
class small_tile {
  static constexpr int wide = packet_size<Real>;

 public:
  static constexpr int side = 16;  ///< the number of rows, and of columns
  using row = Real[side];          ///< a row or a column in registers

  /// An entry. Those of an aligned packet stay together.
  HEDDLE_DEVICE Real& operator()(int i, int j) { return entries_[offset_of(i, j)]; }

  /// An entry, for reading.
  HEDDLE_DEVICE const Real& operator()(int i, int j) const { return entries_[offset_of(i, j)]; }

  /// Copies row i to the calling thread's registers.
  HEDDLE_DEVICE void load_row(int i, row& to) const {
#pragma unroll
    for (int j = 0; j < side; j += wide) {
      const auto run = thread::packet<Real>::load(&(*this)(i, j));
#pragma unroll
      for (int k = 0; k < wide; ++k) to[j + k] = run[k];
    }
  }

  /// Replaces row i by the calling thread's values.
  HEDDLE_DEVICE void store_row(int i, const row& from) {
#pragma unroll
    for (int j = 0; j < side; j += wide) {
      thread::packet<Real> run;
#pragma unroll
      for (int k = 0; k < wide; ++k) run.set(k, from[j + k]);
      run.store(&(*this)(i, j));
    }
  }

  /// Copies column j to the calling thread's registers.
  HEDDLE_DEVICE void load_column(int j, row& to) const {
#pragma unroll
    for (int i = 0; i < side; ++i) to[i] = (*this)(i, j);
  }

 private:
  static HEDDLE_DEVICE int offset_of(int i, int j) {
    const int swizzle = sizeof(Real) == 4 ? (i & 2) | (i >> 2 & 1) : (i & 1) << 2 | (i >> 1 & 3);
    return i * side + (j ^ swizzle * wide);
  }

  alignas(packet_bytes) Real entries_[side * side];
};

/// Moves small_tile objects between shared memory and a matrix in global memory.
///
/// A group of Lanes adjacent lanes calls each member together, with the same arguments. A tile starts at row `top` and
/// column `left` of the matrix, and `left` is a multiple of 4. No member has a barrier.
///
/// @tparam T float or double, and const if the matrix is only read.
/// @tparam Lanes 16 or 32.
///
/// ```cpp
/// #include <heddle/warp/small_tile.cuh>
///
/// // One warp copies the lower triangle of a matrix of order up to 16, with zeros above.
/// __global__ void keep_lower(const float* a, float* l, int order) {
///   using namespace heddle::warp;
///   __shared__ small_tile<float> tile;
///   tiled_view<const float>(heddle::view(a, order, order)).load(tile, 0, 0, triangle::lower);
///   heddle::thread::wait_for_copies();
///   __syncwarp();
///   tiled_view<float>(heddle::view(l, order, order)).store(tile, 0, 0);
/// }
/// ```
template <class T, int Lanes = 32>
class tiled_view {
  using real = std::remove_const_t<T>;
  using tile = small_tile<real>;
  static constexpr int side = tile::side;
  static constexpr int wide = packet_size<real>;
  static_assert(Lanes == 16 || Lanes == 32, "heddle::warp::tiled_view: Lanes must be 16 or 32");

 public:
  /// Takes a view of rank 2, of any layout and with extents below 2^31.
  template <class View>
  HEDDLE_DEVICE explicit tiled_view(const View& view) {
    const auto whole = detail::as_matrix(view);
    is_transposed_ = whole.row_stride < whole.column_stride;
    const auto lines = is_transposed_ ? whole.transposed() : whole;
    address_ = detail::opaque(detail::global_address(lines.data));
    lines_ = static_cast<int>(lines.rows);
    length_ = static_cast<int>(lines.columns);
    pitch_ = detail::opaque(lines.row_stride * sizeof(T));
    step_ = detail::opaque(lines.column_stride * sizeof(T));
    has_packets_ =
        !is_transposed_ && step_ == sizeof(T) && length_ % wide == 0 && (pitch_ | address_) % packet_bytes == 0;
  }

  /// Starts to copy a tile, with zeros for the places outside the view or the part.
  ///
  /// `part` refers to the tile's own diagonal. The tile is complete after thread::wait_for_copies() and `__syncwarp()`.
  HEDDLE_DEVICE void load(tile& to, int top, int left, triangle part = triangle::both) const {
    if (has_packets_ && part != triangle::upper) {
      for_each_packet(top, left, part,
                      [&](int i, int j, T* place, int used) { thread::copy_some_async<wide>(&to(i, j), place, used); });
    } else {
      for_each_entry(top, left, part, [&](int i, int j, T* place, bool exists) {
        thread::copy_some_async<1>(&to(i, j), place, int{exists});
      });
    }
  }

  /// Writes the places of a tile that lie inside the view.
  HEDDLE_DEVICE void store(const tile& from, int top, int left) const {
    if (has_packets_) {
      for_each_packet(top, left, triangle::both, [&](int i, int j, T* place, int used) {
        const auto run = thread::packet<real>::load(&from(i, j));
        if (used > 0) run.store(place);
      });
    } else {
      for_each_entry(top, left, triangle::both, [&](int i, int j, T* place, bool exists) {
        const real entry = from(i, j);
        if (exists) *place = entry;
      });
    }
  }

  /// Writes one value to the places of a tile that lie inside the view.
  HEDDLE_DEVICE void fill(real value, int top, int left) const {
    if (has_packets_) {
      thread::packet<real> run;
#pragma unroll
      for (int k = 0; k < wide; ++k) run.set(k, value);
      for_each_packet(top, left, triangle::both, [&](int /*i*/, int /*j*/, T* place, int used) {
        if (used > 0) run.store(place);
      });
    } else {
      for_each_line_entry(top, left, triangle::both, [&](int /*line*/, int /*j*/, T* place, bool exists) {
        if (exists) *place = value;
      });
    }
  }

 private:
  [[nodiscard]] HEDDLE_DEVICE std::uint64_t address_of(unsigned line, unsigned position) const {
    return address_ + line * pitch_ + position * step_;
  }

  /// Calls visit(i, j, place, how many entries count).
  template <class Visit>
  HEDDLE_DEVICE void for_each_packet(int top, int left, triangle part, const Visit& visit) const {
    constexpr int at_once = Lanes * wide / side;
    const int first = detail::lane_id() % Lanes / (side / wide);
    const int j = detail::lane_id() % (side / wide) * wide;
    const int inside = left + j < length_ ? wide : 0;
    std::uint64_t place = address_of(top + first, left + j);
#pragma unroll
    for (int done = 0; done < side; done += at_once, place += at_once * pitch_) {
      const int i = done + first;
      const int used = part == triangle::lower ? detail::larger(detail::smaller(inside, i + 1 - j), 0) : inside;
      visit(i, j, detail::from_global_address<T>(place), top + i < lines_ ? used : 0);
    }
  }

  /// Calls visit(line, position in it, place, whether it counts), with a lane for each position.
  template <class Visit>
  HEDDLE_DEVICE void for_each_line_entry(int top, int left, triangle part, const Visit& visit) const {
    constexpr int at_once = Lanes / side;
    const int first_line = is_transposed_ ? left : top;
    const int own_line = detail::lane_id() % Lanes / side;
    const int j = detail::lane_id() % side;
    const int position = (is_transposed_ ? top : left) + j;
    // A bit for each line that counts, from this lane's first on.
    unsigned counts = position < length_ ? detail::first_bits(lines_ - first_line) : 0;
    if (part != triangle::both) counts &= (part == triangle::lower) != is_transposed_ ? ~0U << j : (2U << j) - 1;
    counts >>= own_line;
    std::uint64_t place = address_of(first_line + own_line, position);
#pragma unroll
    for (int done = 0; done < side; done += at_once, place += at_once * pitch_) {
      visit(done | own_line, j, detail::from_global_address<T>(place), (counts >> done & 1) != 0);
    }
  }

  template <class Visit>
  HEDDLE_DEVICE void for_each_entry(int top, int left, triangle part, const Visit& visit) const {
    if (is_transposed_) {
      for_each_line_entry(top, left, part,
                          [&](int line, int at, T* place, bool exists) { visit(at, line, place, exists); });
    } else {
      for_each_line_entry(top, left, part, visit);
    }
  }

  // The view or its transpose, whichever has the closer entries along its lines.
  std::uint64_t address_, pitch_, step_;  ///< in bytes
  int lines_, length_;
  bool is_transposed_, has_packets_;
};

/// Running sums of products of small_tile objects, in the registers of a warp.
///
/// All 32 lanes call each member together. A new one holds zeros. Accuracy is as for a fragment. No member has a
/// barrier.
///
/// @tparam Real float or double.
/// @tparam Tiles The number of 16 x 16 tiles of sums, which lie one above the other.
///
/// ```cpp
/// #include <heddle/warp/small_tile.cuh>
///
/// // One warp computes c[16, 16] = a[16, depth] * a^T.
/// __global__ void gram(const float* a, int depth, float* c) {
///   using namespace heddle::warp;
///   __shared__ small_tile<float> tile;
///   tile_sums<float> sums;
///   for (int k = 0; k < depth; k += 16) {
///     tiled_view<const float>(heddle::view(a, 16, depth)).load(tile, 0, k);
///     heddle::thread::wait_for_copies();
///     __syncwarp();
///     sums.add_product(&tile, tile);
///     __syncwarp();
///   }
///   sums.store(&tile);
///   __syncwarp();
///   tiled_view<float>(heddle::view(c, 16, 16)).store(tile, 0, 0);
/// }
/// ```
template <class Real, int Tiles = 1>
class tile_sums {
  using tile = small_tile<Real>;
  using pair = thread::packet<Real, 2>;

 public:
  /// Adds a[t] * b^T to each of the first `used` tiles of sums.
  HEDDLE_DEVICE void add_product(const tile* a, const tile& b, int used = Tiles) {
    right_operand<Real> right[2][2];
#pragma unroll
    for (int at = 0; at < 4; ++at) {
      right[at / 2][at % 2] =
          right_operand<Real>([&](int i, int k) { return pair::load(&b(at / 2 * 8 + i, at % 2 * 8 + k)); });
    }
#pragma unroll
    for (int t = 0; t < Tiles; ++t) {
      if (t > 0 && t >= used) break;
      fragment<Real> steps[2];
      fragment<Real>(&to)[2] = std::is_same_v<Real, float> ? steps : own_[t];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const left_operand left(fragment<Real>([&](int i, int k) { return pair::load(&a[t](i, half * 8 + k)); }));
        to[0].add_product(left, right[0][half]);
        to[1].add_product(left, right[1][half]);
      }
      if constexpr (std::is_same_v<Real, float>) {
        own_[t][0].add(steps[0]);
        own_[t][1].add(steps[1]);
      }
    }
  }

  /// Writes tile t of the sums to `to[t]`.
  HEDDLE_DEVICE void store(tile* to) {
    for_each_pair(to, [](Real* place, const Real(&sums)[2]) { thread::pack<Real>(sums).store(place); });
  }

  /// Adds `factor` times tile t of the sums to `to[t]`.
  HEDDLE_DEVICE void add_to(tile* to, Real factor) {
    for_each_pair(to, [factor](Real* place, const Real(&sums)[2]) {
      const pair before = pair::load(place);
      const Real after[] = {before[0] + factor * sums[0], before[1] + factor * sums[1]};
      thread::pack<Real>(after).store(place);
    });
  }

 private:
  template <class Visit>
  HEDDLE_DEVICE void for_each_pair(tile* tiles, const Visit& visit) {
#pragma unroll
    for (int at = 0; at < 2 * Tiles; ++at) {
      own_[at / 2][at % 2].for_each_pair([&](int i, int j, Real first, Real second) {
        const Real sums[] = {first, second};
        visit(&tiles[at / 2](i, at % 2 * 8 + j), sums);
      });
    }
  }

  fragment<Real> own_[Tiles][2];
};

}  // namespace warp
}  // namespace heddle
