#include <heddle/pairwise_distance.cuh>

#include "arrays.cuh"

heddle::status call_pairwise_distance(arrays a) {
  return with_tile<128, 128>([&](auto... tile) {
    return heddle::pairwise_distance(heddle::gpu{}, a.of<element, 2>(), a.of<element, 2>(), a.of<element, 2>(), tile...,
                                     std::nothrow);
  });
}
