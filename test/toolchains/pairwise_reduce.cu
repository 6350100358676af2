#include <heddle/pairwise_distance.cuh>

#include "arrays.cuh"

struct distance_itself {
  __device__ real operator()(heddle::index_t, heddle::index_t, real distance) const { return distance; }
};

heddle::status call_pairwise_reduce(arrays a) {
  return with_tile<64, 256>([&](auto... tile) {
    return heddle::pairwise_reduce(heddle::gpu{}, a.of<element, 2>(), a.of<element, 2>(), distance_itself{},
                                   a.of<element, 1>(), tile..., std::nothrow);
  });
}
