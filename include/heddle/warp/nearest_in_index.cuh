#pragma once

#include <heddle/functors/spatial_index.cuh>
#include <heddle/thread/distance.cuh>
#include <heddle/warp/top_k.cuh>

namespace heddle {
namespace detail {

template <class Metric>
inline constexpr bool is_periodic = is_one_of<Metric, orthorhombic_box, triclinic_box>;

/// Whether a box of points has a lower bound under this metric.
template <class Metric>
inline constexpr bool suits_index =
    sums_squares<Metric> || is_one_of<Metric, manhattan, chebyshev> || is_periodic<Metric>;

/// Distances from one point, with the bits that the calls on pairs give, and lower bounds on those.
template <class Real, class Metric>
class distances_from {
  using position = cuda::std::array<Real, 3>;

 public:
  HEDDLE_DEVICE distances_from(const Real (&point)[3], const Metric& metric)
      : p_(point), metric_(metric), has_plain_zero_(!has_extreme_parameters<Real>(metric)) {}

  [[nodiscard]] HEDDLE_DEVICE Real to(const Real (&q)[3]) const {
    const Real result = unscaled(q);
    if constexpr (may_need_rescaling<Metric>) {
      const bool is_same = (int{p_[0] == q[0]} & int{p_[1] == q[1]} & int{p_[2] == q[2]} & int{has_plain_zero_}) != 0;
      if (!is_trusted(result, plain_range<Real>::min_distance) && !is_same) return rescaled(q, result);
    }
    return result;
  }

  /// It is exact for a box that is one point, so that the search can pass over copies by their indices.
  [[nodiscard]] HEDDLE_DEVICE Real bound(const bounding_box<Real>& box) const {
    Real near[3];
    Real result = 0;
    if constexpr (is_periodic<Metric>) {
      // The triangle inequality, with room for the rounding of an image, which grows with the coordinates.
      Real half[3];
      Real size = 0;
#pragma unroll
      for (int k = 0; k < 3; ++k) {
        half[k] = (box.high[k] - box.low[k]) / 2;
        near[k] = box.low[k] + half[k];
        size += std::fabs(p_[k]) + std::fabs(near[k]) + half[k];
      }
      const Real radius = std::sqrt(half[0] * half[0] + half[1] * half[1] + half[2] * half[2]);
      const Real room = 32 * epsilon * size + plain_range<Real>::min_distance;
      result = to(near) - (is_point(box) ? 0 : radius + room);
    } else {
#pragma unroll
      for (int k = 0; k < 3; ++k) near[k] = std::fmin(std::fmax(p_[k], box.low[k]), box.high[k]);
      // Every rounding is monotonic, except across the two ends of the range in which nothing is rescaled.
      result = unscaled(near);
      if constexpr (may_need_rescaling<Metric>) {
        if (result < plain_range<Real>::min_distance) result = 0;
        if (!(result < far)) {
          result = to(near);
          if (result < 4 * far && !is_point(box)) result /= 2;
        }
      }
    }
    return std::fmax(result, -infinity<Real>);
  }

 private:
  static constexpr Real epsilon = std::numeric_limits<Real>::epsilon();
  static constexpr Real far = static_cast<Real>(plain_range<Real>::is_float ? 0x1p63 : 0x1p511);  ///< half that range

  static HEDDLE_DEVICE bool is_point(const bounding_box<Real>& box) {
    return box.low[0] == box.high[0] && box.low[1] == box.high[1] && box.low[2] == box.high[2];
  }

  [[nodiscard]] HEDDLE_DEVICE Real unscaled(const Real (&q)[3]) const {
    if constexpr (is_periodic<Metric>) {
      return metric_.length(p_[0] - q[0], p_[1] - q[1], p_[2] - q[2]);
    } else {
      Real sum = 0;
#pragma unroll
      for (int k = 0; k < 3; ++k) sum = metric_.add(sum, p_[k], q[k]);
      return finish_from_zero(metric_, sum);
    }
  }

  [[nodiscard]] HEDDLE_DEVICE Real rescaled(const Real (&q)[3], Real untrusted) const {
    return rescale(metric_, {p_[0], p_[1], p_[2]}, {q[0], q[1], q[2]}, untrusted);
  }

  static __device__ __noinline__ Real rescale(Metric metric, position p, position q, Real untrusted) {
    return rescaled_distance(metric, p, q, 3, untrusted);
  }

  const Real (&p_)[3];
  const Metric& metric_;
  bool has_plain_zero_;  ///< whether equal points need no rescaling
};

/// The lane with the least value among those that take part, or -1. Nearly equal values go to the lower lane.
HEDDLE_DEVICE int lane_with_least(float value, bool takes_part) {
  const int bits = __float_as_int(value);
  const int rank = (bits ^ (bits >> 31 & INT32_MAX)) & -warp_size;
  const int least = warp::all_min(takes_part ? rank | lane_id() : INT32_MAX);
  return least == INT32_MAX ? -1 : least & (warp_size - 1);
}

}  // namespace detail

namespace warp {

/// Offers a heddle::warp::top_k the points of an index that are nearest to one position. The list ends up as if it had
/// been offered every point of set `set` for which `keeps(row of q)` holds, with its distance and its row. The search
/// passes over the parts of the index that cannot enter the list. Call finish() on the list before reading it.
///
/// All 32 lanes call with the same arguments, and the list must be the whole warp's. It needs no storage but the
/// list's, and has no barrier beyond the warp.
///
/// The index must have been built without a periodic cell; for periodic distances, pass a box as the metric.
/// Coordinates of `position` beyond the points' dimensions must be 0. A position with a NaN, or a set that does not
/// exist, offers nothing.
///
/// @tparam Real The type of the index's coordinates.
/// @tparam Metric `euclidean`, `squared_euclidean`, `manhattan`, `chebyshev`, `orthorhombic_box` or `triclinic_box`.
/// @tparam Keeps A function from an `int` to a `bool`. It may not wait for other lanes.
///
/// ```cpp
/// #include <heddle/warp/nearest_in_index.cuh>
///
/// // The rows of the 8 points that are nearest to each probe, with a block of 32 threads for each probe.
/// __global__ void eight_nearest(heddle::spatial_index<float> index, const float3* probes, int* rows) {
///   const float3 at = probes[blockIdx.x];
///   heddle::warp::top_k<float> list(8);
///   heddle::warp::nearest_in_index(list, index, {at.x, at.y, at.z}, 0, heddle::euclidean{}, [](int) { return true; });
///   list.finish();
///   list.for_each([&](int place, heddle::warp::candidate<float> each) {
///     rows[blockIdx.x * 8 + place] = each.is_empty() ? -1 : each.index;
///   });
/// }
/// ```
template <class Real, class Metric, class Keeps>
HEDDLE_DEVICE void nearest_in_index(top_k<Real>& list, const spatial_index<Real>& index, const Real (&position)[3],
                                    index_t set, const Metric& metric, const Keeps& keeps) {
  using namespace detail;
  using tree_type = index_tree<Real>;
  using item = candidate<Real>;
  static_assert(suits_index<Metric>,
                "heddle::warp::nearest_in_index: the metric must be euclidean, squared_euclidean, manhattan, chebyshev "
                "or a periodic box");
  if (set < 0 || set >= index.sets() || std::isnan(position[0]) || std::isnan(position[1]) || std::isnan(position[2]))
    return;
  const tree_type& tree = index_access::tree(index);
  const place_range places = tree.sets[set].places;
  if (places.first >= places.end) return;
  const distances_from<Real, Metric> distance(position, metric);

  // Each lane holds the best that one sibling could offer, and the warp goes to the nearest first.
  const int top = tree.height_over(places);
  int height = top;
  int first = places.first >> tree_type::bits * height & -tree_type::fan_out;
  item saved[tree_type::max_height + 1];
  item own;
#pragma unroll 1
  for (bool is_new = true;;) {
    if (is_new) {
      own = {};
      if (tree.covers_any(height, first + lane_id(), places)) {
        const bounding_box<Real> box = tree.box(height, first + lane_id());
        own = {distance.bound(box), box.least_index};
      }
    }
    const int chosen = lane_with_least(static_cast<float>(own.value), own < list.last());
    if (chosen == lane_id()) own = {};
    is_new = chosen >= 0 && height > 1;
    if (is_new) {
      saved[height--] = own;
      first = (first + chosen) * tree_type::fan_out;
    } else if (chosen >= 0) {
      const int place = (first + chosen) * tree_type::fan_out + lane_id();
      const indexed_point<Real> point = tree.points[smaller(place, places.end - 1)];
      const Real value = distance.to(point.position);
      const bool counts = tree.covers_any(0, place, places) && keeps(point.index);
      list.offer({counts ? value : not_a_number<Real>, point.index});
      if (list.last().is_empty()) top_k_access::finish_if_full(list);
    } else if (height < top) {
      own = saved[++height];
      first = first >> tree_type::bits & -tree_type::fan_out;
    } else {
      return;
    }
  }
}

}  // namespace warp
}  // namespace heddle
