// Sets of points for the calls on pairs, and their distances in double.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <heddle/core/view.cuh>
#include <heddle/functors/metric.cuh>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/problem.cuh"

namespace bench {

/// How points lie. The noise is uniform within `spread`, except where it is said to be Gaussian.
enum class arrangement : std::uint8_t {
  box,             ///< noise alone
  corners,         ///< dealt out in turn to clusters that lie 1 apart along each axis
  mixture,         ///< Gaussian noise around centres that are drawn from a standard Gaussian
  outlier,         ///< a box, whose first point is 10^4 times as far out
  zeros,           ///< a box, in which one point in 50 is zero
  plummer,         ///< a star cluster, whose core has radius `spread` and whose density falls as 1 / r^5
  sphere,          ///< the surface of one of radius `spread`
  curve,           ///< Gaussian noise along a smooth curve, in order
  shuffled_curve,  ///< the same points in a random order
};

/// A distribution of points. All sets that are drawn from it have the same centres, or the same curve.
struct cloud {
  arrangement kind = arrangement::box;
  float spread = 1;
  index_t clusters = 1;
  const char* description = "";
  float origin = 0;  ///< of a box
};

/// The coordinates of a row-major set. Only exact products feed sums here, so that the host gets the device's bits.
struct cloud_coordinates {
  cloud shape;
  random_bits bits;
  index_t points;
  index_t dimensions;

  __host__ __device__ float operator()(index_t position) const {
    const float noise = uniform{bits, -shape.spread, shape.spread}(position);
    if (shape.kind == arrangement::box) return shape.origin + noise;
    const index_t point = position / dimensions;
    const index_t axis = position % dimensions;
    const random_bits choices{bits.seed + 500};
    switch (shape.kind) {
      case arrangement::corners:
        return static_cast<float>(common().below(2, point % shape.clusters * dimensions + axis)) + noise;
      case arrangement::mixture:
        return blurred(gaussian(common()(choices.below(shape.clusters, point) * dimensions + axis)), position);
      case arrangement::outlier:
        return point == 0 ? 1e4f * noise : noise;
      case arrangement::zeros:
        return choices.below(50, point) == 0 ? 0 : noise;
      case arrangement::plummer:
        return at_radius(1 / std::sqrt(std::pow(static_cast<double>(choices(point) >> 12) * 0x1p-52, -2. / 3) - 1),
                         position);
      case arrangement::sphere:
        return at_radius(1, position);
      default:
        return on_curve(shape.kind == arrangement::curve ? point : shuffled(point), axis);
    }
  }

 private:
  /// The sequence that all sets share.
  __host__ __device__ static random_bits common() { return {0}; }

  /// Nearly a standard Gaussian: the sum of four uniform numbers.
  __host__ __device__ static float gaussian(std::uint64_t word) {
    int sum = -2 * 0xffff;
    for (int part = 0; part < 4; ++part) sum += static_cast<int>((word >> (16 * part)) & 0xffff);
    return static_cast<float>(sum) * (1.7320508f * 0x1p-16f);
  }

  __host__ __device__ float blurred(double centre, index_t position) const {
    return static_cast<float>(centre + static_cast<double>(shape.spread) * gaussian(bits(position)));
  }

  /// In a random direction. Host and device may differ here, but far less than float's rounding.
  __host__ __device__ float at_radius(double radius, index_t position) const {
    double squares = 0;
    for (index_t k = position - position % dimensions, end = k + dimensions; k < end; ++k) {
      squares += static_cast<double>(gaussian(bits(k))) * gaussian(bits(k));
    }
    return static_cast<float>(shape.spread * radius * gaussian(bits(position)) / std::sqrt(squares));
  }

  /// Each axis follows a wave of parabolas between -1 and 1, for half a period to four periods.
  __host__ __device__ float on_curve(index_t point, index_t axis) const {
    constexpr index_t period = index_t{1} << 24;
    const index_t length = period / 2 + common().below(7 * period / 2, 2 * axis);
    const index_t phase = (common().below(period, 2 * axis + 1) + length * point / points) % period;
    const double x = static_cast<double>(phase) * 0x1p-23 - 1;
    return blurred(4 * x * (x < 0 ? 1 + x : 1 - x), point * dimensions + axis);
  }

  /// A permutation of the points: a Feistel network, applied again while the result is out of range.
  __host__ __device__ index_t shuffled(index_t point) const {
    index_t side = 1;
    while (side * side < points) side *= 2;
    do {
      for (int step = 0; step < 4; ++step) {
        const index_t low = point % side;
        point = low * side + (point / side + bits.below(side, step * side + low)) % side;
      }
    } while (point >= points);
    return point;
  }
};

using coordinates = std::vector<double>;

/// Row-major points on the device, any of which the host can recompute.
template <class T>
class point_set {
 public:
  point_set(problem& owner, index_t points, index_t dimensions, const cloud& shape = {})
      : values_(owner.add_input<T>(points * dimensions,
                                   cloud_coordinates{shape, owner.fresh_bits(), points, dimensions})) {}

  const T* data() const { return values_.data; }
  index_t size() const { return values_.generator.points; }
  index_t dimensions() const { return values_.generator.dimensions; }
  auto view() const { return heddle::view(data(), size(), dimensions()); }

  coordinates operator[](index_t point) const {
    coordinates result(dimensions());
    for (index_t k = 0; k < dimensions(); ++k) result[k] = values_[point * dimensions() + k];
    return result;
  }

 private:
  input<T, cloud_coordinates> values_;
};

template <class Metric>
double reference_distance(const coordinates& p, const coordinates& q) {
  const auto sum_of = [&](auto term) {
    double sum = 0;
    for (std::size_t k = 0; k < p.size(); ++k) sum += term(p[k], q[k]);
    return sum;
  };
  if constexpr (std::is_same_v<Metric, heddle::manhattan>) {
    return sum_of([](double a, double b) { return std::abs(a - b); });
  } else if constexpr (std::is_same_v<Metric, heddle::squared_euclidean>) {
    return sum_of([](double a, double b) { return (a - b) * (a - b); });
  } else if constexpr (std::is_same_v<Metric, heddle::cosine>) {
    const double squares =
        sum_of([](double a, double) { return a * a; }) * sum_of([](double, double b) { return b * b; });
    return 1 - sum_of([](double a, double b) { return a * b; }) / std::sqrt(squares);
  } else {
    static_assert(std::is_same_v<Metric, heddle::euclidean>);
    return std::sqrt(reference_distance<heddle::squared_euclidean>(p, q));
  }
}

/// Joins the expectations `expect(i, distances)` for a sample of the points of p, where `distances` go to all of q.
/// Each point of q is recomputed once, and all cores share the work even if p has one point.
template <class Metric, class T, class Expect>
std::vector<expectation> expect_of_rows(const point_set<T>& p, const point_set<T>& q, Expect expect) {
  constexpr index_t most_distances = index_t{1} << 25;
  constexpr index_t span = 1024;
  const std::vector<index_t> rows = sample_positions(p.size(), std::clamp<index_t>(most_distances / q.size(), 2, 64));
  const std::vector<coordinates> queries = parallel_map(rows, [&](index_t i) { return p[i]; });

  const index_t spans = (q.size() + span - 1) / span;
  const auto parts = parallel_map(sample_positions(spans, spans), [&](index_t part) {
    std::vector<std::vector<double>> by_row(rows.size());
    for (index_t j = part * span; j < std::min((part + 1) * span, q.size()); ++j) {
      const coordinates candidate = q[j];
      for (std::size_t row = 0; row < rows.size(); ++row) {
        by_row[row].push_back(reference_distance<Metric>(queries[row], candidate));
      }
    }
    return by_row;
  });

  const auto count = static_cast<index_t>(rows.size());
  const auto of_rows = parallel_map(sample_positions(count, count), [&](index_t row) {
    std::vector<double> distances;
    distances.reserve(q.size());
    for (const auto& part : parts) distances.insert(distances.end(), part[row].begin(), part[row].end());
    return expect(rows[row], std::move(distances));
  });
  std::vector<expectation> joined;
  for (const std::vector<expectation>& each : of_rows) joined.insert(joined.end(), each.begin(), each.end());
  return joined;
}

}  // namespace bench
