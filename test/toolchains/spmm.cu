#include <heddle/spmm.cuh>

#include "arrays.cuh"

heddle::status call_spmm(arrays a) {
  return with_tile<2048, 64>([&](auto... tile) {
    return heddle::spmm(heddle::gpu{}, heddle::csr{a.of<int, 1>(), a.of<int, 1>()}, a.of<element, 2>(),
                        a.of<element, 2>(), heddle::edge_values{a.of<real, 1>()}, tile..., std::nothrow);
  });
}
