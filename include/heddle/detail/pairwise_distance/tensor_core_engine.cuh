#pragma once

#include <heddle/arch/registers.cuh>
#include <heddle/detail/pairwise_distance/direct_engine.cuh>
#include <heddle/detail/pairwise_distance/split_product.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::detail {

/// Takes |p|^2 + |q|^2 - 2 p.q, or p.q itself, on tensor cores. A pair for which that might miss the promised accuracy
/// may be inexact, and is worked out again directly: alone if a tile has few such, else with its whole tile.
template <class Pairs>
struct tensor_core_engine {
  using real = float;
  static constexpr int rows = split_product::side;
  static constexpr int columns = split_product::side;
  static constexpr bool is_persistent = true;
  static constexpr int blocks = 2;
  static constexpr int row_kernel_blocks = 1;
  static constexpr int max_inexact_pairs = 512;  // about where a whole tile becomes cheaper
  static constexpr int backoff_tiles = 7;        // after a recomputed tile, so many go straight to differences
  static constexpr bool expands = sums_squares<typename Pairs::metric_type>;
  using terms = terms_of<typename Pairs::metric_type>;
  template <int Run>
  using tile = block::distance_tile<float, rows, columns, Run>;

  struct storage {
    union {
      split_product::storage product;
      struct {
        alignas(packet_bytes) float sums[rows][columns + 8];
        tile<1>::storage direct;
      } later;
    };
    alignas(packet_bytes) split_points::summary summaries[rows + columns];
    std::uint16_t inexact_pairs[max_inexact_pairs];
    index_t corner[3];  ///< the set and the first points, which would otherwise hold registers
    int inexact_count;
    int tiles_to_skip;
  };

  Pairs pairs;
  split_points p, q;
  float cancellation_threshold;  ///< of |p|^2 + |q|^2, below which a squared distance may be inexact

  /// The expansion's error is at most `error` times |p|^2 + |q|^2: 2^-22 each for the operands' rounding and for the
  /// product of the tails, 2^-20 for a step of the tensor cores, and 2^-24 for each addition to a running sum.
  static float cancellation_threshold_for(index_t dimensions, bool takes_root) {
    const double additions = 8 + std::fmin(static_cast<double>(dimensions) / 16, 2 * split_product::span);
    const double error = 3 * 0x1p-22 + 0x1p-20 + additions * 0x1p-24;
    return static_cast<float>(error / (takes_root ? 1.9e-5 : 0.95e-5));
  }

  /// Comes before a block's first tile. It has a barrier.
  static HEDDLE_DEVICE void start(storage& shared) {
    if (thread_id() == 0) shared.tiles_to_skip = 0;
    __syncthreads();
  }

  /// With Consistent, a distance depends on its two points alone, and not on what else is in its tile. That takes one
  /// way to recompute all inexact pairs, and no shortcut.
  template <int Run, bool Consistent = false>
  HEDDLE_DEVICE void compute(storage& shared, index_t b, index_t i, index_t j,
                             typename tile<Run>::distances& own) const {
    const split_points& side = thread_id() < rows ? p : q;
    const index_t point = (thread_id() < rows ? i : j) + thread_id() % rows;
    // A point past the last has products of 0, and is never inexact with a finite one.
    shared.summaries[thread_id()] =
        point < side.count ? side.summaries[b * side.count + point] : split_points::summary{};
    if (thread_id() == 0) {
      shared.corner[0] = b;
      shared.corner[1] = i;
      shared.corner[2] = j;
    }
    const bool tries = shared.tiles_to_skip == 0;
    if (tries) {
      expand(shared, b, i, j);
    } else {
      __syncthreads();
    }
    if constexpr (Consistent) {
      if (shared.inexact_count > 0) recompute_tile</*OnlyInexact=*/true>(shared);
    } else if (!tries || shared.inexact_count > max_inexact_pairs) {
      recompute_tile</*OnlyInexact=*/false>(shared);
      if (thread_id() == 0) shared.tiles_to_skip = shared.tiles_to_skip == 0 ? backoff_tiles : shared.tiles_to_skip - 1;
    } else if (shared.inexact_count > 0) {
      recompute_pairs(shared);
    }
    const auto load = [&](auto finish) {
#pragma unroll
      for (int r = 0; r < tile<Run>::own_rows; ++r) {
#pragma unroll
        for (int c = 0; c < tile<Run>::own_columns; c += Run) {
          const auto run =
              thread::packet<float, Run>::load(&shared.later.sums[tile<Run>::row(r)][tile<Run>::column(c)]);
#pragma unroll
          for (int e = 0; e < Run; ++e) own[r][c + e] = finish(run[e]);
        }
      }
    };
    if (finish_if_extreme(shared)) {
      load([](float distance) { return distance; });
    } else {
      load([&](float sum) { return finish_from_zero(pairs.metric, sum); });
    }
    __syncthreads();
  }

 private:
  using points = matrix<const typename Pairs::element>;

  [[nodiscard]] HEDDLE_DEVICE points row_points(const storage& shared) const {
    return pairs.p[shared.corner[0]].from(shared.corner[1], 0);
  }
  [[nodiscard]] HEDDLE_DEVICE points column_points(const storage& shared) const {
    return pairs.q[shared.corner[0]].from(shared.corner[2], 0);
  }

  /// If any of the tile's points may have taken a sum out of range, turns the sums into distances and returns true.
  HEDDLE_DEVICE bool finish_if_extreme([[maybe_unused]] storage& shared) const {
    if constexpr (may_need_rescaling<typename Pairs::metric_type>) {
      bool has_extremes = has_extreme_parameters<float>(pairs.metric);
#pragma unroll
      for (int at = 0; at < rows + columns; at += warp_size) has_extremes |= shared.summaries[at + lane_id()].scale < 0;
      if (__any_sync(all_lanes, has_extremes ? 1 : 0) == 0) return false;
      finish_with_rescaling(shared);
      __syncthreads();
      return true;
    } else {
      return false;
    }
  }

  __device__ __noinline__ void finish_with_rescaling(storage& shared) const {
    const points these = row_points(shared);
    const points those = column_points(shared);
    const int column = thread_id() % columns;
#pragma unroll 1
    for (int row = thread_id() / columns; row < rows; row += distance_threads / columns) {
      float& entry = shared.later.sums[row][column];
      entry = finish_from_zero(pairs.metric, entry);
      if (is_trusted(entry, plain_range<float>::min_distance) || row >= these.rows || column >= those.rows) continue;
      entry = rescaled_distance(pairs.metric, these.row(row), those.row(column), these.columns, entry);
    }
  }

  /// Fills in the sums, and lists the pairs that may be inexact.
  HEDDLE_DEVICE void expand(storage& shared, index_t b, index_t i, index_t j) const {
    if (thread_id() == 0) shared.inexact_count = 0;
    const split_product products(shared.product, p, q, b, i, j);

    bool any = false;
    products.for_each_pair([&](int row, int column, float first, float second) {
      const float sums[] = {sum_of(shared, row, column, first), sum_of(shared, row, column + 1, second)};
      any |= may_be_inexact(shared, row, column, sums[0]);
      any |= may_be_inexact(shared, row, column + 1, sums[1]);
      thread::pack<float>(sums).store(&shared.later.sums[row][column]);
    });
    if (__syncthreads_or(any ? 1 : 0) == 0) return;

    // Each thread looks down half a column.
    constexpr int height = rows * columns / distance_threads;
    const int column = thread_id() % columns;
    const int top = thread_id() / columns * height;
    std::uint64_t marks = 0;
#pragma unroll 16
    for (int r = 0; r < height; ++r) {
      marks |= std::uint64_t{may_be_inexact(shared, top + r, column, shared.later.sums[top + r][column])} << r;
    }
    const index_t left = shared.corner[2] + column < q.count ? p.count - shared.corner[1] - top : 0;
    if (left < height) marks &= (std::uint64_t{1} << larger<index_t>(left, 0)) - 1;
    int place = marks != 0 ? atomicAdd(&shared.inexact_count, __popcll(marks)) : 0;
    for (; marks != 0 && place < max_inexact_pairs; marks &= marks - 1) {
      shared.inexact_pairs[place++] =
          static_cast<std::uint16_t>((top + __ffsll(static_cast<long long>(marks)) - 1) * columns + column);
    }
    __syncthreads();
  }

  static HEDDLE_DEVICE float squares_of(const storage& shared, int row, int column) {
    return shared.summaries[row].squares + shared.summaries[rows + column].squares;
  }

  static HEDDLE_DEVICE float sum_of(const storage& shared, int row, int column, float scaled) {
    const float product =
        scaled * std::fabs(shared.summaries[row].scale) * std::fabs(shared.summaries[rows + column].scale);
    return expands ? squares_of(shared, row, column) - 2 * product : product;
  }

  /// Also true for whatever is not finite.
  [[nodiscard]] HEDDLE_DEVICE bool may_be_inexact(const storage& shared, int row, int column, float sum) const {
    const float squares = squares_of(shared, row, column);
    return expands ? !(sum - cancellation_threshold * squares >= 0) : !(squares < infinity<float>);
  }

  /// Eight lanes take a pair. Their sums are in double, whose error does not grow with the dimensions.
  HEDDLE_DEVICE void recompute_pairs(storage& shared) const {
    const points these = row_points(shared);
    const points those = column_points(shared);
    constexpr int lanes = 8;
    constexpr int at_once = 16;
#pragma unroll 1
    for (int first = 0; first < shared.inexact_count; first += distance_threads / lanes) {
      const int place = first + thread_id() / lanes;
      const int at = shared.inexact_pairs[smaller(place, shared.inexact_count - 1)];
      const auto* one = &these(at / columns, thread_id() % lanes);
      const auto* other = &those(at % columns, thread_id() % lanes);
      double sum = 0;
#pragma unroll 1
      for (index_t k = thread_id() % lanes; k < these.columns; k += lanes * at_once) {
        const int left = static_cast<int>(smaller<index_t>(these.columns - k, lanes * at_once));
        typename Pairs::element raw[at_once][2] = {};
#pragma unroll
        for (int e = 0; e < at_once; ++e, one += lanes * these.column_stride, other += lanes * those.column_stride) {
          if (e * lanes < left) raw[e][0] = *one;
          if (e * lanes < left) raw[e][1] = *other;
        }
        float part = 0;
#pragma unroll
        for (const auto& both : raw) part = terms{}.add(part, convert<float>(both[0]), convert<float>(both[1]));
        sum += part;
      }
      sum = warp::all_sum<lanes>(sum);
      if (place < shared.inexact_count && thread_id() % lanes == 0) {
        shared.later.sums[at / columns][at % columns] = static_cast<float>(sum);
      }
    }
    __syncthreads();
  }

  template <bool OnlyInexact>
  HEDDLE_DEVICE void recompute_tile(storage& shared) const {
    using direct = tile<4>;
    direct::distances own;
    direct::compute(shared.later.direct, row_points(shared), column_points(shared), terms{}, own);
#pragma unroll
    for (int r = 0; r < direct::own_rows; ++r) {
      float* to = &shared.later.sums[direct::row(r)][direct::column(0)];
      if constexpr (OnlyInexact) {
        const auto before = thread::packet<float>::load(to);
#pragma unroll
        for (int c = 0; c < 4; ++c) {
          if (!may_be_inexact(shared, direct::row(r), direct::column(c), before[c])) own[r][c] = before[c];
        }
      }
      thread::pack<float>(own[r]).store(to);
    }
    __syncthreads();
  }
};

}  // namespace heddle::detail
