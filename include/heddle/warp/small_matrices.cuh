#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/permute.cuh>

namespace heddle::warp {

/// Coalesced loads and stores of small square matrices, one for each lane or group of lanes.
///
/// In registers, lane l of a group has rows l, l + Lanes, and so on: with Lanes = 1, the whole matrix. Those are the
/// layouts of warp::cholesky and thread::cholesky.
///
/// All 32 lanes call together. Each passes a view of rank 2 of its group's matrix in global memory, with a null pointer
/// if the group has none. The views of a warp may lie anywhere, but must agree in extents and strides. Row-major and
/// column-major views are both coalesced. There is no block-wide barrier.
///
/// @tparam Real The element type.
/// @tparam N The order in registers. A view's may be lower.
/// @tparam Lanes The adjacent lanes that share a matrix: a power of two up to 32 that divides N.
///
/// ```cpp
/// #include <heddle/thread/cholesky.cuh>
/// #include <heddle/warp/small_matrices.cuh>
///
/// // Each thread of a block of 64 factors a 4 x 4 matrix in place.
/// __global__ void factor(float* a, int count) {
///   using mover = heddle::warp::small_matrices<float, 4>;
///   __shared__ mover::storage shared[2];
///   const int b = blockIdx.x * 64 + threadIdx.x;
///   const auto matrix = heddle::view(b < count ? a + 16 * b : nullptr, 4, 4);
///   mover::rows own;
///   mover::load_lower(shared[threadIdx.x / 32], matrix, own);
///   heddle::thread::cholesky(own);
///   mover::store(shared[threadIdx.x / 32], matrix, own);
/// }
/// ```
template <class Real, int N, int Lanes = 1>
class small_matrices {
  static_assert(detail::is_lane_group<Lanes> && N % Lanes == 0, "heddle: Lanes must be a power of two that divides N");

  static constexpr int own_rows = N / Lanes;
  static constexpr int wide = N % packet_size<Real> == 0 ? packet_size<Real> : 1;
  // An odd number of accesses from one lane's rows to the next's keeps them in different banks.
  static constexpr int pitch = (own_rows * N / wide | 1) * wide;

 public:
  static constexpr int per_warp = detail::warp_size / Lanes;  ///< the matrices that a warp moves at once
  using rows = Real[own_rows][N];                             ///< one lane's rows

  /// Shared memory, of which each warp needs its own. It is free again when a call returns.
  class storage {
    friend small_matrices;
    alignas(packet_bytes) Real staged_[detail::warp_size * pitch];
    const Real* origins_[per_warp];
  };

  /// Reads each group's matrix. One of lower order than N, or none, is padded with the identity.
  template <class View>
  static HEDDLE_DEVICE void load(storage& shared, const View& matrix, rows& own) {
    load_part<false>(shared, detail::as_matrix(matrix), own);
  }

  /// As load, but may spare the memory traffic for entries above the diagonal, and leaves those unspecified.
  template <class View>
  static HEDDLE_DEVICE void load_lower(storage& shared, const View& matrix, rows& own) {
    load_part<true>(shared, detail::as_matrix(matrix), own);
  }

  /// Writes as much of `own` as the view holds.
  template <class View>
  static HEDDLE_DEVICE void store(storage& shared, const View& matrix, const rows& own) {
    const detail::matrix<Real> to = detail::as_matrix(matrix);
    if (to.row_stride < to.column_stride) {
      store_lines<true>(shared, to.transposed(), own);
    } else {
      store_lines<false>(shared, to, own);
    }
  }

 private:
  // What is staged is the matrix, or with IsTransposed its transpose, whichever has the closer entries along its rows.

  /// Where this lane's entry (r, j) lies if the transpose is staged.
  static HEDDLE_DEVICE Real& transposed_entry(storage& shared, int r, int j) {
    const int lane = detail::lane_id();
    return shared.staged_[(lane / Lanes * Lanes + j % Lanes) * pitch + j / Lanes * N + r * Lanes + lane % Lanes];
  }

  template <bool IsTransposed>
  static HEDDLE_DEVICE void store_lines(storage& shared, const detail::matrix<Real>& to, const rows& own) {
    if (Real* span = unaligned_span(to)) {
      store_span<IsTransposed>(shared, span, static_cast<int>(to.rows), own);
      return;
    }
#pragma unroll
    for (int first = 0; first < own_rows * N; first += wide) {
      thread::packet<Real, wide> run;
#pragma unroll
      for (int i = 0; i < wide; ++i) {
        const int r = first / N;
        const int j = first % N + i;
        if constexpr (IsTransposed && Lanes > 1) {
          transposed_entry(shared, r, j) = own[r][j];
        } else {
          run.set(i, IsTransposed ? own[j % own_rows][r] : own[r][j]);
        }
      }
      if constexpr (!IsTransposed || Lanes == 1) run.store(&shared.staged_[detail::lane_id() * pitch + first]);
    }
    for_each_run(shared, to, []([[maybe_unused]] auto width, Real* staged, const Real* global, int /*i*/, int /*j*/) {
      if (global != nullptr)
        thread::packet<Real, decltype(width)::value>::load(staged).store(const_cast<Real*>(global));
    });
    __syncwarp();
  }

  template <class T>
  static HEDDLE_DEVICE bool moves_in_packets(const detail::matrix<T>& own) {
    return wide > 1 && __all_sync(detail::all_lanes, own.rows_align_to(wide) && own.columns % wide == 0);
  }

  /// Where the warp's matrices start, if they cannot move in packets but fill one span of memory; else null. Such a
  /// span is staged as it lies, which spares the arithmetic of placing each entry.
  template <class T>
  static HEDDLE_DEVICE T* unaligned_span(const detail::matrix<T>& own) {
    if (moves_in_packets(own)) return nullptr;
    T* first = permute(own.data, 0);
    const bool is_dense = first != nullptr && own.column_stride == 1 && own.row_stride == own.rows &&
                          own.data == first + detail::lane_id() / Lanes * own.rows * own.rows;
    return __all_sync(detail::all_lanes, is_dense) ? first : nullptr;
  }

  /// Calls visit(r, j, inside, staged) for this lane's entries of a staged span.
  template <bool IsTransposed, class Visit>
  static HEDDLE_DEVICE void for_each_in_span(storage& shared, int order, Visit visit) {
#pragma unroll
    for (int r = 0; r < own_rows; ++r) {
      const int i = r * Lanes + detail::lane_id() % Lanes;
      Real* row = shared.staged_ + detail::lane_id() / Lanes * order * order + (IsTransposed ? i : i * order);
      const int columns = i < order ? order : 0;
#pragma unroll
      for (int j = 0; j < N; ++j) visit(r, j, j < columns, row + (IsTransposed ? j * order : j));
    }
  }

  template <bool LowerOnly, bool IsTransposed>
  static HEDDLE_DEVICE void load_span(storage& shared, const Real* span, int order, rows& own) {
#pragma unroll 4
    for (int at = detail::lane_id(); at < per_warp * order * order; at += detail::warp_size) {
      thread::copy_async<1>(shared.staged_ + at, span + at);
    }
    thread::wait_for_copies();
    __syncwarp();
    for_each_in_span<IsTransposed>(shared, order, [&](int r, int j, bool inside, const Real* staged) {
      const Real padding = r * Lanes + detail::lane_id() % Lanes == j ? 1 : 0;
      own[r][j] = inside && (!LowerOnly || j / Lanes <= r) ? *staged : padding;
    });
    __syncwarp();
  }

  template <bool IsTransposed>
  static HEDDLE_DEVICE void store_span(storage& shared, Real* span, int order, const rows& own) {
    for_each_in_span<IsTransposed>(shared, order, [&](int r, int j, bool inside, Real* staged) {
      if (inside) *staged = own[r][j];
    });
    __syncwarp();
#pragma unroll 4
    for (int at = detail::lane_id(); at < per_warp * order * order; at += detail::warp_size) {
      span[at] = shared.staged_[at];
    }
    __syncwarp();
  }

  template <bool LowerOnly, class T>
  static HEDDLE_DEVICE void load_part(storage& shared, const detail::matrix<T>& from, rows& own) {
    if (from.row_stride < from.column_stride) {
      load_lines<LowerOnly, true>(shared, from.transposed(), own);
    } else {
      load_lines<LowerOnly, false>(shared, from, own);
    }
  }

  template <bool LowerOnly, bool IsTransposed, class T>
  static HEDDLE_DEVICE void load_lines(storage& shared, const detail::matrix<T>& from, rows& own) {
    if (const Real* span = unaligned_span(from)) {
      load_span<LowerOnly, IsTransposed>(shared, span, static_cast<int>(from.rows), own);
      return;
    }
    for_each_run(shared, from, []([[maybe_unused]] auto width, Real* staged, const Real* global, int i, int j) {
      if (LowerOnly && (IsTransposed ? j + decltype(width)::value <= i : j > i)) return;
      if (global != nullptr) {
        thread::copy_async<decltype(width)::value>(staged, global);
      } else {
        thread::packet<Real, decltype(width)::value> padding;
#pragma unroll
        for (int k = 0; k < decltype(width)::value; ++k) padding.set(k, i == j + k ? Real{1} : Real{0});
        padding.store(staged);
      }
    });
    thread::wait_for_copies();
    __syncwarp();
#pragma unroll
    for (int first = 0; first < own_rows * N; first += wide) {
      [[maybe_unused]] const auto run =
          thread::packet<Real, wide>::load(&shared.staged_[detail::lane_id() * pitch + first]);
#pragma unroll
      for (int i = 0; i < wide; ++i) {
        const int r = first / N;
        const int j = first % N + i;
        if constexpr (IsTransposed && Lanes > 1) {
          own[r][j] = transposed_entry(shared, r, j);
        } else {
          (IsTransposed ? own[j % own_rows][r] : own[r][j]) = run[i];
        }
      }
    }
    __syncwarp();
  }

  /// Deals the warp's padded matrices out to its lanes in memory order, in runs as wide as their alignment allows.
  /// `visit(width, staged, global, i, j)` gets a null `global` for padding.
  template <class T, class Visit>
  static HEDDLE_DEVICE void for_each_run(storage& shared, const detail::matrix<T>& own, Visit visit) {
    if (detail::lane_id() % Lanes == 0) shared.origins_[detail::lane_id() / Lanes] = own.data;
    __syncwarp();
    if (moves_in_packets(own)) {
      deal<wide>(shared, own, visit);
    } else {
      deal<1>(shared, own, visit);
    }
  }

  template <int Width, class T, class Visit>
  static HEDDLE_DEVICE void deal(storage& shared, const detail::matrix<T>& own, Visit visit) {
    const int order = static_cast<int>(own.rows);
#pragma unroll 4
    for (int turn = 0; turn < own_rows * N / Width; ++turn) {
      const unsigned position = (turn * detail::warp_size + detail::lane_id()) * Width;
      const int m = static_cast<int>(position / (N * N));
      const int i = static_cast<int>(position / N % N);
      const int j = static_cast<int>(position % N);
      const Real* origin = shared.origins_[m];
      const bool inside = origin != nullptr && i < order && j < order;
      visit(std::integral_constant<int, Width>{}, &shared.staged_[(m * Lanes + i % Lanes) * pitch + i / Lanes * N + j],
            inside ? origin + i * own.row_stride + (Width > 1 ? j : j * own.column_stride) : nullptr, i, j);
    }
  }
};

}  // namespace heddle::warp
