#include <heddle/logsumexp.cuh>

#include "arrays.cuh"

heddle::status call_logsumexp(arrays a) {
  return with_tile<32, 4>([&](auto... tile) {
    return heddle::logsumexp(heddle::gpu{}, a.of<element, 2>(), a.of<element, 1>(), 1, tile..., std::nothrow);
  });
}
