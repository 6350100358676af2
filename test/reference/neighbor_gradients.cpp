#include "reference/neighbor_gradients.hpp"

#include <cmath>

namespace test::reference {
namespace {

point point_in_row(const tensor& points, index_t row) {
  const index_t dimensions = points.extents.back();
  return {points.values.begin() + row * dimensions, points.values.begin() + (row + 1) * dimensions};
}

/// Calls visit(place, row of p, row of q) for each index that is in range. Rows count through all the sets.
template <class Visit>
void for_each_neighbor(const tensor& q, const tensor& indices, Visit visit) {
  const index_t n = axis_split(indices.extents, -2).length;
  const index_t m = axis_split(q.extents, -2).length;
  for (index_t at = 0; at < indices.size(); ++at) {
    if (indices[at] < 0 || indices[at] >= static_cast<double>(m)) continue;
    const index_t i = at / indices.extents.back();
    visit(at, i, i / n * m + static_cast<index_t>(indices[at]));
  }
}

}  // namespace

tensor neighbor_distances(const tensor& p, const tensor& q, const tensor& indices, const distance_function& distance) {
  tensor result(indices.extents, infinity);
  for_each_neighbor(q, indices, [&](index_t at, index_t i, index_t j) {
    result[at] = distance(point_in_row(p, i), point_in_row(q, j));
  });
  return result;
}

point_gradients neighbors_backward(const tensor& p, const tensor& q, const tensor& indices, const tensor& dd,
                                   const slope_function& slope) {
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
  for_each_neighbor(q, indices, [&](index_t at, index_t i, index_t j) {
    add(result.p, i, dd[at], slope(point_in_row(p, i), point_in_row(q, j)));
    add(result.q, j, dd[at], slope(point_in_row(q, j), point_in_row(p, i)));
  });
  return result;
}

}  // namespace test::reference
