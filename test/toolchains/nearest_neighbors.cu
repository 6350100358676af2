#include <heddle/pairwise_distance.cuh>

#include "arrays.cuh"

heddle::status call_nearest_neighbors(arrays a) {
  return with_tile<64, 256>([&](auto... tile) {
    return heddle::nearest_neighbors(heddle::gpu{}, a.of<element, 2>(), a.of<element, 2>(), a.of<element, 2, 16>(),
                                     a.of<int, 2, 16>(), tile..., std::nothrow);
  });
}
