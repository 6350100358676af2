#include <heddle/graph_attention.cuh>

#include "arrays.cuh"

heddle::status call_graph_attention(arrays a) {
  return heddle::graph_attention(heddle::gpu{}, heddle::csr{a.of<int, 1>(), a.of<int, 1>()}, a.of<element, 3>(),
                                 a.of<element, 3>(), a.of<element, 3>(), a.of<element, 3>(), std::nothrow);
}
