#pragma once

#include <heddle/core/cells.cuh>
#include <heddle/detail/pairwise_distance/problem.cuh>
#include <heddle/thread/distance.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/all_reduce.cuh>

// The distances of scattered pairs, by direct differences.

namespace heddle::detail {

/// A sum whose terms have all underflowed counts as this, so that 0 stands for equal points alone.
template <class Real>
inline constexpr Real vanished_sum = std::numeric_limits<Real>::min();

template <class Real, class Metric, class T>
__device__ __noinline__ Real outlined_rescaling(const Metric& metric, strided<const T> p, strided<const T> q,
                                                Real untrusted) {
  return rescaled_distance(metric, p, q, p.size, untrusted);
}

/// An additive metric's distance from its sum. `points()` gives the two points, if it must be rescaled.
template <class Metric, class Real, class Points>
HEDDLE_DEVICE Real distance_from_sum(const Metric& metric, Real sum, [[maybe_unused]] const Points& points) {
  const Real distance = finish_from_zero(metric, sum);
  if constexpr (may_need_rescaling<Metric>) {
    if (is_trusted(distance, min_trusted_distance<Real>(metric)) || std::isnan(sum)) return distance;
    if (sum == 0 && (std::is_same_v<Metric, minkowski> || !has_extreme_parameters<Real>(metric))) return distance;
    const auto [p, q] = points();
    return outlined_rescaling(metric, p, q, distance);
  } else {
    return distance;
  }
}

template <class T>
struct two_points {
  strided<const T> p, q;
};

/// Works out the pairs that a warp's lanes ask for, each by a group of lanes. A distance depends on its two points
/// alone.
template <class Pairs>
class pair_evaluator {
  using T = typename Pairs::element;
  using real = typename Pairs::real;
  using metric = typename Pairs::metric_type;

 public:
  explicit pair_evaluator(const Pairs& pairs) : pairs(pairs), has_packets_(has_packets(pairs)) {
    const index_t per_lane = has_packets_ ? packets_at_once * packet_size<T> : elements_at_once;
    while (is_additive<metric> && lanes_ < warp_size && lanes_ * per_lane < pairs.p.first.columns) lanes_ *= 2;
  }

  /// How many pairs a warp takes at once.
  [[nodiscard]] int groups() const { return warp_size / lanes_; }

  /// All 32 lanes call. One that wants no distance gets NaN.
  HEDDLE_DEVICE real operator()(bool is_wanted, index_t b, index_t i, index_t j) const {
    const T* const p = &pairs.p[b](i, 0);
    const T* const q = &pairs.q[b](j, 0);
    if constexpr (is_additive<metric>) {
      const real sum = sum_terms(is_wanted, p, q);
      return is_wanted ? distance_from_sum(pairs.metric, sum, [&] { return points_at(p, q); }) : not_a_number<real>;
    } else {
      const two_points<T> both = points_at(p, q);
      return is_wanted ? thread::distance<real>(pairs.metric, both.p, both.q, both.p.size) : not_a_number<real>;
    }
  }

  Pairs pairs;

 private:
  static constexpr int packets_at_once = 4;
  static constexpr int elements_at_once = 8;

  [[nodiscard]] HEDDLE_DEVICE two_points<T> points_at(const T* p, const T* q) const {
    return {{p, pairs.p.first.columns, pairs.p.first.column_stride},
            {q, pairs.q.first.columns, pairs.q.first.column_stride}};
  }

  [[nodiscard]] __device__ __noinline__ real sum_terms(bool is_wanted, const T* p, const T* q) const {
    const int shift = __ffs(lanes_) - 1;
    real result = 0;
#pragma unroll 1
    for (unsigned left = 0; (left = __ballot_sync(all_lanes, int{is_wanted})) != 0;) {
      // Group g takes the g-th request. Groups of one lane take their own.
      unsigned later = lanes_ == 1 ? left & 1U << lane_id() : left;
      for (int skipped = lanes_ == 1 ? 0 : lane_id() >> shift; skipped > 0; --skipped) later &= later - 1;
      const int source = __ffs(static_cast<int>(later)) - 1;
      const two_points<T> both = points_at(warp::permute(p, source), warp::permute(q, source));
      const index_t size = source >= 0 ? both.p.size : 0;
      const double own = has_packets_ ? own_share<packet_size<T>, packets_at_once>(both, size)
                                      : own_share<1, elements_at_once>(both, size);
      const auto sum = static_cast<real>(warp::all_sum(own, warp::lane_group{lanes_}));
      const int first_lane = lanes_ == 1 ? lane_id() : __popc(left & ((1U << lane_id()) - 1)) << shift;
      const real answer = warp::permute(sum, first_lane);
      if (is_wanted && first_lane < warp_size) {
        result = answer;
        is_wanted = false;
      }
    }
    return result;
  }

  /// Short sums are added up in double, whose error does not grow with the dimensions.
  template <int Wide, int AtOnce>
  [[nodiscard]] HEDDLE_DEVICE double own_share(const two_points<T>& both, index_t size) const {
    const int step = lanes_ * Wide;
    double total = 0;
    bool differs = false;
#pragma unroll 1
    for (index_t k = (lane_id() & (lanes_ - 1)) * Wide; k < size; k += AtOnce * step) {
      const int left = count_before(size, k, AtOnce * step);
      thread::packet<T, Wide> p[AtOnce];
      thread::packet<T, Wide> q[AtOnce];
#pragma unroll
      for (int n = 0; n < AtOnce; ++n) {
        if (n * step >= left) continue;
        p[n] = p[n].load(both.p.data + (k + n * step) * (Wide > 1 ? 1 : both.p.stride));
        q[n] = q[n].load(both.q.data + (k + n * step) * (Wide > 1 ? 1 : both.q.stride));
      }
      real sum = 0;
      for_each_cell<AtOnce, Wide>([&](int n, int e) {
        sum = pairs.metric.add(sum, convert<real>(p[n][e]), convert<real>(q[n][e]));
        if constexpr (may_need_rescaling<metric>) differs |= convert<real>(p[n][e]) != convert<real>(q[n][e]);
      });
      total += sum;
    }
    return differs && total == 0 ? vanished_sum<real> : total;
  }

  int lanes_ = 1;
  bool has_packets_;
};

}  // namespace heddle::detail
