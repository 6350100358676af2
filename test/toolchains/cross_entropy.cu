#include <heddle/cross_entropy.cuh>

#include "arrays.cuh"

heddle::status call_cross_entropy(arrays a) {
  return heddle::cross_entropy(heddle::gpu{}, a.of<element, 2>(), a.of<heddle::index_t, 1>(), a.of<real, 1>(), 1,
                               std::nothrow);
}
