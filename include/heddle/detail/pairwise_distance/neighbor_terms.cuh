#pragma once

#include <cmath>

#include <heddle/core/bad_data.cuh>
#include <heddle/detail/common/sort.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/pairwise_distance/coordinate_run.cuh>
#include <heddle/detail/pairwise_distance/unit_points.cuh>

// Each pair of a point and a neighbour adds a term to the gradients of both. These steps give each point a list of its
// terms. Those of p lie in the order of `indices`, and those of q are the same terms after a stable sort.

namespace heddle::detail {

/// A pair's factors, and the row of its other point. That is the other set's size if there is no such point.
template <class Real, bool HasDistance>
struct alignas(2 * sizeof(Real)) neighbor_term {
  Real weight;
  int other;

  static HEDDLE_HOST_DEVICE neighbor_term of(const pair_factors<Real>& pair, int other) { return {pair.weight, other}; }
  [[nodiscard]] HEDDLE_HOST_DEVICE pair_factors<Real> factors() const { return {weight, 0}; }
};

template <class Real>
struct alignas(packet_bytes) neighbor_term<Real, true> {
  pair_factors<Real> pair;
  int other;

  static HEDDLE_HOST_DEVICE neighbor_term of(const pair_factors<Real>& pair, int other) { return {pair, other}; }
  [[nodiscard]] HEDDLE_HOST_DEVICE pair_factors<Real> factors() const { return pair; }
};

/// The metrics whose slopes take the distance.
template <class Metric>
inline constexpr bool slope_needs_distance = is_one_of<Metric, chebyshev, minkowski>;

template <class Pairs>
using neighbor_term_t = neighbor_term<typename Pairs::real, slope_needs_distance<typename Pairs::metric_type>>;

/// The sizes of a call. Pairs are numbered in the row-major order of `indices`.
struct neighbor_counts {
  neighbor_counts(index_t sets, index_t n, index_t m, index_t k)
      : sets(sets), n(n), m(m), k(k), by_n(larger<index_t>(n, 1)), by_k(larger<index_t>(k, 1)), by_q_lists(m + 1) {}

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t pairs() const { return sets * n * k; }
  /// Each set has a list for each point of q, and then one for the places that no point fills.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t q_lists() const { return sets * (m + 1); }

  index_t sets, n, m, k;
  divisor by_n, by_k, by_q_lists;
};

/// Lists that follow each other, set after set.
template <class Term>
struct term_lists {
  const Term* terms;
  const unsigned* starts;  ///< of each list; null if all have the same `length`
  const unsigned* owners;  ///< the list of each term; null likewise
  index_t count;           ///< of lists
  index_t length;
  divisor by_length, by_set;

  [[nodiscard]] HEDDLE_HOST_DEVICE unsigned start(index_t list) const {
    return starts != nullptr ? starts[list] : static_cast<unsigned>(list * length);
  }
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t owner(unsigned term) const {
    return owners != nullptr ? owners[term] : by_length.divide(term).quotient;
  }
};

/// The largest of its threads' magnitudes, or NaN. The team lies in one warp, all of which calls.
template <class Team, class Real>
HEDDLE_HOST_DEVICE Real team_maximum([[maybe_unused]] const Team& team, Real own) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Team, gpu_team>) {
    for (int bit = 1; bit < team.teams.lanes(); bit *= 2) {
      own = chebyshev{}.add(own, __shfl_xor_sync(all_lanes, own, bit), Real{0});
    }
  }
#endif
  return own;
}

/// A team's step on each pair, which writes its term for p and, unless `keys` is null, its key for the sort.
template <class Pairs, class D, class Index>
struct write_neighbor_term {
  using real = typename Pairs::real;
  using metric = typename Pairs::metric_type;
  using element = typename Pairs::element;
  using term = neighbor_term_t<Pairs>;
  static constexpr int width = run_width<element>;
  /// Whether the team works out the distance again. One of 16 bits is too coarse to divide by.
  static constexpr bool measures = slope_needs_distance<metric> || (std::is_same_v<metric, euclidean> && is_16_bit<D>);

  Pairs pairs;
  row_set<const D> d, dd;
  row_set<const Index> indices;
  neighbor_counts counts;
  fault_sink faults;
  term* terms;
  unsigned *keys, *order;
  bool are_aligned = pairs.p.rows_align_to(width) && pairs.q.rows_align_to(width);

  [[nodiscard]] step_teams teams() const {
    constexpr index_t lane_bytes = 64;  // of each point, which repay a lane's work on finding the pair
    const index_t lanes = pairs.p.first.columns * index_t{sizeof(element)} / lane_bytes;
    return {measures ? smaller<index_t>(lanes, warp_size) : 1, /*across=*/false};
  }

  template <class Team>
  HEDDLE_HOST_DEVICE void operator()(index_t at, const Team& team) const {
    const auto [row, place] = counts.by_k.divide(at);
    const auto [b, i] = counts.by_n.divide(row);
    const index_t index = indices[row][place];
    const bool exists = 0 <= index && index < counts.m;
    const real gradient = convert<real>(dd[row][place]);
    pair_factors<real> pair{};
    if constexpr (measures) {
      // The teams of a warp sum together, so a pair that does not exist takes part, with no coordinates.
      const point one = pairs.p[b].row(i);
      const point other = exists ? pairs.q[b].row(index) : point{};
      if constexpr (slope_needs_distance<metric>) {
        pair = factors_of_norm(one, other, gradient, team);
      } else {
        pair = factors_of(pairs, b, i, index, gradient, length(one, other, convert<real>(d[row][place]), team));
      }
    } else if (exists) {
      real distance = 0;
      if constexpr (is_3d_metric<metric>) {
        distance = length_in_box(pairs.p[b].row(i), pairs.q[b].row(index));
      } else if constexpr (weight_needs_distance<metric>) {
        distance = d[row][place];
      }
      pair = factors_of(pairs, b, i, index, gradient, distance);
    }
    if (!team.is_leader()) return;
    if (!exists && index != -1) faults.report(fault::index, at);
    const index_t j = exists ? index : counts.m;
    terms[at] = term::of(pair, static_cast<int>(j));
    if (keys == nullptr) return;
    keys[at] = static_cast<unsigned>(b * (counts.m + 1) + j);
    order[at] = static_cast<unsigned>(at);
  }

 private:
  using point = strided<const element>;

  /// The Euclidean distance of 16-bit points. Squares of halves stay in float's range, and those of bfloat16 do in
  /// units of the rounded distance.
  template <class Team>
  [[nodiscard]] HEDDLE_HOST_DEVICE float length(const point& one, const point& other, float rounded,
                                                const Team& team) const {
    const float unit = std::is_same_v<element, __half> ? 1 : smaller(larger(rounded, 0x1p-126F), 0x1p126F);
    const float scale = 1 / unit;
    const double squares = team.sum(ceil_div<index_t>(other.size, width), [&](index_t run) {
      const int used = count_before(other.size, run * width, width);
      const auto p = coordinate_run<element>::load_some(&one[run * width], one.stride, used, are_aligned);
      const auto q = coordinate_run<element>::load_some(&other[run * width], other.stride, used, are_aligned);
      float sum = 0;
      HEDDLE_UNROLL
      for (int e = 0; e < width; ++e) {
        const float gap = (convert<float>(p[e]) - convert<float>(q[e])) * scale;
        sum += gap * gap;
      }
      return sum;
    });
    return unit * std::sqrt(static_cast<float>(squares) + static_cast<float>(pairs.metric.eps) * scale * scale);
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE real length_in_box(const point& one, const point& other) const {
    real gaps[3];
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) gaps[k] = k < one.size ? convert<real>(one[k]) - convert<real>(other[k]) : 0;
    pairs.metric.wrap(gaps);
    return rescaled_length(gaps[0], gaps[1], gaps[2]);
  }

  /// For `chebyshev`, as factors_of but with the whole team; and for `minkowski`.
  template <class Team>
  [[nodiscard]] HEDDLE_HOST_DEVICE pair_factors<real> factors_of_norm(const point& one, const point& other,
                                                                      real gradient, const Team& team) const {
    const auto gap = [&](index_t k) { return std::fabs(convert<real>(one[k]) - convert<real>(other[k])); };
    real most = 0;
    team.for_each(other.size, [&](index_t k) { most = chebyshev{}.add(most, gap(k), real{0}); });
    most = team_maximum(team, most);
    if constexpr (std::is_same_v<metric, chebyshev>) {
      const double ties = team.sum(other.size, [&](index_t k) { return gap(k) == most ? 1.0 : 0.0; });
      return {std::isnan(most) ? most : gradient / static_cast<real>(larger(ties, 1.0)), most};
    } else {
      // In units of the largest difference, no power overflows.
      const auto power = static_cast<real>(pairs.metric.power);
      const bool has_unit = most > 0 && most < infinity<real>;
      const double sum =
          team.sum(has_unit ? other.size : 0, [&](index_t k) { return outlined_power(gap(k) / most, power); });
      return factors_of(pairs, 0, 0, 0, gradient, has_unit ? most * pairs.metric.finish(static_cast<real>(sum)) : most);
    }
  }
};

/// What the two steps below read, and where they write the lists of q.
template <class Term>
struct term_transpose {
  neighbor_counts counts;
  const Term* of_p;
  Term* of_q;
  unsigned* starts;

  HEDDLE_HOST_DEVICE void copy(index_t pair, index_t i, index_t to) const {
    of_q[to] = Term::of(of_p[pair].factors(), static_cast<int>(i));
  }
};

/// After the sort, a step on each term and on each list.
template <class Term>
struct list_sorted_terms {
  term_transpose<Term> lists;
  const unsigned *keys, *order;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const neighbor_counts& counts = lists.counts;
    if (at < counts.pairs()) {
      const index_t pair = order[at];
      lists.copy(pair, counts.by_n.divide(counts.by_k.divide(pair).quotient).remainder, at);
    }
    if (at >= counts.q_lists()) return;
    index_t low = counts.by_q_lists.divide(at).quotient * counts.n * counts.k;
    for (index_t high = low + counts.n * counts.k; low < high;) {
      const index_t middle = (low + high) / 2;
      if (keys[middle] < at) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    lists.starts[at] = static_cast<unsigned>(low);
  }
};

/// In place of the sort, a step on each list, which looks through all the terms of its set.
template <class Term>
struct collect_terms {
  term_transpose<Term> lists;
  unsigned* owners;

  HEDDLE_HOST_DEVICE void operator()(index_t list) const {
    const neighbor_counts& counts = lists.counts;
    const auto [b, j] = counts.by_q_lists.divide(list);
    const auto size = static_cast<int>(counts.n * counts.k);
    const Term* const terms = lists.of_p + b * size;
    auto next = static_cast<unsigned>(b * size);
    for (int at = 0; at < size; ++at) next += terms[at].other < static_cast<int>(j) ? 1 : 0;
    lists.starts[list] = next;
    for (int at = 0; at < size; ++at) {
      if (terms[at].other != static_cast<int>(j)) continue;
      lists.copy(b * size + at, counts.by_k.divide(at).quotient, next);
      owners[next++] = static_cast<unsigned>(list);
    }
  }
};

}  // namespace heddle::detail
