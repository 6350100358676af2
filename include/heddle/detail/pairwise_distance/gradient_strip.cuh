#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/pairwise_distance/derivative.cuh>
#include <heddle/thread/packet.cuh>

// The gradient's kernels give each warp a job of its own: a strip of a few rows, a span of columns and a chunk of the
// dimensions. No warp waits for another, so tiny sets fill the GPU as well as large ones.

namespace heddle::detail {

inline constexpr int gradient_warps = 4;
inline constexpr int gradient_threads = gradient_warps * warp_size;

/// A strip's part of a column is one sector, so that the transposed matrix is read as fully as the straight one.
template <class Real>
inline constexpr int strip_rows = 32 / sizeof(Real);

/// How the work on one gradient is dealt out.
class gradient_jobs {
 public:
  /// `height` is the rows of a strip.
  gradient_jobs(const device_state& device, index_t batch, index_t rows, index_t columns, index_t dimensions,
                int height)
      : batch_(batch), strips_(ceil_div<index_t>(rows, height)), height_(height) {
    constexpr index_t min_span_columns = 128;
    constexpr index_t max_terms = 2048;  // of one running sum, which bounds its rounding
    constexpr index_t two_waves = 32;    // of warps, on one multiprocessor
    while (lanes < warp_size && index_t{lanes} * slope_run < dimensions) lanes *= 2;
    chunks_ = ceil_div<index_t>(dimensions, warp_size * slope_run);
    const index_t wanted = larger<index_t>(two_waves * device.multiprocessors / (batch * strips_ * chunks_), 1);
    span_columns = smaller(larger(round_up<index_t>(ceil_div(columns, wanted), warp_size), min_span_columns),
                           max_terms * (warp_size / lanes));
    spans = larger<index_t>(ceil_div(columns, span_columns), 1);
    by_strips_ = divisor(strips_);
    by_chunks_ = divisor(chunks_);
    by_spans_ = divisor(spans);
  }

  /// The same strips and spans, for work that does not depend on the dimensions.
  [[nodiscard]] gradient_jobs in_one_chunk() const {
    gradient_jobs result = *this;
    result.chunks_ = 1;
    result.by_chunks_ = divisor(1);
    return result;
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t size() const { return batch_ * spans * chunks_ * strips_; }
  [[nodiscard]] index_t blocks() const { return ceil_div<index_t>(size(), gradient_warps); }

  struct place {
    index_t b, i, j, k;  ///< the set, and the first row, column and dimension
    index_t span;
    index_t piece;  ///< numbers the pairs of a strip and a span, over all the sets
  };

  /// A block's warps take adjacent strips, which read the same points of q.
  HEDDLE_DEVICE place operator[](index_t job) const {
    const auto [past_strips, strip] = by_strips_.divide(job);
    const auto [past_chunks, chunk] = by_chunks_.divide(past_strips);
    const auto [b, span] = by_spans_.divide(past_chunks);
    return {
        b, strip * height_, span * span_columns, chunk * warp_size * slope_run, span, past_chunks * strips_ + strip};
  }

  int lanes = 1;  ///< that share a pair's dimensions; the others take further columns
  index_t spans = 1, span_columns = 0;

 private:
  index_t batch_, strips_, chunks_ = 1;
  int height_;
  divisor by_strips_, by_chunks_, by_spans_;
};

/// The factors of a strip's pairs in 32 columns, in shared memory. A warp calls load(), and has it to itself.
template <class Real>
class staged_factors {
 public:
  static constexpr int rows = strip_rows<Real>;
  using column = thread::packet<Real, rows>;

  /// Loads those from (i, j) on, of which `columns` exist. Pairs that do not exist get zeros.
  template <bool ReadsDistances, class Pairs, class D>
  HEDDLE_DEVICE void load(const pair_gradients<Pairs, D>& problem, index_t b, index_t i, index_t j, int columns) {
    const matrix<const D> d = problem.d[b].from(i, j);
    const matrix<const D> dd = problem.dd[b].from(i, j);
    const int height = static_cast<int>(smaller<index_t>(dd.rows, rows));
    // Adjacent lanes take adjacent entries, along whichever axis is contiguous.
    const bool goes_down = larger(d.column_stride, dd.column_stride) > larger(d.row_stride, dd.row_stride);
    const int first_row = goes_down ? lane_id() % rows : 0;
    const int first_column = goes_down ? lane_id() / rows : lane_id();
    const int row_step = goes_down ? 0 : 1;
    const int column_step = goes_down ? warp_size / rows : 0;
    const auto exists = [&](int e) {
      return first_row + e * row_step < height && first_column + e * column_step < columns;
    };
    const auto read = [&](const matrix<const D>& from, D(&to)[rows]) {
      const D* at = &from(first_row, first_column);
#pragma unroll
      for (int e = 0; e < rows; ++e, at += row_step * from.row_stride + column_step * from.column_stride) {
        if (exists(e)) to[e] = *at;
      }
    };
    D gradients[rows] = {};
    D distances[rows] = {};
    read(dd, gradients);
    if constexpr (ReadsDistances) read(d, distances);
    __syncwarp();
#pragma unroll
    for (int e = 0; e < rows; ++e) {
      const int r = first_row + e * row_step;
      const int c = first_column + e * column_step;
      pair_factors<Real> pair{};
      if (!std::is_same_v<typename Pairs::metric_type, chebyshev> || exists(e)) {
        pair = factors_of(problem.pairs, b, i + r, j + c, convert<Real>(gradients[e]), convert<Real>(distances[e]));
      }
      weights_[c][r] = pair.weight;
      distances_[c][r] = pair.distance;
    }
    __syncwarp();
  }

  [[nodiscard]] HEDDLE_DEVICE column weights(int c) const { return column::load(weights_[c]); }
  [[nodiscard]] HEDDLE_DEVICE column distances(int c) const { return column::load(distances_[c]); }

 private:
  static constexpr int pitch = rows + packet_size<Real>;  // so that lanes read their columns from distinct banks

  alignas(packet_bytes) Real weights_[warp_size][pitch];
  alignas(packet_bytes) Real distances_[warp_size][pitch];
};

}  // namespace heddle::detail
