#pragma once

#include <heddle/arch/registers.cuh>
#include <heddle/arch/shared_address.cuh>
#include <heddle/thread/cholesky.cuh>
#include <heddle/warp/small_tile.cuh>
#include <heddle/warp/solve.cuh>

namespace heddle::block {

/// The Cholesky factorisation of one matrix in shared memory, on the tensor cores.
///
/// Its order is given at run time, and the work follows that, not MaxOrder. The lower triangle lies in the storage as
/// warp::small_tile objects, and accuracy is as for a warp::fragment.
///
/// All threads of a one-dimensional block of whole warps call each member together; one warp for every 32 of the order
/// is enough. Each member but the constructor and operator() ends with a barrier.
///
/// @tparam Real float or double.
/// @tparam MaxOrder The order that `storage` has room for: at most 512.
///
/// ```cpp
/// #include <heddle/block/tiled_cholesky.cuh>
///
/// // A block solves a system of order up to 96, in place in b.
/// __global__ void solve(const float* a, float* b, int order) {
///   using piece = heddle::block::tiled_cholesky<float, 96>;
///   __shared__ piece::storage shared;
///   __shared__ float x[96];
///   for (int i = threadIdx.x; i < order; i += blockDim.x) x[i] = b[i];
///   const piece matrix(shared, order);
///   matrix.load_lower(heddle::view(a, order, order));
///   if (matrix.factor() != 0) return;
///   matrix.triangular_solve(x);
///   matrix.transposed_solve(x);
///   for (int i = threadIdx.x; i < order; i += blockDim.x) b[i] = x[i];
/// }
/// ```
template <class Real, int MaxOrder = 512>
class tiled_cholesky {
  using tile = warp::small_tile<Real>;
  static constexpr int side = tile::side;
  static_assert(MaxOrder <= 512, "heddle::block::tiled_cholesky: MaxOrder must be at most 512");

  static HEDDLE_HOST_DEVICE constexpr int tiles_before(int row) { return row * (row + 1) / 2; }

 public:
  /// Shared memory that holds the matrix for as long as you use it. In dynamic shared memory, storage_bytes() of it are
  /// enough.
  class storage {
    friend tiled_cholesky;
    tile tiles_[tiles_before(detail::ceil_div(MaxOrder, side))];
  };

  /// How much of the storage, from its start, a matrix of that order uses.
  static HEDDLE_HOST_DEVICE constexpr std::size_t storage_bytes(int order) {
    return tiles_before(detail::ceil_div(order, side)) * sizeof(tile);
  }

  /// A matrix of that order in the storage, whose entries it leaves as they are.
  HEDDLE_DEVICE tiled_cholesky(storage& shared, int order)
      : tiles_(shared.tiles_), order_(order), across_(detail::ceil_div(order, side)) {}

  /// Entry (i, j), for j <= i. Any thread may call.
  HEDDLE_DEVICE Real& operator()(int i, int j) const { return at(i / side, j / side)(i % side, j % side); }

  /// Reads the lower triangle of a global view of rank 2, of any layout.
  template <class View>
  HEDDLE_DEVICE void load_lower(const View& matrix) const {
    const warp::tiled_view<const Real> from(matrix);
    for_each_tile([&](int i, int j) {
      from.load(at(i, j), i * side, j * side, i == j ? warp::triangle::lower : warp::triangle::both);
    });
    thread::wait_for_copies();
    __syncthreads();
  }

  /// Sets each entry of the lower triangle to entry(i, j).
  template <class Entry>
  HEDDLE_DEVICE void generate(const Entry& entry) const {
    for_each_tile([&](int down, int across) {
      const int j = across * side + detail::lane_id() % side;
      for (int i = down * side + detail::lane_id() / side; i < (down + 1) * side; i += 2) {
        at(down, across)(i % side, j % side) = j <= i && i < order_ ? entry(i, j) : Real{0};
      }
    });
    __syncthreads();
  }

  /// Replaces the matrix by the factor L of itself plus shift * I. Every thread gets 0, or the order of the first minor
  /// that is not positive, and then the entries are unspecified. Two barriers for every 16 columns.
  HEDDLE_DEVICE int factor(Real shift = 0) const {
    int info = 0;
#pragma unroll 1
    for (int k = 0; k < across_ && info == 0; ++k) {
      if (k > 0) update_column(k);
      info = order_ - k * side <= detail::warp_size ? factor_column<1>(k, shift) : factor_column<2>(k, shift);
    }
    __syncthreads();
    return info;
  }

  /// Writes the lower triangle, with zeros above, to a view of rank 2, or NaN everywhere unless `info` is 0.
  template <class View>
  HEDDLE_DEVICE void store(const View& matrix, int info = 0) const {
    const detail::matrix<Real> to = detail::as_matrix(matrix);
    const bool is_dense = to.row_stride * to.column_stride == order_ && to.row_stride + to.column_stride == order_ + 1;
    if (is_dense && info == 0 && order_ % packet_size<Real> != 0) {
      to.column_stride == 1 ? store_dense<false>(to.data) : store_dense<true>(to.data);
    } else {
      store_tiles(warp::tiled_view<Real>(matrix), info);
    }
    __syncthreads();
  }

  /// Replaces b, a vector in shared memory that all threads have finished writing, by the x that solves L x = b.
  HEDDLE_DEVICE void triangular_solve(Real* b) const { substitute<false>(b); }

  /// Replaces b, a vector as for triangular_solve(), by the x that solves L^T x = b.
  HEDDLE_DEVICE void transposed_solve(Real* b) const { substitute<true>(b); }

  /// Every thread gets the logarithm of the determinant of L L^T.
  [[nodiscard]] HEDDLE_DEVICE Real log_determinant() const {
    Real sum = 0;
    for (int i = detail::lane_id(); i < order_; i += detail::warp_size) sum += std::log((*this)(i, i));
    __syncthreads();
    return 2 * warp::all_sum(sum);
  }

 private:
  // The shuffle tells the compiler that branches on it do not diverge.
  static HEDDLE_DEVICE int own_warp() { return warp::permute(detail::thread_id() / detail::warp_size, 0); }
  static HEDDLE_DEVICE int warps() { return static_cast<int>(blockDim.x) / detail::warp_size; }

  [[nodiscard]] HEDDLE_DEVICE tile& at(int i, int j) const { return tiles_[tiles_before(i) + j]; }

  template <class Visit>
  HEDDLE_DEVICE void for_each_tile(const Visit& visit) const {
#pragma unroll 1
    for (int i = 0, j = own_warp();; j += warps()) {
      while (j > i) j -= ++i;
      if (i >= across_) break;
      visit(i, j);
    }
  }

  HEDDLE_DEVICE void store_tiles(const warp::tiled_view<Real>& to, int info) const {
#pragma unroll 1
    for (int i = 0, j = own_warp();; j += warps()) {
      while (i < across_ && j >= across_) {
        j -= across_;
        ++i;
      }
      if (i >= across_) break;
      if (j <= i && info == 0) {
        to.store(at(i, j), i * side, j * side);
      } else {
        to.fill(info == 0 ? Real{0} : detail::not_a_number<Real>, i * side, j * side);
      }
    }
  }

  /// Writes in the order of memory, so that each store fills whole sectors even though the lines do not.
  template <bool IsColumnMajor>
  HEDDLE_DEVICE void store_dense(Real* to) const {
    constexpr int in_flight = 4;
    const unsigned threads = detail::opaque_word(blockDim.x);
    const unsigned order = order_;
    unsigned first = detail::thread_id() - detail::global_address(to) % detail::sector_bytes / sizeof(Real);
    first = detail::smaller(first, first + threads);
    const char* const tiles = reinterpret_cast<const char*>(&detail::with_held_address(*tiles_));
    const unsigned lines_in_step = threads / order;
    const unsigned rest_of_step = threads % order;
    unsigned line = first / order;
    unsigned position = first % order;
    const auto next_entry = [&] {
      const unsigned i = IsColumnMajor ? position : line;
      const unsigned j = IsColumnMajor ? line : position;
      position += rest_of_step;
      line += lines_in_step;
      if (position >= order) {
        position -= order;
        ++line;
      }
      // An entry above the diagonal finds some other tile, and reading that spares a branch.
      const char* const row_of_tiles = tiles + (i / side) * (i / side + 1) * unsigned{sizeof(tile) / 2};
      const Real found = reinterpret_cast<const tile*>(row_of_tiles)[j / side](i % side, j % side);
      return j <= i ? found : Real{0};
    };
#pragma unroll 1
    for (; first + (in_flight - 1) * threads < order * order; first += in_flight * threads) {
      Real entries[in_flight];
#pragma unroll
      for (Real& entry : entries) entry = next_entry();
#pragma unroll
      for (int k = 0; k < in_flight; ++k) to[first + k * threads] = entries[k];
    }
#pragma unroll 1
    for (; first < order * order; first += threads) to[first] = next_entry();
  }

  /// The factorisation is left-looking: a column of tiles gets all its updates at once.
  HEDDLE_DEVICE void update_column(int k) const {
#pragma unroll 1
    for (int i = k + own_warp(); i < across_; i += warps()) {
      warp::tile_sums<Real> sums;
#pragma unroll 1
      for (int j = 0; j < k; ++j) sums.add_product(&at(i, j), at(k, j));
      sums.add_to(&at(i, k), -1);
    }
    __syncthreads();
  }

  /// A lane holds Rows rows of a column of tiles. The first 16 of each warp are those of the diagonal tile, so no warp
  /// waits for another's pivots.
  template <int Rows>
  HEDDLE_DEVICE int factor_column(int k, Real shift) const {
    constexpr int others = Rows * detail::warp_size - side;
    const int lane = detail::lane_id();
    const int count = order_ - k * side;
    Real rows[Rows][side] = {};
    Real own_pivot = 1;
#pragma unroll 1
    for (int first = own_warp() * others; first == 0 || first + side < count; first += warps() * others) {
      const auto for_each_row = [&](bool with_diagonal, const auto& visit) {
#pragma unroll
        for (int r = 0; r < Rows; ++r) {
          const bool is_diagonal = r == 0 && lane < side;
          const int i = is_diagonal ? lane : first + r * detail::warp_size + lane;
          if (is_diagonal ? with_diagonal : i < count) visit(at(k + i / side, k), rows[r]);
        }
      };
      for_each_row(true, [&](const tile& from, auto& row) { from.load_row(lane % side, row); });
      own_pivot = eliminate(rows, count, shift);
      for_each_row(false, [&](tile& to, const auto& row) { to.store_row(lane % side, row); });
    }
    const detail::pivot<Real> pivot(own_pivot);
    const unsigned failures = __ballot_sync(detail::all_lanes, !pivot.positive && lane < count);
    const bool holds_diagonal = detail::thread_id() < side;
    const int bad = __syncthreads_count(holds_diagonal && (failures & ((2U << lane) - 1)) != 0);
    if (holds_diagonal) {
#pragma unroll
      for (int j = 1; j < side; ++j) rows[0][j] = j < lane ? rows[0][j] : Real{0};
      at(k, k).store_row(lane, rows[0]);
      at(k, k)(lane, lane) = pivot.root;
    }
    return bad > 0 ? (k + 1) * side - bad + 1 : 0;
  }

  /// Returns pivot i in lane i, whose root is left for the caller to take.
  template <int Rows>
  static HEDDLE_DEVICE Real eliminate(Real (&rows)[Rows][side], int count, Real shift) {
    Real own_pivot = 1;
#pragma unroll
    for (int k = 0; k < side; ++k) {
      if (Rows == 1 && k % 4 == 1 && k >= count) break;
      const Real pivot = warp::permute(rows[0][k], k) + shift;
      if (detail::lane_id() == k) own_pivot = pivot;
      const Real inverse = detail::inverse_root(pivot);
#pragma unroll
      for (auto& row : rows) row[k] *= inverse;
#pragma unroll
      for (int j = k + 1; j < side; ++j) {
        const Real l_jk = warp::permute(rows[0][k], j);
#pragma unroll
        for (auto& row : rows) row[j] -= row[k] * l_jk;
      }
    }
    return own_pivot;
  }

  /// The first warp solves for 16 entries, and then the block takes them out of the rest.
  template <bool IsTransposed>
  HEDDLE_DEVICE void substitute(Real* b) const {
    const auto entry = [&](int i, int j) { return IsTransposed ? (*this)(j, i) : (*this)(i, j); };
#pragma unroll 1
    for (int step = 0; step < across_; ++step) {
      const int first = (IsTransposed ? across_ - 1 - step : step) * side;
      const int count = detail::smaller(order_ - first, side);
      if (own_warp() == 0) {
        const int lane = detail::lane_id() % side;
        Real row[1][side];
#pragma unroll
        for (int j = 0; j < side; ++j) row[0][j] = entry(first + lane, first + j);
        const Real inverse[] = {1 / entry(first + lane, first + lane)};
        Real own[] = {lane < count ? b[first + lane] : Real{0}};
        detail::substitute_striped<side, IsTransposed>(row, inverse, own, count);
        __syncwarp();
        if (detail::lane_id() < count) b[first + lane] = own[0];
      }
      __syncthreads();
      for (int i = (IsTransposed ? 0 : first + side) + detail::thread_id(); i < (IsTransposed ? first : order_);
           i += static_cast<int>(blockDim.x)) {
        Real rest = b[i];
        for (int j = first; j < first + count; ++j) rest -= entry(i, j) * b[j];
        b[i] = rest;
      }
      __syncthreads();
    }
  }

  tile* tiles_;
  int order_, across_;
};

}  // namespace heddle::block
