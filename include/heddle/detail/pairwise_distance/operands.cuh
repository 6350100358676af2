#pragma once

#include <heddle/block/main_loop.cuh>
#include <heddle/detail/common/spare_memory.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/common/team_steps.cuh>
#include <heddle/detail/pairwise_distance/centre.cuh>
#include <heddle/detail/pairwise_distance/tuning.cuh>

// Points as the tensor cores take them: moved near the origin, and for half scaled into its range.

namespace heddle::detail {

/// What a product's epilogue needs of a point. The kind of product says what the three mean.
template <class Real>
struct point_summary {
  Real scale, offset, limit;
};

/// Those of a tile's columns.
template <class Real>
struct alignas(packet_bytes) tile_summaries {
  static constexpr int size = std::is_same_v<Real, double> ? 128 : 256;
  Real scales[size], offsets[size], limits[size];
};

/// The summaries of the points in each entry of a batch.
template <class Real>
struct summary_table {
  static constexpr int size = tile_summaries<Real>::size;
  tile_summaries<Real>* tiles;
  index_t tiles_per_entry;

  [[nodiscard]] HEDDLE_DEVICE tile_summaries<Real>& tile_of(index_t entry, index_t point) const {
    return tiles[entry * tiles_per_entry + static_cast<unsigned>(point) / size];
  }
  [[nodiscard]] HEDDLE_DEVICE point_summary<Real> get(index_t entry, index_t point) const {
    const tile_summaries<Real>& tile = tile_of(entry, point);
    const unsigned at = static_cast<unsigned>(point) % size;
    return {tile.scales[at], tile.offsets[at], tile.limits[at]};
  }
  HEDDLE_DEVICE void set(index_t entry, index_t point, const point_summary<Real>& summary) const {
    tile_summaries<Real>& tile = tile_of(entry, point);
    const unsigned at = static_cast<unsigned>(point) % size;
    tile.scales[at] = summary.scale;
    tile.offsets[at] = summary.offset;
    tile.limits[at] = summary.limit;
  }
};

/// All but a plain point are zeros in the operand.
enum class point_kind : std::uint8_t { plain, zero, tiny, huge, not_a_number, padding };

template <class Real>
struct point_measures {
  static constexpr Real min_squares = static_cast<Real>(std::is_same_v<Real, float> ? 0x1p-100 : 0x1p-800);
  static constexpr Real max_squares = static_cast<Real>(std::is_same_v<Real, float> ? 0x1p110 : 0x1p900);

  point_kind kind;
  Real unit = 0;           ///< undoes the operand's scaling
  Real squares = 0;        ///< the squared length of what the operand stands for
  Real residual = 0;       ///< the squared length of what rounding took from the point
  bool is_origin = false;  ///< whether all its coordinates are 0, before it is centred
};

/// A split point has a head of whole numbers and a tail of at most 1/2. At this length, every sum of products of heads
/// is a whole number below 2^24, which the tensor cores add without error, though they truncate. The small products of
/// the tails come first in the depth, while the sum is small too.
inline constexpr float split_length = 4000;

template <class Real>
using pair_operand_t = std::conditional_t<std::is_same_v<Real, double>, double, __half>;

template <class Real>
using pair_loop = block::main_loop<pair_operand_t<Real>>;

/// Both operands of a product with sums in Real. An entry of their batch is one chunk of one set's dimensions.
template <class Real>
struct pair_operands {
  using operand = pair_operand_t<Real>;
  static constexpr int run = 8;  ///< coordinates that a thread takes at once

  struct side {
    operand* points;  ///< [entries, count, pitch]
    index_t count;
    summary_table<Real> summaries;
  };

  /// `columns` may pass q's points. With `splits`, a point has three parts.
  pair_operands(spare_memory& memory, const pair_costs& shape, index_t columns, index_t wanted_chunks, bool splits)
      : depth(round_up<index_t>(ceil_div(shape.dimensions, wanted_chunks), run)),
        chunks(ceil_div(shape.dimensions, depth)),
        entries(shape.sets * chunks),
        width(splits ? 3 * depth : depth),
        pitch(round_up<index_t>(width, 32 / sizeof(operand))),
        sides{make_side(memory, shape.n), make_side(memory, columns)} {}

  /// For up to `rows` rows from `first_row` on.
  [[nodiscard]] typename pair_loop<Real>::plan plan(const device_state& device, index_t first_row, index_t rows,
                                                    const block::loop_options& options) const {
    const auto source = [&](const side& of, index_t first, index_t count) {
      const matrix<const operand> points{of.points + first * pitch, smaller(count, of.count - first), width, pitch};
      return block::tile_source<operand>(points).batched(entries, of.count * pitch);
    };
    return {device, source(sides[0], first_row, rows), source(sides[1], 0, sides[1].count), options};
  }

  index_t depth, chunks, entries, width, pitch;
  side sides[2];  ///< p's and q's

 private:
  side make_side(spare_memory& memory, index_t count) const {
    const index_t tiles = ceil_div<index_t>(count, tile_summaries<Real>::size);
    return {memory.take<operand>(entries * count * pitch),
            count,
            {memory.take<tile_summaries<Real>>(entries * tiles), tiles}};
  }
};

/// A team's step on each point of both operands. The Kind of product has `real`, the type of its sums; point_at(column)
/// for q's order; summarize(measures, is_row); and `finds_origins`, if that needs is_origin for q's points.
template <class T, class Kind>
struct write_operand {
  using real = typename Kind::real;
  using operands = pair_operands<real>;
  using measures = point_measures<real>;
  static constexpr int run = operands::run;

  matrix_set<const T> from[2];
  bool is_aligned[2];
  divisor by_count[2], by_chunks;
  const accumulator_t<T>* centres;  ///< [entries, depth], or null
  operands to;
  Kind kind;

  HEDDLE_DEVICE void operator()(index_t at, const gpu_team& team) const {
    const index_t rows = to.entries * to.sides[0].count;
    const int side = at < rows ? 0 : 1;
    const index_t place = at - side * rows;
    const auto [entry, position] = by_count[side].divide(place);
    const auto [b, chunk] = by_chunks.divide(entry);
    const index_t index = side == 0 ? position : kind.point_at(position);
    const bool exists = index < from[side].first.rows;
    const matrix<const T> rest = from[side][b].from(exists ? index : 0, chunk * to.depth);
    const source point{rest.data, rest.column_stride, exists ? count_before(rest.columns, 0, depth()) : 0,
                       is_aligned[side], centres != nullptr && exists ? centres + entry * to.depth : nullptr};

    measures found = measure(point, team);
    if (!exists) found.kind = point_kind::padding;
    if constexpr (Kind::finds_origins) found.is_origin = is_origin(point, side == 1, team);
    auto* const row = to.sides[side].points + place * to.pitch;
    if constexpr (std::is_same_v<real, double>) {
      write_whole(point, team, row, found);
    } else if (to.width > to.depth) {
      write_split(point, team, row, side == 0, found);
    } else {
      write_rounded(point, team, row, found);
    }

    const summary_table<real>& summaries = to.sides[side].summaries;
    if (team.is_leader()) summaries.set(entry, position, kind.summarize(found, side == 0));
    if (position + 1 < to.sides[side].count || team.is_idle) return;
#pragma unroll 1
    for (index_t later = position + 1 + team.teams.lane(); later < summaries.tiles_per_entry * summaries.size;
         later += team.teams.lanes()) {
      summaries.set(entry, later, kind.summarize(measures{point_kind::padding}, side == 0));
    }
  }

 private:
  struct source {
    const T* data;
    index_t stride;
    int size;
    bool is_aligned;
    const accumulator_t<T>* centre;
  };

  [[nodiscard]] HEDDLE_DEVICE int depth() const { return static_cast<int>(to.depth); }

  /// Calls visit(k, coordinates) for each of this thread's runs of the centred point; for zeros unless `is_used`.
  template <class Visit>
  HEDDLE_DEVICE void for_each_run(const source& point, const gpu_team& team, bool is_used, const Visit& visit) const {
#pragma unroll 2
    for (int k = team.teams.lane() * run; k < (team.is_idle ? 0 : depth()); k += team.teams.lanes() * run) {
      const auto raw = thread::packet<T, run>::load_some(point.data + k * point.stride, point.stride,
                                                         is_used ? point.size - k : 0, point.is_aligned);
      thread::packet<accumulator_t<T>, run> centre;
      if (is_used && point.centre != nullptr) centre = centre.load(point.centre + k);
      real x[run];
#pragma unroll
      for (int e = 0; e < run; ++e) x[e] = static_cast<real>(convert<accumulator_t<T>>(raw[e]) - centre[e]);
      visit(k, x);
    }
  }

  static HEDDLE_DEVICE real sum_of_squares(const real (&x)[run]) {
    real sums[2] = {};
#pragma unroll
    for (int e = 0; e < run; ++e) sums[e % 2] += x[e] * x[e];
    return sums[0] + sums[1];
  }

  [[nodiscard]] HEDDLE_DEVICE measures measure(const source& point, const gpu_team& team) const {
    double sum[] = {0};
    for_each_run(point, team, true, [&](int /*k*/, const real(&x)[run]) {
      real largest = 0;
#pragma unroll
      for (const real each : x) largest = std::fmax(largest, std::fabs(each));
      // Squares that underflow must not pass for zeros.
      sum[0] += larger(sum_of_squares(x), largest > 0 ? min_normal : 0);
    });
    team.teams.all_sum(sum);
    const auto squares = static_cast<real>(sum[0]);
    if (std::isnan(squares)) return {point_kind::not_a_number};
    if (squares > measures::max_squares) return {point_kind::huge};
    if (squares < measures::min_squares) return {squares == 0 ? point_kind::zero : point_kind::tiny};
    return {point_kind::plain, 1, squares};
  }

  [[nodiscard]] HEDDLE_DEVICE bool is_origin(const source& point, bool is_asked, const gpu_team& team) const {
    const auto is_set = [&](index_t k) { return convert<accumulator_t<T>>(point.data[k * point.stride]) != 0; };
    const bool may_be = is_asked && point.size > 0 && !is_set(0);
    return team.teams.any(may_be) && team.sum(may_be ? point.size : 0, is_set) == 0 && may_be;
  }

  HEDDLE_DEVICE void write_whole(const source& point, const gpu_team& team, double* row, const measures& found) const {
    for_each_run(point, team, found.kind == point_kind::plain,
                 [&](int k, const real(&x)[run]) { thread::pack<double>(x).store(row + k); });
  }

  /// A row is (tail, head, head), and a column is (whole, tail, head).
  HEDDLE_DEVICE void write_split(const source& point, const gpu_team& team, __half* row, bool is_row,
                                 measures& found) const {
    const bool is_plain = found.kind == point_kind::plain;
    const float factor = is_plain ? split_length * inverse_root(found.squares) : 0;
    found.unit = is_plain ? __frcp_rn(factor) : 0;
    for_each_run(point, team, is_plain, [&](int k, const float (&x)[run]) {
      float others[run];
      float heads[run];
      float tails[run];
#pragma unroll
      for (int e = 0; e < run; ++e) {
        heads[e] = std::rint(x[e] * factor);
        others[e] = is_row ? heads[e] : x[e] * factor;
      }
      const auto head = thread::pack<__half>(heads);
#pragma unroll
      for (int e = 0; e < run; ++e) tails[e] = std::fma(x[e], factor, -convert<float>(head[e]));
      const auto tail = thread::pack<__half>(tails);
      tail.store(row + k + (is_row ? 0 : depth()));
      thread::pack<__half>(others).store(row + k + (is_row ? depth() : 0));
      head.store(row + 2 * depth() + k);
    });
  }

  /// The scale is a power of two, so that 16-bit coordinates lose nothing.
  HEDDLE_DEVICE void write_rounded(const source& point, const gpu_team& team, __half* row, measures& found) const {
    const bool is_plain = found.kind == point_kind::plain;
    const int exponent = (__float_as_int(found.squares) >> 24) - 64 - 13;  // for a length from 2^13 to 2^15
    const float factor = is_plain ? __int_as_float((127 - exponent) << 23) : 0;
    found.unit = is_plain ? __int_as_float((127 + exponent) << 23) : 0;
    float sums[2] = {};
    for_each_run(point, team, is_plain, [&](int k, float (&x)[run]) {
      float rounded[run];
#pragma unroll
      for (float& each : x) each *= factor;
      const auto whole = thread::pack<__half>(x);
      whole.store(row + k);
#pragma unroll
      for (int e = 0; e < run; ++e) {
        rounded[e] = convert<float>(whole[e]);
        x[e] -= rounded[e];
      }
      sums[0] += sum_of_squares(rounded);
      sums[1] += sum_of_squares(x);
    });
    team.teams.all_sum(sums);
    found.squares = sums[0] * found.unit * found.unit;
    found.residual = sums[1] * found.unit * found.unit;
  }

  static constexpr real min_normal = std::numeric_limits<real>::min();
};

/// The scratch for the centre of each set, if the metric does not depend on the origin.
template <class Pairs, class Real>
typename Pairs::real* take_centres(spare_memory& memory, const pair_operands<Real>& operands) {
  return memory.take<typename Pairs::real>(sums_squares<typename Pairs::metric_type> ? operands.entries * operands.depth
                                                                                     : 0);
}

template <class T, class Kind>
static void write_operands(gpu_context& call, const matrix_set<const T>& p, const matrix_set<const T>& q,
                           const pair_operands<typename Kind::real>& to, accumulator_t<T>* centres,
                           bool has_exact_centres, const Kind& kind) {
  constexpr index_t coordinates_per_lane = 16;
  if (centres != nullptr) {
    for_each_index(call, to.entries * to.depth,
                   find_centre<T, accumulator_t<T>>{q, centres, to.chunks * to.depth, has_exact_centres});
  }
  const write_operand<T, Kind> step{{p, q},
                                    {p.rows_align_to(packet_size<T>), q.rows_align_to(packet_size<T>)},
                                    {divisor(to.sides[0].count), divisor(to.sides[1].count)},
                                    divisor(to.chunks),
                                    centres,
                                    to,
                                    kind};
  const bool is_across = q.first.row_stride == 1 && p.first.row_stride == 1;
  const step_teams teams(smaller<index_t>(ceil_div(to.depth, coordinates_per_lane), warp_size), is_across);
  for_each_team(call, to.entries * (to.sides[0].count + to.sides[1].count), teams, step);
}

}  // namespace heddle::detail
