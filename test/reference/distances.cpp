#include "reference/distances.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace test::reference {
namespace {

template <class Term>
double sum_of(const point& p, const point& q, Term term) {
  return std::inner_product(p.begin(), p.end(), q.begin(), 0.0, std::plus{}, term);
}

point centred(point p) {
  const double mean = std::accumulate(p.begin(), p.end(), 0.0) / static_cast<double>(p.size());
  for (double& each : p) each -= mean;
  return p;
}

std::vector<point> points_of(const tensor& all) {
  const axis_split split(all.extents, -2);
  std::vector<point> points(split.outer * split.length);
  auto next = all.values.begin();
  for (point& each : points) {
    each.assign(next, next + split.inner);
    next += split.inner;
  }
  return points;
}

}  // namespace

tensor all_pairs(const tensor& p, const tensor& q, const distance_function& distance) {
  const index_t n = axis_split(p.extents, -2).length;
  const index_t m = axis_split(q.extents, -2).length;
  const std::vector<point> these = points_of(p);
  const std::vector<point> those = points_of(q);
  return tabulate(with_last(p.extents, m),
                  [&](index_t at) { return distance(these[at / m], those[at / m / n * m + at % m]); });
}

double inner_product(const point& p, const point& q) { return sum_of(p, q, std::multiplies{}); }

double squared_euclidean(const point& p, const point& q) {
  return sum_of(p, q, [](double a, double b) { return (a - b) * (a - b); });
}

double euclidean(const point& p, const point& q) { return std::sqrt(squared_euclidean(p, q)); }

double chebyshev(const point& p, const point& q) {
  double most = 0;
  for (std::size_t k = 0; k < p.size(); ++k) {
    if (std::isnan(p[k] - q[k])) return not_a_number;
    most = std::max(most, std::abs(p[k] - q[k]));
  }
  return most;
}

double hamming(const point& p, const point& q) {
  return sum_of(p, q, [](double a, double b) { return a == b ? 0.0 : 1.0; }) / static_cast<double>(p.size());
}

double cosine(const point& p, const point& q) {
  return 1 - inner_product(p, q) / std::sqrt(inner_product(p, p) * inner_product(q, q));
}

double correlation(const point& p, const point& q) { return cosine(centred(p), centred(q)); }

distance_function minkowski(double power) {
  return [=](const point& p, const point& q) {
    return std::pow(sum_of(p, q, [=](double a, double b) { return std::pow(std::abs(a - b), power); }), 1 / power);
  };
}

distance_function nearest_image(const std::array<point, 3>& edges, int reach) {
  return [=](const point& p, const point& q) {
    const int side = 2 * reach + 1;
    double least = infinity;
    for (int image = 0; image < side * side * side; ++image) {
      const int steps[] = {image % side - reach, image / side % side - reach, image / side / side - reach};
      double squares = 0;
      for (std::size_t k = 0; k < 3; ++k) {
        double gap = k < p.size() ? p[k] - q[k] : 0;
        for (int edge = 0; edge < 3; ++edge) gap += steps[edge] * edges[edge][k];
        squares += gap * gap;
      }
      least = std::min(least, squares);
    }
    return std::sqrt(least);
  };
}

point direction(const point& p, const point& q) {
  const double length = euclidean(p, q);
  point result(p.size());
  for (std::size_t k = 0; k < p.size() && length != 0; ++k) result[k] = (p[k] - q[k]) / length;
  return result;
}

slope_function by_differences(const distance_function& distance) {
  return [=](const point& p, const point& q) {
    constexpr double step = 0x1p-24;
    point moved = p;
    point result(p.size());
    for (std::size_t k = 0; k < p.size(); ++k) {
      moved[k] = p[k] + step;
      const double above = distance(moved, q);
      moved[k] = p[k] - step;
      result[k] = (above - distance(moved, q)) / (2 * step);
      moved[k] = p[k];
    }
    return result;
  };
}

point_gradients all_pairs_backward(const tensor& p, const tensor& q, const tensor& dd, const slope_function& slope) {
  const index_t n = axis_split(p.extents, -2).length;
  const index_t m = axis_split(q.extents, -2).length;
  const std::vector<point> these = points_of(p);
  const std::vector<point> those = points_of(q);
  point_gradients result{tensor(p.extents), tensor(q.extents)};
  result.p.errors.assign(p.size(), 0);
  result.q.errors.assign(q.size(), 0);
  const auto add = [](tensor& to, index_t row, double weight, const point& term) {
    const double length = std::abs(weight) * std::sqrt(inner_product(term, term));
    for (std::size_t k = 0; k < term.size(); ++k) {
      to.values[row * term.size() + k] += weight * term[k];
      to.errors[row * term.size() + k] += length;
    }
  };
  for (index_t at = 0; at < dd.size(); ++at) {
    const index_t i = at / m;
    const index_t j = i / n * m + at % m;
    add(result.p, i, dd[at], slope(these[i], those[j]));
    add(result.q, j, dd[at], slope(those[j], these[i]));
  }
  return result;
}

neighbors nearest(const tensor& distances, index_t count) {
  const axis_split rows(distances.extents, -1);
  const shape extents = with_last(distances.extents, count);
  neighbors result{tensor(extents, infinity), tensor(extents, -1)};
  for (index_t row = 0; row < rows.outer; ++row) {
    const auto at = [&](index_t j) { return distances[row * rows.length + j]; };
    shape order;
    for (index_t j = 0; j < rows.length; ++j) {
      if (!std::isnan(at(j))) order.push_back(j);
    }
    const index_t filled = std::min(count, static_cast<index_t>(order.size()));
    std::partial_sort(order.begin(), order.begin() + filled, order.end(),
                      [&](index_t a, index_t b) { return std::pair(at(a), a) < std::pair(at(b), b); });
    for (index_t place = 0; place < filled; ++place) {
      result.distances[row * count + place] = at(order[place]);
      result.indices[row * count + place] = static_cast<double>(order[place]);
    }
  }
  return result;
}

}  // namespace test::reference
