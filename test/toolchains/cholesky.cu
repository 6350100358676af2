#include <heddle/cholesky.cuh>

#include "arrays.cuh"

heddle::status call_cholesky(arrays a) {
  return with_tile<64, 64>([&](auto... tile) {
    return heddle::cholesky(heddle::gpu{}, a.of<real, 3>(), a.of<real, 3>(), a.of<int, 1>(), tile..., std::nothrow);
  });
}
