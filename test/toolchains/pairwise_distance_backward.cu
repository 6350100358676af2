#include <heddle/pairwise_distance.cuh>

#include "arrays.cuh"

heddle::status call_pairwise_distance_backward(arrays a) {
  const auto matrix = a.of<element, 2>();
  return heddle::pairwise_distance_backward(heddle::gpu{}, matrix, matrix, matrix, matrix, matrix, matrix,
                                            std::nothrow);
}
