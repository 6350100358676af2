#pragma once

#include "reference/distances.hpp"

namespace test::reference {

/// The distance from each point of p to each point of q that `indices` names; infinity for an index out of range.
tensor neighbor_distances(const tensor& p, const tensor& q, const tensor& indices, const distance_function& distance);

/// Their gradients, for a symmetric distance. Each value's error is the sum of the lengths of its point's terms.
point_gradients neighbors_backward(const tensor& p, const tensor& q, const tensor& indices, const tensor& dd,
                                   const slope_function& slope);

}  // namespace test::reference
