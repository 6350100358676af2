#include <heddle/nearest_neighbors_backward.cuh>

#include "arrays.cuh"

heddle::status call_nearest_neighbors_backward(arrays a) {
  const auto points = a.of<element, 2>();
  const auto distances = a.of<element, 2, 16>();
  return heddle::nearest_neighbors_backward(heddle::gpu{}, points, points, distances, a.of<int, 2, 16>(), distances,
                                            points, points, std::nothrow);
}
