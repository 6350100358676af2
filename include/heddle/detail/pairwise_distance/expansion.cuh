#pragma once

#include <heddle/detail/pairwise_distance/product.cuh>

// Distances as |p|^2 + |q|^2 - 2 p.q, or p.q itself, from the tensor cores. A pair for which that might miss the
// promised accuracy is marked, and a second kernel repairs it from direct differences.

namespace heddle::detail {

/// The kind of product that gives a metric's sum: the offsets of a row and a column, plus their scales times the
/// product. It may be inexact unless it is above the sum of their limits.
template <class Real>
struct expansion {
  using real = Real;
  static constexpr bool finds_origins = false;

  template <class Metric>
  expansion(const Metric& /*metric*/, index_t depth, index_t chunks, product_tolerance tolerance)
      : expands_(sums_squares<Metric>) {
    constexpr bool takes_root = std::is_same_v<Metric, euclidean>;
    constexpr bool is_cosine = std::is_same_v<Metric, half_squared_euclidean>;
    const auto size = static_cast<double>(depth);
    if (std::is_same_v<Real, double>) {
      per_square_ = 1. / 32;
    } else if (tolerance.allows_rounding()) {
      // Half of the tolerance is for the sums. The other half is for the operands, whose residuals move a distance by
      // at most their lengths.
      const double of_distance = tolerance.share / (takes_root ? 1 : 2.1);
      per_square_ = static_cast<Real>(rounded_error(depth) / of_distance);
      per_residual_ = static_cast<Real>(8 / (of_distance * of_distance));
    } else {
      // Shares of the two lengths: three roundings of tails, the sum of their products, and float's own roundings.
      const double tail = std::sqrt(size + 12) / 2 / split_length;
      const double error = tail * 0x1p-10 + size / 8 * step_error * 2 * tail + 0x1p-20;
      per_square_ = static_cast<Real>(error / (takes_root ? 1.85e-5 : 0.92e-5));
      per_small_square_ = static_cast<Real>(4 * error);
      max_small_squares_ = is_cosine ? static_cast<Real>(0.92e-5 / error / static_cast<double>(chunks)) : 0;
    }
  }

  /// The most that the sums of one rounded product lose, as a share of |p|^2 + |q|^2.
  static double rounded_error(index_t depth) {
    return static_cast<double>(ceil_div<index_t>(depth, 16)) * step_error + 0x1p-19;
  }

  static HEDDLE_DEVICE index_t point_at(index_t column) { return column; }

  [[nodiscard]] HEDDLE_DEVICE point_summary<Real> summarize(const point_measures<Real>& point, bool is_row) const {
    if (point.kind == point_kind::padding) return {0, 0, -infinity<Real>};
    if (point.kind != point_kind::plain && point.kind != point_kind::zero) return {0, 0, infinity<Real>};
    if (!expands_) return {point.unit, 0, -infinity<Real>};
    const Real share = point.squares < max_small_squares_ ? per_small_square_ : per_square_;
    return {is_row ? -2 * point.unit : point.unit, point.squares,
            share * point.squares + per_residual_ * point.residual};
  }

 private:
  /// The tensor cores cut 16 products and the running sum to 25 bits of the largest, and their result to 23.
  static constexpr double step_error = 17 * 0x1p-25 + 0x1p-23;

  bool expands_;
  Real per_square_ = 0, per_residual_ = 0;
  /// The cosine's promise is absolute. Points this near the centre keep it, and only need equal ones to come out as 0.
  Real per_small_square_ = 0, max_small_squares_ = 0;
};

/// The distance from an expansion's sum, which is too inexact to deserve a correctly rounded root.
template <class Metric, class Real>
HEDDLE_DEVICE Real finish_expansion(const Metric& metric, Real sum) {
  if constexpr (std::is_same_v<Metric, euclidean>) {
    return fast_root(sum + first_sum<Real>(metric));
  } else {
    return finish_from_zero(metric, sum);
  }
}

/// Which pairs of a band need repair.
struct pair_marks {
  static constexpr int strip_rows = 64;

  /// [sets, strips, tiles], with a byte for each 16 rows that says whether their bits were written. Null if all were.
  unsigned* flags;
  unsigned* bits;  ///< [sets, strips * strip_rows, words]; those of pairs that do not exist may be anything
  index_t strips, tiles, words;

  [[nodiscard]] HEDDLE_DEVICE unsigned* flags_of(index_t b, index_t i) const {
    return flags + (b * strips + i / strip_rows) * tiles;
  }
  [[nodiscard]] HEDDLE_DEVICE unsigned* bits_of(index_t b, index_t i) const {
    return bits + (b * strips * strip_rows + i) * words;
  }
};

/// Turns a tile's products into the metric's sums. Those that may be inexact become NaN, and are marked. Returns
/// whether the warp has any.
template <class Real, class Sums>
HEDDLE_DEVICE bool expand(const product_tile<Real>& tile, Sums& sums, const pair_marks& marks) {
  const auto margins = [&](int first) {
    // Each part has minima of its own, since one chain of them would be slow.
    block::row_values<Real> least([](int /*row*/) { return infinity<Real>; });
    auto part = sums.template part<warp_size>(first);
    part.zip(
        [](Real& sum, const point_summary<Real>& row, Real& low, Real scale, Real offset, Real limit) {
          sum = std::fma(sum * scale, row.scale, row.offset + offset);
          low = std::fmin(low, sum - limit);
        },
        tile.rows, least, tile.columns.scales + first, tile.columns.offsets + first, tile.columns.limits + first);
    sums.set(first, part);
    return least.map([](Real low, const point_summary<Real>& row) { return low <= row.limit; }, tile.rows);
  };
  bool is_low = false;
#pragma unroll
  for (int first = 0; first < Sums::columns; first += warp_size) {
    const auto low = margins(first);
    is_low |= fragments::own(low)[0];
    is_low |= fragments::own(low)[1];
  }
  const bool has_marks = any_lane(is_low);

  const index_t b = tile.place.entry();
  const index_t i = tile.place.first_row();
  auto* const flags =
      reinterpret_cast<unsigned char*>(marks.flags_of(b, i) + tile.place.first_column() / Sums::columns);
  if (lane_id() == 0) flags[thread_id() % warpgroup_size / warp_size] = has_marks ? 1 : 0;
  if (!has_marks) return false;

  const auto to = block::row_values<unsigned*>(
      [&](int row) { return marks.bits_of(b, i + row) + tile.place.first_column() / warp_size; });
#pragma unroll
  for (int first = 0; first < Sums::columns; first += warp_size) {
    auto part = sums.template part<warp_size>(first);
    part.zip([](Real& sum, const point_summary<Real>& row,
                Real limit) { sum = sum - limit <= row.limit ? not_a_number<Real> : sum; },
             tile.rows, tile.columns.limits + first);
    sums.set(first, part);
    unsigned words[2] = {};
#pragma unroll
    for (int at = 0; at < warp_size / 2; ++at) {
      if (std::isnan(fragments::own(part)[at])) words[at / 2 % 2] |= 1U << (at / 4 * 8 + at % 2);
    }
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const unsigned word = warp::all_sum<4>(words[r] << fragments::column_of(0));
      if (lane_id() % 4 == 0) fragments::own(to)[r][first / warp_size] = word;
    }
  }
  return true;
}

/// The scratch and the operands of a call's expansion.
template <class Pairs>
struct planned_expansion {
  using real = typename Pairs::real;
  static constexpr int columns = tile_summaries<real>::size;

  /// A band will have at most `most_rows` rows.
  planned_expansion(spare_memory& memory, const Pairs& pairs, const pair_costs& costs, index_t most_rows)
      : pairs(pairs),
        tolerance(costs.tolerance),
        operands(memory, costs, costs.m, costs.chunks(), std::is_same_v<real, float> && !tolerance.allows_rounding()),
        centres(take_centres<Pairs>(memory, operands)),
        pitch(round_up<index_t>(costs.m, packet_size<real>)) {
    const bool is_chunked = operands.chunks > 1;
    const index_t tiles = ceil_div<index_t>(costs.m, columns);
    const index_t row_bytes = tiles * columns / 8 + (is_chunked ? operands.chunks * pitch * index_t{sizeof(real)} : 0);
    rows = smaller(costs.band_rows(row_bytes, pair_loop<real>::rows), most_rows);
    const index_t strips = ceil_div<index_t>(rows, pair_marks::strip_rows);
    const index_t words = tiles * columns / warp_size;
    marks = {memory.take<unsigned>(is_chunked ? 0 : costs.sets * strips * tiles),
             memory.take<unsigned>(costs.sets * strips * pair_marks::strip_rows * words), strips, tiles, words};
    partials = memory.take<real>(is_chunked ? operands.entries * rows * pitch : 0);
  }

  Pairs pairs;
  product_tolerance tolerance;
  pair_operands<real> operands;
  real* centres;
  index_t pitch;
  index_t rows = 0;  ///< of a band
  pair_marks marks = {};
  real* partials = nullptr;  ///< [entries, rows, pitch]: the products of each chunk, if there are several
};

template <class Pairs>
static void write_operands(gpu_context& call, const planned_expansion<Pairs>& work) {
  const bool keeps_16_bits = is_16_bit<typename Pairs::element> && work.tolerance.allows_rounding();
  write_operands(
      call, work.pairs.p, work.pairs.q, work.operands, work.centres, keeps_16_bits,
      expansion<typename Pairs::real>(work.pairs.metric, work.operands.depth, work.operands.chunks, work.tolerance));
}

}  // namespace heddle::detail
