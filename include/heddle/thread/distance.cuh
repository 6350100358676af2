#pragma once

#include <cmath>
#include <type_traits>

#include <heddle/core/numeric.cuh>
#include <heddle/functors/metric.cuh>
#include <heddle/functors/periodic_box.cuh>

// A sum of squares, or of higher powers, can overflow or underflow although its root would not. The fast code ignores
// that, and the few distances that it may have spoilt are worked out again from rescaled differences.

namespace heddle {

namespace detail {

template <class Metric>
inline constexpr bool may_need_rescaling = is_one_of<Metric, euclidean, minkowski, orthorhombic_box>;

/// Coordinates that are 0, or whose size lies within these limits, have differences whose squares can be summed.
template <class Real>
struct plain_range {
  static constexpr bool is_float = std::is_same_v<Real, float>;
  static constexpr Real min_coordinate = static_cast<Real>(is_float ? 0x1p-32 : 0x1p-400);
  static constexpr Real max_coordinate = static_cast<Real>(is_float ? 0x1p48 : 0x1p480);
  /// The least difference of two such coordinates, and its square.
  static constexpr Real min_distance = static_cast<Real>(is_float ? 0x1p-55 : 0x1p-452);
  static constexpr Real min_sum = min_distance * min_distance;
  /// Multiplying by it brings any lesser distance into the range, and dividing by it any whose square overflows.
  static constexpr Real step = static_cast<Real>(is_float ? 0x1p96 : 0x1p600);
};

/// Finds whether any of some coordinates lies outside the plain range, in three instructions for each.
template <class Real>
class extreme_finder {
 public:
  HEDDLE_HOST_DEVICE void add(Real coordinate) {
    largest_ = std::fmax(largest_, std::fabs(coordinate));
    smallest_ = smaller(smallest_, rank_by_size(coordinate));
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE bool found() const {
    return largest_ > plain_range<Real>::max_coordinate || smallest_ < rank_by_size(plain_range<Real>::min_coordinate);
  }

 private:
  using bits = std::conditional_t<plain_range<Real>::is_float, std::uint32_t, std::uint64_t>;

  /// Grows with |x|, except that 0 comes last.
  static HEDDLE_HOST_DEVICE bits rank_by_size(Real x) {
    bits raw = 0;
    memcpy(&raw, &x, sizeof raw);
    return 2 * raw - 1;
  }

  Real largest_ = 0;
  bits smallest_ = ~bits{0};
};

/// Whether even coordinates in the plain range may need rescaling under this metric.
template <class Real, class Metric>
HEDDLE_HOST_DEVICE bool has_extreme_parameters([[maybe_unused]] const Metric& metric) {
  if constexpr (std::is_same_v<Metric, euclidean>) {
    extreme_finder<Real> finder;
    finder.add(static_cast<Real>(metric.eps));
    return finder.found() || (static_cast<Real>(metric.eps) == 0 && metric.eps != 0);
  } else {
    return std::is_same_v<Metric, minkowski>;
  }
}

/// The least result of the fast code that no underflow has spoilt. It must also be finite.
template <class Real, class Metric>
HEDDLE_HOST_DEVICE Real min_trusted_distance([[maybe_unused]] const Metric& metric) {
  if constexpr (std::is_same_v<Metric, minkowski>) {
    return metric.finish(plain_range<Real>::min_sum);
  } else {
    return plain_range<Real>::min_distance;
  }
}

template <class Real>
HEDDLE_HOST_DEVICE bool is_trusted(Real value, Real min_trusted) {
  return value >= min_trusted && value < infinity<Real>;
}

/// The slow way, given the fast code's result.
template <class Real, class Metric, class P, class Q>
HEDDLE_HOST_DEVICE Real rescaled_distance(const Metric& metric, const P& p, const Q& q, index_t dimensions,
                                          [[maybe_unused]] Real untrusted) {
  const auto gap = [&](index_t k) { return convert<Real>(p[k]) - convert<Real>(q[k]); };
  if constexpr (is_3d_metric<Metric>) {
    const auto near = [&](int k) { return k < dimensions ? box_access::nearest_image(metric, gap(k), k) : Real{0}; };
    return rescaled_length(near(0), near(1), near(2));
  } else if constexpr (std::is_same_v<Metric, euclidean>) {
    constexpr Real step = plain_range<Real>::step;
    const Real factor = untrusted < 1 ? step : 1 / step;
    double sum = metric.eps * factor * factor;
    HEDDLE_NO_UNROLL
    for (index_t k = 0; k < dimensions; ++k) sum += (gap(k) * factor) * (gap(k) * factor);
    return root(static_cast<Real>(sum)) * (untrusted < 1 ? 1 / step : step);
  } else {
    // No fixed factor suits every power, so this works in units of the largest difference.
    Real unit = 0;
    HEDDLE_NO_UNROLL
    for (index_t k = 0; k < dimensions; ++k) unit = chebyshev{}.add(unit, gap(k), Real{0});
    if (!(unit > 0 && unit < infinity<Real>)) return unit;
    double sum = 0;
    HEDDLE_NO_UNROLL
    for (index_t k = 0; k < dimensions; ++k) sum += metric.add(Real{0}, gap(k) / unit, Real{0});
    return unit * metric.finish(static_cast<Real>(sum));
  }
}

}  // namespace detail

namespace thread {

/// The distance between two points, by direct differences. One thread calls, on the host or the device. It needs no
/// storage and has no barrier.
///
/// With Heddle's own metrics, it overflows or underflows only if the distance itself does. Their sums are in double on
/// the host, and in Real on the GPU.
///
/// @tparam Real The type of the arithmetic and the result: float or double.
/// @tparam Metric A built-in metric, or a class of yours with the members of heddle::squared_euclidean. `cosine`,
///   `correlation` and `hamming` are only options of the calls. A periodic box takes at most 3 dimensions.
/// @tparam P Anything whose `operator[]` gives a floating-point coordinate, such as a pointer or an array.
/// @tparam Q Likewise for the second point.
///
/// ```cpp
/// #include <heddle/thread/distance.cuh>
///
/// // The length of each bond between two atoms, with a thread for each bond.
/// __global__ void bond_lengths(const float* atoms, const int2* bonds, int count, float* lengths) {
///   const int b = blockIdx.x * blockDim.x + threadIdx.x;
///   if (b >= count) return;
///   const int2 ends = bonds[b];
///   lengths[b] = heddle::thread::distance<float>(heddle::euclidean{}, atoms + 3 * ends.x, atoms + 3 * ends.y, 3);
/// }
/// ```
template <class Real, class Metric, class P, class Q>
HEDDLE_HOST_DEVICE Real distance(const Metric& metric, const P& p, const Q& q, index_t dimensions) {
  Real result = 0;
  if constexpr (detail::is_3d_metric<Metric>) {
    const auto gap = [&](int k) { return k < dimensions ? convert<Real>(p[k]) - convert<Real>(q[k]) : Real{0}; };
    result = metric.length(gap(0), gap(1), gap(2));
  } else {
#ifdef __CUDA_ARCH__
    using sum_type = Real;
#else
    using sum_type = std::conditional_t<detail::is_additive<Metric>, double, Real>;
#endif
    sum_type sum = detail::first_sum<Real>(metric);
    HEDDLE_NO_UNROLL
    for (index_t k = 0; k < dimensions; ++k) sum = metric.add(sum, convert<sum_type>(p[k]), convert<sum_type>(q[k]));
    result = static_cast<Real>(detail::finish_finite(metric, static_cast<Real>(sum)));
  }
  if constexpr (detail::may_need_rescaling<Metric>) {
    if (!detail::is_trusted(result, detail::min_trusted_distance<Real>(metric))) {
      return detail::rescaled_distance<Real>(metric, p, q, dimensions, result);
    }
  }
  return result;
}

}  // namespace thread
}  // namespace heddle
