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
__device__ __noinline__ Real outlined_rescaling(Metric metric, strided<const T> p, strided<const T> q, Real untrusted) {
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
  explicit pair_evaluator(const Pairs& pairs)
      : pairs(pairs),
        layout_{pairs.p.first.columns, pairs.p.first.column_stride, pairs.q.first.column_stride, 1,
                detail::has_packets(pairs)} {
    // Eight lanes read whole cache lines of packets. More only pay for long points.
    const auto per_lane = [&] {
      return layout_.has_packets ? packets_at_once * packet_size<T> * (layout_.lanes < 8 ? 1 : 8) : elements_at_once;
    };
    while (is_additive<metric> && layout_.lanes < warp_size && layout_.lanes * per_lane() < layout_.size) {
      layout_.lanes *= 2;
    }
  }

  /// How many pairs a warp takes at once.
  [[nodiscard]] int groups() const { return warp_size / layout_.lanes; }

  [[nodiscard]] HEDDLE_DEVICE bool has_packets() const { return layout_.has_packets; }

  /// All 32 lanes call. One that wants no distance gets NaN.
  HEDDLE_DEVICE real operator()(bool is_wanted, index_t b, index_t i, index_t j) const {
    const T* const p = &pairs.p[b](i, 0);
    const T* const q = &pairs.q[b](j, 0);
    if constexpr (is_additive<metric>) {
      return layout_.has_packets ? work_out<packet_size<T>, packets_at_once>(layout_, pairs.metric, is_wanted, p, q)
                                 : work_out<1, elements_at_once>(layout_, pairs.metric, is_wanted, p, q);
    } else {
      const two_points<T> both = layout_.points_at(p, q);
      return is_wanted ? thread::distance<real>(pairs.metric, both.p, both.q, both.p.size) : not_a_number<real>;
    }
  }

  Pairs pairs;

 private:
  static constexpr int packets_at_once = 4;
  static constexpr int elements_at_once = 8;

  struct layout {
    index_t size, p_stride, q_stride;
    int lanes;
    bool has_packets;

    [[nodiscard]] HEDDLE_DEVICE two_points<T> points_at(const T* p, const T* q) const {
      return {{p, size, p_stride}, {q, size, q_stride}};
    }
  };

  /// The lane that has `rank` of the votes below it.
  static HEDDLE_DEVICE int voter(unsigned votes, int rank) {
    int lane = 0;
#pragma unroll
    for (int bit = warp_size / 2; bit > 0; bit /= 2)
      lane += __popc(votes << (warp_size - lane - bit)) <= rank ? bit : 0;
    return lane;
  }

  /// Its arguments are values, since a function that is not inlined reads a kernel's parameters slowly.
  template <int Wide, int AtOnce>
  static __device__ __noinline__ real work_out(layout of, metric each, bool is_wanted, const T* p, const T* q) {
    const unsigned votes = __ballot_sync(all_lanes, int{is_wanted});
    const int shift = __ffs(of.lanes) - 1;
    // The requests move to the first lanes, unless each lane works out its own.
    const int rank = shift == 0 ? lane_id() : __popc(votes & ((1U << lane_id()) - 1));
    const int asker = shift == 0 ? lane_id() : voter(votes, lane_id());
    real result = 0;
#pragma unroll 1
    for (int first = 0; first < __popc(votes); first += warp_size >> shift) {
      const int request = first + (lane_id() >> shift);
      const int from = warp::permute(asker, request);
      const T* const these = warp::permute(p, from);
      const T* const those = warp::permute(q, from);
      const bool exists = shift == 0 ? is_wanted : request < __popc(votes);
      const index_t size = exists ? of.size : 0;
      const real own = own_share<Wide, AtOnce>(of, each, these, those, size);
      const real answer = warp::permute(warp::all_sum(own, warp::lane_group{of.lanes}), (rank - first) << shift);
      if (rank >= first) result = answer;
    }
    return is_wanted ? distance_from_sum(each, result, [&] { return of.points_at(p, q); }) : not_a_number<real>;
  }

  /// Short sums are added up in double, whose error does not grow with the dimensions.
  template <int Wide, int AtOnce>
  static HEDDLE_DEVICE real own_share(const layout& of, const metric& each, const T* these, const T* those,
                                      index_t size) {
    const int first = (lane_id() & (of.lanes - 1)) * Wide;
    const int step = of.lanes * Wide;
    const index_t p_stride = Wide > 1 ? 1 : of.p_stride;
    const index_t q_stride = Wide > 1 ? 1 : of.q_stride;
    these += first * p_stride;
    those += first * q_stride;
    double total = 0;
    bool differs = false;
#pragma unroll 1
    for (index_t left = size - first; left > 0; left -= AtOnce * step) {
      const int used = count_before(left, 0, AtOnce * step);
      thread::packet<T, Wide> p[AtOnce];
      thread::packet<T, Wide> q[AtOnce];
#pragma unroll
      for (int n = 0; n < AtOnce; ++n) {
        if (n * step < used) {
          p[n] = p[n].load(these);
          q[n] = q[n].load(those);
        }
        // Opaque steps keep the compiler from holding an offset for each load.
        these += opaque(step * p_stride);
        those += opaque(step * q_stride);
      }
      real sum = 0;
      for_each_cell<AtOnce, Wide>([&](int n, int e) {
        sum = each.add(sum, convert<real>(p[n][e]), convert<real>(q[n][e]));
        if constexpr (may_need_rescaling<metric>) differs |= convert<real>(p[n][e]) != convert<real>(q[n][e]);
      });
      total += sum;
    }
    return differs && total == 0 ? vanished_sum<real> : static_cast<real>(total);
  }

  layout layout_;
};

}  // namespace heddle::detail
