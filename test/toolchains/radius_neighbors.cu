#include <heddle/radius_neighbors.cuh>

#include "arrays.cuh"

heddle::status call_radius_neighbors(arrays a) {
  return heddle::radius_neighbors(heddle::gpu{}, a.of<real, 2, 3>(), a.of<real, 2, 3>(), 1,
                                  heddle::csr{a.of<int, 1>(), a.of<int, 1>()}, std::nothrow);
}
