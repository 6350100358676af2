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

/// The distances from Rows points to Columns points, in any number of dimensions, by direct differences in Real.
/// With Heddle's own metrics, a distance overflows or underflows only if its value does, and the error of a float sum
/// does not grow with the dimensions.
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
    bool has_extremes = false;
    if constexpr (detail::is_3d_metric<Metric>) {
      has_extremes = compute_3d(shared, these, those, metric, own);
    } else {
      has_extremes = fold_coordinates(shared, these, those, metric, own);
    }
    if constexpr (detail::may_need_rescaling<Metric>) {
      if (has_extremes || detail::has_extreme_parameters<Real>(metric)) rescale(these, those, metric, own);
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

  /// Works out again the distances that an overflow or an underflow may have spoilt.
  template <class P, class Q, class Metric>
  static HEDDLE_DEVICE void rescale(const P& these, const Q& those, const Metric& metric, distances& own) {
    const Real min_trusted = detail::min_trusted_distance<Real>(metric);
    detail::local_array<Real, cells> memory;
    volatile Real* entries = memory.data();
    detail::for_each_cell<own_rows, own_columns>([&](int r, int c) { entries[r * own_columns + c] = own[r][c]; });
#pragma unroll 1
    for (int at = 0; at < cells; ++at) {
      const int i = row(at / own_columns);
      const int j = column(at % own_columns);
      const Real fast = entries[at];
      if (detail::is_trusted(fast, min_trusted) || i >= these.rows || j >= those.rows) continue;
      entries[at] = detail::rescaled_distance(metric, these.row(i), those.row(j), these.columns, fast);
    }
    detail::for_each_cell<own_rows, own_columns>([&](int r, int c) { own[r][c] = entries[r * own_columns + c]; });
  }

  /// Whether the size of the coordinates tells which tiles may need rescaling.
  template <class Metric>
  static constexpr bool checks_range = detail::may_need_rescaling<Metric> && !std::is_same_v<Metric, minkowski>;

  /// Whether this thread's share of the staged coordinates holds one outside the plain range.
  template <class Metric>
  static HEDDLE_DEVICE bool finds_extremes([[maybe_unused]] const storage& shared, [[maybe_unused]] int count) {
    if constexpr (checks_range<Metric>) {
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
    } else {
      return false;
    }
  }

  /// The barrier after which the storage is free. Returns whether any thread found an extreme coordinate.
  template <class Metric>
  static HEDDLE_DEVICE bool release([[maybe_unused]] bool found) {
    if constexpr (checks_range<Metric>) {
      return __syncthreads_or(found ? 1 : 0) != 0;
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
    return release<Metric>(finds_extremes<Metric>(shared, count));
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
    bool has_extremes = false;
    detail::for_each_cell<own_rows, own_columns>([&](int r, int c) { own[r][c] = detail::first_sum<Real>(metric); });
    for (index_t first = 0; first < these.columns; first = detail::opaque_add(first, depth)) {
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
      has_extremes |= release<Metric>(finds_extremes<Metric>(shared, count));
    }
    if constexpr (compensates) {
      if (these.columns > span) totals.add_to(own);
    }
    detail::for_each_cell<own_rows, own_columns>(
        [&](int r, int c) { own[r][c] = detail::finish_finite(metric, own[r][c]); });
    return has_extremes;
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
        // What lay there before could look extreme.
#pragma unroll 1
        for (int i = Points - step; i >= 0 && first + i >= points; i -= step) to[k][first + i] = 0;
      }
    }
  }
};

}  // namespace heddle::block
