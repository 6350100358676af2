#include <heddle/graph_attention.cuh>

#include "arrays.cuh"

heddle::status call_graph_attention_backward(arrays a) {
  const heddle::csr graph{a.of<int, 1>(), a.of<int, 1>()};
  const auto scalars = a.of<real, 2>();
  const auto vectors = a.of<element, 3>();
  return heddle::graph_attention_backward(heddle::gpu{}, graph, scalars, scalars, vectors, scalars, vectors, scalars,
                                          scalars, vectors, heddle::gat_score{},
                                          heddle::with_transpose{graph, a.of<int, 1>()}, std::nothrow);
}
