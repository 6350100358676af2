#pragma once

#include <heddle/block/distance_tile.cuh>
#include <heddle/core/device.cuh>
#include <heddle/detail/pairwise_distance/problem.cuh>

// How kernels that walk along the rows share them out.

namespace heddle::detail {

inline constexpr int distance_threads = 256;

/// The blocks that a multiprocessor holds: as many as leave a thread registers for its distances and their operands.
template <class Real, class Tile>
inline constexpr int distance_blocks = [] {
  constexpr int own_bytes = Tile::first * Tile::second / distance_threads * sizeof(Real);
  if (own_bytes <= 128) return 3;
  return own_bytes <= 256 ? 2 : 1;
}();

/// The same for a kernel that keeps a state for each row.
template <class Real, class Tile>
inline constexpr int row_kernel_blocks = smaller(distance_blocks<Real, Tile>, 2);

template <class Real>
using default_row_tile = std::conditional_t<sizeof(Real) == 4, tile<64, 256>, tile<32, 128>>;

/// The most adjacent columns that a thread can hold.
template <class Tile>
inline constexpr int widest_run = Tile::second % 128 == 0 ? 4 : 1;

/// A job is a strip of rows of one set, or a span of its columns if strips alone are too few.
class strip_plan {
 public:
  static constexpr index_t min_span_columns = 2048;

  strip_plan(index_t sets, index_t rows, index_t columns, index_t strip_rows, index_t tile_columns, index_t wanted_jobs,
             index_t min_columns = min_span_columns)
      : strip_rows_(strip_rows), columns_(columns) {
    constexpr index_t max_span_columns = index_t{1} << 30;
    const index_t strips = ceil_div(rows, strip_rows);
    const index_t wanted = ceil_div(wanted_jobs, sets * strips);
    span_columns = round_up(smaller(larger(ceil_div(columns, wanted), min_columns), max_span_columns), tile_columns);
    spans = larger<index_t>(ceil_div(columns, span_columns), 1);
    jobs = sets * strips * spans;
    by_strips_ = divisor(strips);
    by_spans_ = divisor(spans);
  }

  /// For a kernel of distance tiles.
  template <class Pairs, class Tile>
  strip_plan(const device_state& device, const Pairs& pairs, Tile /*tile*/, index_t min_columns = min_span_columns)
      : strip_plan(pairs.p.batch.size, pairs.p.first.rows, pairs.q.first.rows, Tile::first, Tile::second,
                   4 * row_kernel_blocks<typename Pairs::real, Tile> * device.multiprocessors, min_columns) {}

  struct place {
    index_t b, i, span;
    column_range columns;
  };

  [[nodiscard]] HEDDLE_DEVICE place operator[](index_t job) const {
    const auto [rest, strip] = by_strips_.divide(job);
    const auto [b, span] = by_spans_.divide(rest);
    return {b, strip * strip_rows_, span, {span * span_columns, smaller((span + 1) * span_columns, columns_)}};
  }

  index_t spans = 0, span_columns = 0, jobs = 0;

 private:
  index_t strip_rows_, columns_;
  divisor by_strips_, by_spans_;
};

/// A block's job. It lies in shared memory, since a tile's distances leave no registers for it.
struct shared_job {
  strip_plan::place at;
  column_range range;  ///< of the columns that the filter may keep

  /// The whole block calls. It has a barrier.
  template <class Filter>
  HEDDLE_DEVICE void set(const strip_plan::place& own, const Filter& filter, index_t rows, int strip_rows) {
    if (thread_id() == 0) *this = {own, filter.narrowed(own.columns, own.i, count_before(rows, own.i, strip_rows))};
    __syncthreads();
  }
};

/// The least power of two that is at least `wanted`, up to a warp.
inline int lanes_for(index_t wanted) {
  int lanes = 1;
  while (lanes < warp_size && lanes < wanted) lanes *= 2;
  return lanes;
}

/// For a kernel whose jobs each take a group of lanes. Groups past the last job keep the others company.
struct lane_jobs {
  index_t count;
  int lanes;

  [[nodiscard]] index_t blocks(int threads) const { return ceil_div<index_t>(count * lanes, threads); }

  [[nodiscard]] HEDDLE_DEVICE int lane() const { return lane_id() & (lanes - 1); }
  [[nodiscard]] HEDDLE_DEVICE index_t own(index_t first_block) const {
    return ((first_block + blockIdx.x) * blockDim.x + thread_id()) >> (__ffs(lanes) - 1);
  }
};

}  // namespace heddle::detail
