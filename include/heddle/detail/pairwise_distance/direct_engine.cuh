#pragma once

#include <heddle/block/distance_tile.cuh>
#include <heddle/detail/pairwise_distance/problem.cuh>

// An engine gives a block one tile of distances at a time, held as its `tile` says. The kernels that store, reduce or
// select them work with either of the two.

namespace heddle::detail {

inline constexpr int distance_threads = 256;

template <class Pairs, int Rows, int Columns>
struct direct_engine {
  using real = typename Pairs::real;
  template <int Run>
  using tile = block::distance_tile<real, Rows, Columns, Run>;
  using storage = typename tile<1>::storage;
  static constexpr bool is_persistent = false;  ///< whether a block should take many tiles, which guide its later ones
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;

  /// Per multiprocessor: as many as leave a thread registers for its distances and their operands.
  static constexpr int blocks = [] {
    constexpr int own_bytes = Rows * Columns / distance_threads * sizeof(real);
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
    tile<Run>::compute(shared, pairs.p[b].from(i, 0), pairs.q[b].from(j, 0), pairs.metric, own);
  }
};

}  // namespace heddle::detail
