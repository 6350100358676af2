#pragma once

#include <heddle/detail/pairwise_distance/single_pairs.cuh>
#include <heddle/detail/pairwise_distance/unit_points.cuh>

// A distance as sums over its coordinates, which several lanes or blocks may share.

namespace heddle::detail {

/// The sums that a pair's coordinates add up to.
template <class Real, class Metric>
struct pair_sums {
  static constexpr int count = 1;
  static constexpr int max_run = 128;                                            ///< terms that one float sum may have
  static constexpr int first_rescaled = may_need_rescaling<Metric> ? 0 : count;  ///< sums that must not vanish

  Real sums[count] = {};

  HEDDLE_DEVICE void add(const Metric& metric, Real p, Real q) { sums[0] = metric.add(sums[0], p, q); }

  /// Whether that sum depends on each point. A square works out one that does not only in its first row or column.
  static constexpr HEDDLE_DEVICE bool depends_on_p(int /*sum*/) { return true; }
  static constexpr HEDDLE_DEVICE bool depends_on_q(int /*sum*/) { return true; }

  /// Whether these coordinates' term of a sum would not be 0, but for underflow.
  static HEDDLE_DEVICE bool has_term(int /*sum*/, Real p, Real q) { return p != q; }

  template <class Points>
  [[nodiscard]] HEDDLE_DEVICE Real finish(const Metric& metric, const Points& points) const {
    return distance_from_sum(metric, sums[0], points);
  }
};

/// The cosine in one pass over the points, from p.q, p.p and q.q.
template <class Real>
struct pair_sums<Real, cosine> {
  static constexpr int count = 3;
  static constexpr int max_run = 64;
  static constexpr int first_rescaled = 1;

  Real sums[count] = {};

  HEDDLE_DEVICE void add(cosine /*metric*/, Real p, Real q) {
    sums[0] += p * q;
    sums[1] += p * p;
    sums[2] += q * q;
  }

  static constexpr HEDDLE_DEVICE bool depends_on_p(int sum) { return sum != 2; }
  static constexpr HEDDLE_DEVICE bool depends_on_q(int sum) { return sum != 1; }

  static HEDDLE_DEVICE bool has_term(int sum, Real p, Real q) { return (sum == 1 ? p : q) != 0; }

  template <class Points>
  [[nodiscard]] HEDDLE_DEVICE Real finish(cosine /*metric*/, const Points& points) const {
    if (sums[1] == 0 || sums[2] == 0 || std::isnan(sums[1] + sums[2])) return not_a_number<Real>;
    if (!is_trusted(smaller(sums[1], sums[2]), plain_range<Real>::min_sum) ||
        !is_trusted(sums[1] + sums[2], plain_range<Real>::min_sum)) {
      return rescaled(points());
    }
    if (sums[0] == sums[1] && sums[0] == sums[2]) return 0;
    return larger(1 - sums[0] * inverse_root(sums[1]) * inverse_root(sums[2]), Real{0});
  }

 private:
  template <class T>
  static __device__ __noinline__ Real rescaled(two_points<T> both) {
    const unit_point<T> p(both.p, false, solo_team{});
    const unit_point<T> q(both.q, false, solo_team{});
    const auto gap = [&](index_t k) { return __dsub_rn(p[k], q[k]); };
    return static_cast<Real>(solo_team{}.sum(both.p.size, [&](index_t k) { return gap(k) * gap(k); }) / 2);
  }
};

template <class Metric>
inline constexpr bool has_pair_sums = is_additive<Metric> || std::is_same_v<Metric, cosine>;

}  // namespace heddle::detail
