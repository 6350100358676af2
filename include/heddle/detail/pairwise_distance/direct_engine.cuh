#pragma once

#include <heddle/block/distance_tile.cuh>
#include <heddle/detail/pairwise_distance/problem.cuh>

// An engine gives a block one tile of distances at a time, held as its `tile` says. The kernels that store, reduce or
// select them work with either of the two.

namespace heddle::detail {

inline constexpr int distance_threads = 256;

/// One running sum in float keeps the promised accuracy up to this many dimensions.
inline constexpr index_t max_running_sum = 128;

template <class Pairs>
inline constexpr bool promises_accuracy =
    std::is_same_v<typename Pairs::real, float> && is_additive<typename Pairs::metric_type>;

template <class Pairs, int Rows, int Columns>
struct direct_engine {
  using real = typename Pairs::real;
  template <int Run>
  using tile = block::distance_tile<real, Rows, Columns, Run>;
  using storage = typename tile<1>::storage;
  static constexpr bool is_persistent = false;  ///< whether a block should take many tiles, which guide its later ones
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;

  /// A narrow tile leaves registers for a second set of sums, to which it adds a span of dimensions at a time.
  static constexpr bool has_spans = promises_accuracy<Pairs> && Columns <= 64;

  /// Per multiprocessor: as many as leave a thread registers for its distances and their operands.
  static constexpr int blocks = [] {
    constexpr int own_bytes = Rows * Columns / distance_threads * sizeof(real) * (has_spans ? 2 : 1);
    if (own_bytes <= 128) return 3;
    return own_bytes <= 256 ? 2 : 1;
  }();

  static constexpr int row_kernel_blocks =
      smaller(blocks, 2);  ///< the same, for a kernel that keeps a state for each row

  Pairs pairs;

  static HEDDLE_DEVICE void start(storage& /*shared*/) {}

  template <int Run, bool Consistent = true>
  HEDDLE_DEVICE void compute(storage& shared, index_t b, index_t i, index_t j,
                             typename tile<Run>::distances& own) const {
    const auto these = pairs.p[b].from(i, 0);
    const auto those = pairs.q[b].from(j, 0);
    if constexpr (has_spans) {
      const auto for_each = [](auto visit) { for_each_cell<tile<Run>::own_rows, tile<Run>::own_columns>(visit); };
      for_each([&](int r, int c) { own[r][c] = 0; });
#pragma unroll 1
      for (index_t first = 0; first < these.columns; first += max_running_sum) {
        auto span = these.from(0, first);
        span.columns = smaller(span.columns, max_running_sum);
        typename tile<Run>::distances part;
        tile<Run>::compute(shared, span, those.from(0, first), terms_of<typename Pairs::metric_type>{}, part);
        for_each([&](int r, int c) { own[r][c] += part[r][c]; });
      }
      for_each([&](int r, int c) { own[r][c] = pairs.metric.finish(own[r][c]); });
    } else {
      tile<Run>::compute(shared, these, those, pairs.metric, own);
    }
  }
};

}  // namespace heddle::detail
