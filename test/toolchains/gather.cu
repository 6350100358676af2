#include <heddle/gather.cuh>

#include "arrays.cuh"

heddle::status call_gather(arrays a) {
  return with_tile<2048>([&](auto... tile) {
    return heddle::gather(heddle::gpu{}, a.of<element, 2>(), a.of<int, 1>(), a.of<element, 2>(), 1, tile...,
                          std::nothrow);
  });
}
