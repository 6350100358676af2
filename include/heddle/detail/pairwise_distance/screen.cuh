#pragma once

#include <heddle/detail/pairwise_distance/expansion.cuh>

// The first half of screen and refine. One product of points that are rounded to half gives each pair a score, from
// which a lower bound on its signed distance follows. A thread's 64 scores in a row of a tile are one group, or four
// small ones. The first pass keeps the two least of each group, which nearly always names the few pairs that must be
// worked out. If it does not, a second pass marks every pair that might be near.

namespace heddle::detail {

inline constexpr int screen_columns = tile_summaries<float>::size;
inline constexpr int scores_in_thread = large_group;
inline constexpr int threads_in_row = screen_columns / scores_in_thread;

/// The first pass's two least scores of a group. The low bits of the first are its member.
struct alignas(8) least_scores {
  float first, second;

  [[nodiscard]] HEDDLE_DEVICE int member() const { return __float_as_int(first) & (large_group - 1); }
};

/// Deals q's points to the groups, so that neither adjacent ones nor those of any period share one.
struct group_order {
  unsigned groups;
  int size;  ///< of a group

  /// It may lie past q's last.
  [[nodiscard]] HEDDLE_DEVICE int point_of(unsigned group, unsigned member) const {
    const unsigned turned = group + __umulhi(member * member * 0x9e3779b9U, groups);
    return static_cast<int>(member * groups + (turned < groups ? turned : turned - groups));
  }

  /// A thread holds two adjacent columns of every eight.
  [[nodiscard]] HEDDLE_DEVICE int point_at(unsigned column) const {
    const unsigned own = column % screen_columns;
    const unsigned place = column - own + own % 8 / 2 * scores_in_thread + own / 8 * 2 + own % 2;
    return point_of(place >> (__ffs(size) - 1), place & (size - 1));
  }
};

/// The kind of product that gives scores: a column's offset, plus the two scales times the product. A row's offset is
/// its squared length, and its limit the length of its residual. A column's limit is 1 for a point at the origin.
template <class Metric>
struct screen_bound {
  using real = float;
  static constexpr bool expands = sums_squares<Metric>;
  static constexpr bool finds_origins = true;

  group_order order;
  float sign;
  float error;  ///< of the sums, as a share of |p|^2 + |q|^2
  Metric metric;

  [[nodiscard]] HEDDLE_DEVICE index_t point_at(index_t column) const {
    return order.point_at(static_cast<unsigned>(column));
  }

  [[nodiscard]] HEDDLE_DEVICE point_summary<float> summarize(const point_measures<float>& point, bool is_row) const {
    return is_row ? summarize_row(point) : summarize_column(point);
  }

  /// Only a pair with a score up to this can come before or tie with a signed distance `last`.
  [[nodiscard]] HEDDLE_DEVICE float threshold(const point_summary<float>& row, float last) const {
    const float length = std::sqrt(row.offset) * 1.001F;
    if (!std::isfinite(row.limit) || last == infinity<float>) return infinity<float>;
    if constexpr (expands) {
      // By the triangle inequality, rounding moves a distance by at most the two residuals. That of q is a share of
      // its length, which is at most that of p plus the distance.
      const float distance = smaller(true_distance(sign * last), 0x1p53F);
      const float reach = larger(distance + sign * (row.limit + rounding * (length + distance) + 4 * tiny), 0.F);
      if (!(reach * reach + row.offset < 0x1p104F))
        return sign > 0 || row.offset > 0x1p102F ? infinity<float> : -0x1p98F;
      return sign * (reach * reach - row.offset) + error * row.offset + member_bits * (reach * reach + row.offset);
    } else {
      const float score = last * inverse_root(row.offset);
      return std::fmax(score + (member_bits + rounding) * std::fabs(score), -0x1p120F);
    }
  }

 private:
  static constexpr float rounding = 0x1.04p-11F;  ///< the most of a point's length that half and the centring take
  static constexpr float member_bits = 0x1p-16F;  ///< the share of a score that they replace, with room to spare
  static constexpr float tiny = 0x1p-49F;         ///< more than the length of a point that is not in the operand
  static constexpr float far_score = 0x1p126F;
  static constexpr float refined_error = 4e-5F;  ///< of a direct distance, and of the arithmetic here

  /// A row with no score has an infinite limit, or NaN if it has no distance either.
  [[nodiscard]] HEDDLE_DEVICE point_summary<float> summarize_row(const point_measures<float>& point) const {
    if (point.kind == point_kind::not_a_number) return {0, 0, not_a_number<float>};
    if (point.kind == point_kind::huge || (!expands && point.kind != point_kind::plain)) return {0, 0, infinity<float>};
    const float factor = expands ? -2 : inverse_root(point.squares);
    return {sign * factor * point.unit, point.squares, std::sqrt(point.residual) * 1.001F};
  }

  [[nodiscard]] HEDDLE_DEVICE point_summary<float> summarize_column(const point_measures<float>& point) const {
    if (point.kind == point_kind::huge) return {0, expands ? sign * far_score : -far_score, 0};
    if (point.kind == point_kind::not_a_number || point.kind == point_kind::padding) return {0, far_score, 0};
    // The tiny parts also keep a score from being 0, which its member would make subnormal.
    const float offset = expands ? (sign - error) * point.squares - tiny * tiny
                                 : -(2 * rounding + error + refined_error) * std::sqrt(point.squares) - tiny;
    return {point.unit, offset, point.is_origin ? 1.F : 0.F};
  }

  /// The Euclidean distance up to which, or from which, a pair may get that value.
  [[nodiscard]] HEDDLE_DEVICE float true_distance(float value) const {
    const float loose = value * (1 + sign * refined_error);
    if constexpr (std::is_same_v<Metric, euclidean>) {
      return metric.eps == 0 ? loose : std::sqrt(larger(loose * loose - static_cast<float>(metric.eps), 0.F));
    } else {
      return std::sqrt(std::is_same_v<Metric, half_squared_euclidean> ? 2 * loose : loose);
    }
  }
};

/// What the first refinement leaves of a span of a row.
struct alignas(8) open_span {
  static constexpr int no_slot = -1;

  float threshold = not_a_number<float>;  ///< for the second pass; NaN if nothing is left
  int slot = no_slot;                     ///< among the heavy spans, if it is one
};

/// What the passes and the refinement of a band share.
struct screen_state {
  struct counters {
    unsigned long long ambiguous;  ///< groups that were taken whole
    unsigned heavy;                ///< spans that asked for a slot
    int needs_marks;
  };

  /// [sets, rows, groups]: least_scores, and after a second pass a bit for each member.
  std::uint64_t* groups;
  std::uint64_t* origins;  ///< [sets, groups]: a bit for each member that lies at the origin; from the second pass
  open_span* open;         ///< [sets, rows, spans]
  counters* totals;
  index_t rows, groups_in_row, spans;
  divisor by_span_groups;
};

struct screen_epilogue {
  using real = float;
  using state = absent;

  screen_state band;
  bool has_small_groups, marks;

  [[nodiscard]] HEDDLE_DEVICE bool is_needed() const {
    if (marks) return band.totals->needs_marks != 0;
    if (blockIdx.x == 0 && thread_id() == 0) *band.totals = {};
    return true;
  }

  template <class Sums>
  HEDDLE_DEVICE void operator()(const product_tile<float>& tile, Sums& sums, state /*none*/) const {
    sums.zip([](float& sum, const point_summary<float>& row, float scale,
                float offset) { sum = std::fma(sum * scale, row.scale, offset); },
             tile.rows, tile.columns.scales, tile.columns.offsets);
    const index_t group = (tile.place.first_column() / scores_in_thread + lane_id() % threads_in_row) *
                          (has_small_groups ? small_groups : 1);
    if (marks && tile.place.first_row() == 0 && fragments::row(0) == 0) note_origins(tile, group);
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      const index_t i = tile.place.first_row() + fragments::row(r);
      const index_t row = tile.place.entry() * band.rows + i;
      const auto score = [&](int at) { return fragments::own(sums)[at / 2 * 4 + 2 * r + at % 2]; };
      if (i >= band.rows) break;
      std::uint64_t* const to = band.groups + row * band.groups_in_row + group;
      if (marks) {
        const open_span& span = band.open[row * band.spans + band.by_span_groups.divide(group).quotient];
        store_bits(to, mark(score, span.threshold));
      } else if (has_small_groups) {
        store_small(to, [&](int part) {
          return find_least<4>([&](int member) { return score(part * small_group + member); });
        });
      } else {
        *to = find_least<8>(score);
      }
    }
  }

 private:
  static constexpr int small_groups = scores_in_thread / small_group;

  template <class Part>
  static HEDDLE_DEVICE void store_small(std::uint64_t* to, const Part& part) {
#pragma unroll
    for (int at = 0; at < small_groups; at += 2) *reinterpret_cast<ulonglong2*>(to + at) = {part(at), part(at + 1)};
  }

  /// A bit for each of a thread's scores in a row.
  HEDDLE_DEVICE void store_bits(std::uint64_t* to, std::uint64_t bits) const {
    if (has_small_groups) {
      store_small(to, [&](int part) { return bits >> part * small_group & ((1U << small_group) - 1); });
    } else {
      *to = bits;
    }
  }

  HEDDLE_DEVICE void note_origins(const product_tile<float>& tile, index_t group) const {
    std::uint64_t bits = 0;
#pragma unroll 1
    for (int at = 0; at < scores_in_thread; ++at) {
      if (tile.columns.limits[fragments::column_of(at / 2 * 4 + at % 2)] != 0) bits |= std::uint64_t{1} << at;
    }
    store_bits(band.origins + tile.place.entry() * band.groups_in_row + group, bits);
  }

  template <class Score>
  static HEDDLE_DEVICE std::uint64_t mark(const Score& score, float threshold) {
    unsigned words[2] = {};
#pragma unroll
    for (int member = 0; member < scores_in_thread; ++member) {
      if (score(member) <= threshold) words[member / 32] |= 1U << member % 32;
    }
    return std::uint64_t{words[1]} << 32 | words[0];
  }

  /// With the members in a square, the least lies in the least row and the least column, and the second least is the
  /// second of the rows or of the columns. That takes a third fewer instructions than a running pair.
  /// It returns the bits of a least_scores.
  template <int Side, class Score>
  static HEDDLE_DEVICE std::uint64_t find_least(const Score& score) {
    const auto least_lines = [&](int across, int along) {
      least_scores found{};
#pragma unroll
      for (int line = 0; line < Side; ++line) {
        float least = score(line * across);
#pragma unroll
        for (int at = 1; at < Side; ++at) least = std::fmin(least, score(line * across + at * along));
        least = __int_as_float((__float_as_int(least) & -large_group) | line * across);
        const float loser = std::fmax(found.first, least);
        found.second = line < 2 ? loser : std::fmin(found.second, loser);
        found.first = line == 0 ? least : std::fmin(found.first, least);
      }
      return found;
    };
    const least_scores rows = least_lines(Side, 1);
    const least_scores columns = least_lines(1, Side);
    const float first = __int_as_float(__float_as_int(rows.first) | columns.member());
    const float second = std::fmax(std::fmin(rows.second, columns.second), first);
    return std::uint64_t{__float_as_uint(second)} << 32 | __float_as_uint(first);
  }
};

}  // namespace heddle::detail
