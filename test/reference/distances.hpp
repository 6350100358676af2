#pragma once

#include <array>
#include <functional>

#include "support/tensor.hpp"

namespace test::reference {

using point = std::vector<double>;
using distance_function = std::function<double(const point&, const point&)>;

/// The function of every pair of points of [..., n, k] and [..., m, k].
tensor all_pairs(const tensor& p, const tensor& q, const distance_function& distance);

double inner_product(const point& p, const point& q);
double squared_euclidean(const point& p, const point& q);
double euclidean(const point& p, const point& q);
double chebyshev(const point& p, const point& q);
double hamming(const point& p, const point& q);
double cosine(const point& p, const point& q);
double correlation(const point& p, const point& q);
distance_function minkowski(double power);

/// Tries every image that is up to `reach` steps along each of three edges. Points may lack their last dimensions.
distance_function nearest_image(const std::array<point, 3>& edges, int reach);

/// The gradient of a distance in its first point.
using slope_function = std::function<point(const point&, const point&)>;

/// That of the Euclidean distance, which is 0 for equal points.
point direction(const point& p, const point& q);
/// That of any distance, by central differences, for coordinates near 1. At a corner it is the mean of both sides.
slope_function by_differences(const distance_function& distance);

struct point_gradients {
  tensor p, q;
};

/// The gradients for a symmetric distance. Each value's error is the sum of the lengths of its point's terms.
point_gradients all_pairs_backward(const tensor& p, const tensor& q, const tensor& dd, const slope_function& slope);

struct neighbors {
  tensor distances, indices;
};

/// The `count` least of each row, the first of equals first and NaN left out; then infinity and -1.
neighbors nearest(const tensor& distances, index_t count);

}  // namespace test::reference
