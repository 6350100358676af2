#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/arch/registers.cuh>
#include <heddle/core/cells.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/functors/metric.cuh>
#include <heddle/thread/distance.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::detail {

template <class Real, int Rows, int Columns>
struct distance_storage {
  static constexpr int depth = 128 / sizeof(Real);  // dimensions staged at a time
  static constexpr int padding = packet_size<Real>;

  alignas(packet_bytes) Real p[depth][Rows + padding];
  alignas(packet_bytes) Real q[depth][Columns + padding];
};

/// Keeps long float sums accurate at no cost in registers. Every so many terms, a thread moves its running sums into
/// totals that lie in local memory, and goes on from what that addition rounded away, as in Kahan's summation.
template <int Rows, int Columns>
class compensated_sums {
 public:
  HEDDLE_DEVICE void absorb(float (&sums)[Rows][Columns], bool is_first) {
    volatile float* totals = totals_.data();
    for_each_cell<Rows, Columns>([&](int r, int c) {
      const float before = is_first ? 0 : totals[r * Columns + c];
      const float total = before + sums[r][c];
      totals[r * Columns + c] = total;
      sums[r][c] = std::fabs(total) < infinity<float> ? sums[r][c] - (total - before) : 0;
    });
  }

  /// Ends the sums, after at least one absorb().
  HEDDLE_DEVICE void add_to(float (&sums)[Rows][Columns]) {
    volatile float* totals = totals_.data();
    for_each_cell<Rows, Columns>([&](int r, int c) { sums[r][c] += totals[r * Columns + c]; });
  }

 private:
  local_array<float, Rows * Columns> totals_;
};

}  // namespace heddle::detail

namespace heddle::block {

/// A block's tile of a distance matrix: from Rows points to Columns points, in any number of dimensions, by direct
/// differences. With Heddle's own metrics, a distance overflows or underflows only if its value does, and the error of
/// a float sum does not grow with the dimensions.
///
/// All threads of a one-dimensional block of 256 call. After compute(), a thread holds the distance from point row(r)
/// to point column(c) in `own[r][c]`. Each warp has Rows / 8 adjacent rows, and its lanes share out their columns. The
/// block needs one `storage` in shared memory. compute() has barriers, and store() has none.
///
/// @tparam Real The type of the arithmetic: float or double. The points may have any floating-point type.
/// @tparam Rows The points of p in a tile: a multiple of 32.
/// @tparam Columns The points of q in a tile: a multiple of 32 * Run.
/// @tparam Run How many adjacent columns a thread holds: a power of two. More than 1 gives store() vector stores, but
///   its output must then have contiguous rows that start on a multiple of that many elements.
///
/// ```cpp
/// #include <heddle/block/distance_tile.cuh>
/// #include <heddle/core/view.cuh>
///
/// // d[i, j] = |p[i] - q[j]|, in a grid of ceil(m / 128) by ceil(n / 64) blocks of 256 threads.
/// __global__ void distances(const float* p, const float* q, int n, int m, int k, float* d) {
///   using tile = heddle::block::distance_tile<float, 64, 128>;
///   __shared__ tile::storage shared;
///   const heddle::index_t i = blockIdx.y * 64, j = blockIdx.x * 128;
///   tile::distances own;
///   tile::compute(shared, heddle::view(p + i * k, n - i, k), heddle::view(q + j * k, m - j, k),
///                 heddle::euclidean{}, own);
///   tile::store(heddle::strided_view(d + i * m + j, {n - i, m - j}, {m, 1}), own);
/// }
/// ```
template <class Real, int Rows, int Columns, int Run = 1>
class distance_tile {
  static constexpr int warps = 8;
  static constexpr int depth = detail::distance_storage<Real, Rows, Columns>::depth;
  static_assert(Rows % 32 == 0 && detail::is_power_of_two(Run) && Columns % (32 * Run) == 0,
                "heddle::block::distance_tile: Rows must be a multiple of 32, and Columns of 32 * Run");

 public:
  /// The size of the block that calls: 256.
  static constexpr int threads = warps * detail::warp_size;
  /// How many of the tile's rows a thread has distances in.
  static constexpr int own_rows = Rows / warps;
  /// How many distances it has in each of those rows.
  static constexpr int own_columns = Columns / detail::warp_size;
  /// A thread's share of the tile, in registers.
  using distances = Real[own_rows][own_columns];

  /// The block's shared memory: about 128 bytes for each row and each column. Past 48 KB, it must be dynamic shared
  /// memory.
  using storage = detail::distance_storage<Real, Rows, Columns>;

  /// The row of the tile that this thread's `own[r]` lies in.
  static HEDDLE_DEVICE int row(int r) { return detail::thread_id() / detail::warp_size * own_rows + r; }
  /// The column of the tile that this thread's `own[r][c]` lies in.
  static HEDDLE_DEVICE int column(int c) {
    return (c / Run * detail::warp_size + detail::thread_id() % detail::warp_size) * Run + c % Run;
  }

  /// Works out the tile from the first Rows points of `p` and the first Columns points of `q`. Both are views of
  /// `[points, dimensions]` in global memory. Distances to points that a view lacks are unspecified.
  ///
  /// The metric is any that heddle::thread::distance takes. There are two barriers for each 128 bytes of a point in
  /// Real, and one more if distances may need rescaling. The storage is free again on return.
  template <class P, class Q, class Metric>
  static HEDDLE_DEVICE void compute(storage& shared, const P& p, const Q& q, const Metric& metric, distances& own) {
    const auto these = detail::as_matrix(p);
    const auto those = detail::as_matrix(q);
    [[maybe_unused]] bool is_suspect = false;
    if constexpr (detail::is_3d_metric<Metric>) {
      is_suspect = compute_3d(shared, these, those, metric, own);
    } else {
      is_suspect = fold_coordinates(shared, these, those, metric, own);
    }
    if constexpr (detail::may_need_rescaling<Metric>) {
      if (is_suspect || detail::has_extreme_parameters<Real>(metric)) rescale(these, those, metric, own);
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
  static constexpr int cells = own_rows * own_columns;
  static constexpr int across = 8;  // threads that share the reading of a point

  /// Works out again the distances that an overflow or an underflow may have spoilt.
  template <class P, class Q, class Metric>
  static HEDDLE_DEVICE void rescale(const P& these, const Q& those, const Metric& metric, distances& own) {
    const Real min_trusted = detail::min_trusted_distance<Real>(metric);
    detail::local_array<Real, cells> memory;
    volatile Real* entries = memory.data();
    detail::for_each_cell<own_rows, own_columns>([&](int r, int c) { entries[r * own_columns + c] = own[r][c]; });
    const bool may_be_spoilt = detail::has_extreme_parameters<Real>(metric) || has_extremes(these, those);
#pragma unroll 1
    for (int at = 0; at < cells && may_be_spoilt; ++at) {
      const int i = row(at / own_columns);
      const int j = column(at % own_columns);
      const Real fast = entries[at];
      if (detail::is_trusted(fast, min_trusted) || i >= these.rows || j >= those.rows) continue;
      entries[at] = detail::rescaled_distance(metric, these.row(i), those.row(j), these.columns, fast);
    }
    detail::for_each_cell<own_rows, own_columns>([&](int r, int c) { own[r][c] = entries[r * own_columns + c]; });
  }

  /// Whether any of the tile's coordinates lies outside the plain range. If none does, a distance of 0 is a true one.
  /// It has a barrier.
  template <class P, class Q>
  static HEDDLE_DEVICE bool has_extremes(const P& these, const Q& those) {
    // The fence keeps this rare code's addresses out of the registers of the loops around it.
    int id = detail::thread_id();
    detail::fence_registers(id);
    detail::extreme_finder<Real> finder;
    const auto search = [&](const auto& points, int max_points) {
      const int count = static_cast<int>(detail::smaller<index_t>(max_points, points.rows));
#pragma unroll 1
      for (int i = id / across; i < count; i += threads / across) {
#pragma unroll 1
        for (index_t k = id % across; k < points.columns; k += 4 * across) {
#pragma unroll
          for (int e = 0; e < 4; ++e)
            finder.add(convert<Real>(points(i, detail::smaller(k + e * across, points.columns - 1))));
        }
      }
    };
    search(these, Rows);
    search(those, Columns);
    return __syncthreads_or(finder.found() ? 1 : 0) != 0;
  }

  /// The same for this thread's share of the staged coordinates.
  static HEDDLE_DEVICE bool has_staged_extremes(const storage& shared, int count) {
    constexpr int wide = packet_size<Real>;
    constexpr int per_dimension = (Rows + Columns) / wide;
    constexpr int dimensions_at_once = detail::larger(threads / per_dimension, 1);
    detail::extreme_finder<Real> finder;
#pragma unroll
    for (int done = 0; done < per_dimension; done += threads) {
      const int point = (done + detail::thread_id()) % per_dimension * wide;
      const int first = detail::thread_id() / per_dimension;
      const int pitch = point < Rows ? Rows + storage::padding : Columns + storage::padding;
      const Real* at = (point < Rows ? &shared.p[0][point] : &shared.q[0][point - Rows]) + first * pitch;
#pragma unroll 1
      for (int k = first; k < count; k += dimensions_at_once, at += dimensions_at_once * pitch) {
        const auto run = thread::packet<Real>::load(at);
#pragma unroll
        for (int i = 0; i < wide; ++i) finder.add(run[i]);
      }
    }
    return finder.found();
  }

  static HEDDLE_DEVICE bool has_extreme_sums(const distances& own) {
    Real least = detail::infinity<Real>;
    Real total = 0;
    detail::for_each_cell<own_rows, own_columns>([&](int r, int c) {
      least = std::fmin(least, own[r][c]);
      total += own[r][c];
    });
    return least < detail::plain_range<Real>::min_sum || !(total < detail::infinity<Real>);
  }

  /// The barrier after which the storage is free. Returns false if no distance of the tile needs rescaling. To tell, it
  /// looks at whichever are fewer: the coordinates, or the sums of their squares.
  template <class Metric>
  static HEDDLE_DEVICE bool release([[maybe_unused]] const storage& shared, [[maybe_unused]] index_t dimensions,
                                    [[maybe_unused]] const distances& own) {
    if constexpr (detail::may_need_rescaling<Metric> && !std::is_same_v<Metric, minkowski>) {
      const bool is_suspect = detail::is_3d_metric<Metric> || dimensions <= depth / 2
                                  ? has_staged_extremes(shared, static_cast<int>(dimensions))
                                  : has_extreme_sums(own);
      return __syncthreads_or(is_suspect ? 1 : 0) != 0;
    } else {
      __syncthreads();
      return false;
    }
  }

  template <class P, class Q, class Metric>
  static HEDDLE_DEVICE bool compute_3d(storage& shared, const P& these, const Q& those, const Metric& metric,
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
    return release<Metric>(shared, count, own);
  }

  template <class P, class Q, class Metric>
  static HEDDLE_DEVICE bool fold_coordinates(storage& shared, const P& these, const Q& those, const Metric& metric,
                                             distances& own) {
    // As far as the registers allow. Bilinear metrics also run inside the tensor cores' kernel, which has fewer to
    // spare.
    constexpr int unrolled = Columns >= 256 ? 2 : 4 + 4 * int{Rows + Columns >= 256 && !detail::is_bilinear<Metric>};
    // The bilinear metrics promise an accuracy, which one running sum keeps over this many dimensions.
    constexpr int span = detail::is_bilinear<Metric> ? 128 : 512;
    constexpr bool compensates = std::is_same_v<Real, float> && detail::is_additive<Metric>;
    detail::compensated_sums<own_rows, own_columns> totals;
    detail::for_each_cell<own_rows, own_columns>([&](int r, int c) { own[r][c] = 0; });
    for (index_t first = 0; first < these.columns; first = detail::opaque_add(first, depth)) {
      if (first > 0) __syncthreads();
      const int count = static_cast<int>(detail::smaller<index_t>(depth, these.columns - first));
      stage<Rows>(shared.p, these.from(0, first), count);
      stage<Columns>(shared.q, those.from(0, first), count);
      if constexpr (compensates) {
        if (first > 0 && first % span == 0) totals.absorb(own, first == span);
      }
      thread::wait_for_copies();
      __syncthreads();
#pragma unroll unrolled
      for (int k = 0; k < count; ++k) {
        detail::for_each_cell<own_rows, own_columns>(
            [&](int r, int c) { own[r][c] = metric.add(own[r][c], shared.p[k][row(r)], shared.q[k][column(c)]); });
      }
    }
    if constexpr (compensates) {
      if (these.columns > span) totals.add_to(own);
    }
    // One branch spares most callers an addition for each distance.
    if (const Real eps = detail::first_sum<Real>(metric); eps != 0) {
      detail::for_each_cell<own_rows, own_columns>([&](int r, int c) { own[r][c] += eps; });
    }
    const bool is_suspect = release<Metric>(shared, these.columns, own);
    detail::for_each_cell<own_rows, own_columns>(
        [&](int r, int c) { own[r][c] = detail::finish_finite(metric, own[r][c]); });
    return is_suspect;
  }

  /// Transposes `count` dimensions of the points. A warp takes 8 dimensions of 4 points at a time, which reads whole
  /// sectors and writes to distinct banks.
  template <int Points, int Pitch, class T>
  static HEDDLE_DEVICE void stage(Real (&to)[depth][Pitch], const detail::matrix<T>& from, int count) {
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
        // What lay there before could look extreme.
#pragma unroll 1
        for (int i = Points - step; i >= 0 && first + i >= points; i -= step) to[k][first + i] = 0;
      }
    }
  }
};

}  // namespace heddle::block
