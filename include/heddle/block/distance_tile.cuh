#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/arch/registers.cuh>
#include <heddle/core/cells.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/functors/metric.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::detail {

template <class Real, int Rows, int Columns>
struct distance_storage {
  static constexpr int depth = 128 / sizeof(Real);  // dimensions staged at a time
  static constexpr int padding = packet_size<Real>;

  alignas(packet_bytes) Real p[depth][Rows + padding];
  alignas(packet_bytes) Real q[depth][Columns + padding];
};

}  // namespace heddle::detail

namespace heddle::block {

/// The distances from Rows points to Columns points, in any number of dimensions, by direct differences in Real.
///
/// All threads of a one-dimensional block of 256 call. A thread ends up with the distance from point row(r) to point
/// column(c) in own[r][c]. Its columns come in runs of Run adjacent ones: more than 1 makes for wide stores, but needs
/// an output whose rows align to that many elements.
template <class Real, int Rows, int Columns, int Run = 1>
class distance_tile {
  static constexpr int warps = 8;
  static constexpr int depth = detail::distance_storage<Real, Rows, Columns>::depth;
  static_assert(Rows % 32 == 0 && detail::is_power_of_two(Run) && Columns % (32 * Run) == 0,
                "heddle::block::distance_tile: Rows must be a multiple of 32, and Columns of 32 * Run");

 public:
  static constexpr int threads = warps * detail::warp_size;
  static constexpr int own_rows = Rows / warps;
  static constexpr int own_columns = Columns / detail::warp_size;
  using distances = Real[own_rows][own_columns];

  using storage = detail::distance_storage<Real, Rows, Columns>;

  static HEDDLE_DEVICE int row(int r) { return detail::thread_id() / detail::warp_size * own_rows + r; }
  static HEDDLE_DEVICE int column(int c) {
    return (c / Run * detail::warp_size + detail::thread_id() % detail::warp_size) * Run + c % Run;
  }

  /// `p` and `q` are views of [points, dimensions] in global memory. Points past the tile are ignored, and distances to
  /// points that the views lack are unspecified. A periodic box takes at most 3 dimensions. Two barriers per 128 bytes
  /// of dimensions; the storage is free on return.
  template <class P, class Q, class Metric>
  static HEDDLE_DEVICE void compute(storage& shared, const P& p, const Q& q, const Metric& metric, distances& own) {
    const auto these = detail::as_matrix(p);
    const auto those = detail::as_matrix(q);
    if constexpr (detail::is_3d_metric<Metric>) {
      compute_3d(shared, these, those, metric, own);
    } else {
      fold_coordinates(shared, these, those, metric, own);
    }
  }

  /// Writes as much of the tile as a view of rank 2 holds, converting to its element type. No barrier.
  template <class View>
  static HEDDLE_DEVICE void store(const View& d, const distances& own) {
    store(d, own, [](int /*row*/, int /*column*/, Real distance) { return distance; });
  }

  /// The same for transform(row, column, distance), which is called once for each entry that is written.
  template <class View, class Transform>
  static HEDDLE_DEVICE void store(const View& d, const distances& own, Transform transform) {
    const auto to = detail::as_matrix(d);
    using element = std::remove_pointer_t<decltype(to.data)>;
    const int rows = static_cast<int>(detail::smaller<index_t>(Rows, to.rows));
    const int columns = static_cast<int>(detail::smaller<index_t>(Columns, to.columns));
    const index_t step = (Run > 1 ? 1 : to.column_stride) * detail::warp_size;
    const auto output = [&](int r, int c) { return convert<element>(transform(row(r), column(c), own[r][c])); };
    element* at = &to(row(0), column(0));
#pragma unroll
    for (int r = 0; r < own_rows; ++r, at += to.row_stride) {
#pragma unroll
      for (int c = 0; c < own_columns; c += Run) {
        if (row(r) >= rows || column(c) + Run > columns) continue;
        thread::packet<element, Run> run;
#pragma unroll
        for (int i = 0; i < Run; ++i) run.set(i, output(r, c + i));
        run.store(at + c * step);
      }
    }
    if (columns % Run == 0) return;
    detail::for_each_cell<own_rows, own_columns>([&](int r, int c) {
      const bool is_leftover = c % Run < Run - 1 && column(c) < columns && column(c) >= columns - columns % Run;
      if (is_leftover && row(r) < rows) to(row(r), column(c)) = output(r, c);
    });
  }

 private:
  template <class P, class Q, class Metric>
  static HEDDLE_DEVICE void compute_3d(storage& shared, const P& these, const Q& those, const Metric& metric,
                                       distances& own) {
    const int count = static_cast<int>(these.columns);
    stage<Rows>(shared.p, these, count);
    stage<Columns>(shared.q, those, count);
    thread::wait_for_copies();
    __syncthreads();
    detail::for_each_cell<own_rows, own_columns>([&](int r, int c) {
      const auto gap = [&](int k) { return k < count ? shared.p[k][row(r)] - shared.q[k][column(c)] : Real{0}; };
      own[r][c] = metric.length(gap(0), gap(1), gap(2));
    });
    __syncthreads();
  }

  template <class P, class Q, class Metric>
  static HEDDLE_DEVICE void fold_coordinates(storage& shared, const P& these, const Q& those, const Metric& metric,
                                             distances& own) {
    detail::for_each_cell<own_rows, own_columns>([&](int r, int c) { own[r][c] = 0; });
    // As far as the registers allow. Sums that add up also run inside the tensor cores' kernel, which has fewer to
    // spare.
    constexpr int unrolled = Columns >= 256 ? 2 : 4 + 4 * int{Rows + Columns >= 256 && !detail::is_additive<Metric>};
    for (index_t first = 0; first < these.columns; first = detail::opaque_add(first, depth)) {
      const int count = static_cast<int>(detail::smaller<index_t>(depth, these.columns - first));
      stage<Rows>(shared.p, these.from(0, first), count);
      stage<Columns>(shared.q, those.from(0, first), count);
      thread::wait_for_copies();
      __syncthreads();
#pragma unroll unrolled
      for (int k = 0; k < count; ++k) {
        detail::for_each_cell<own_rows, own_columns>(
            [&](int r, int c) { own[r][c] = metric.add(own[r][c], shared.p[k][row(r)], shared.q[k][column(c)]); });
      }
      __syncthreads();
    }
    detail::for_each_cell<own_rows, own_columns>([&](int r, int c) { own[r][c] = metric.finish(own[r][c]); });
  }

  /// Transposes `count` dimensions of the points. A warp takes 8 dimensions of 4 points at a time, which reads whole
  /// sectors and writes to distinct banks.
  template <int Points, int Pitch, class T>
  static HEDDLE_DEVICE void stage(Real (&to)[depth][Pitch], const detail::matrix<T>& from, int count) {
    constexpr int across = 8;
    constexpr int step = threads / across;
    const int first = detail::thread_id() / across;
    const int points = static_cast<int>(detail::smaller<index_t>(Points, from.rows));
#pragma unroll 1
    for (int k = detail::thread_id() % across; k < count; k += across) {
      const T* source = &from(first, k);
      const auto copy = [&](int i) {
        if constexpr (std::is_same_v<std::remove_const_t<T>, Real>) {
          thread::copy_async<1>(&to[k][first + i], source);
        } else {
          to[k][first + i] = convert<Real>(*source);
        }
        source += step * from.row_stride;
      };
      if (points == Points) {
#pragma unroll
        for (int i = 0; i < Points; i += step) copy(i);
      } else {
#pragma unroll 1
        for (int i = 0; first + i < points; i += step) copy(i);
      }
    }
  }
};

}  // namespace heddle::block
