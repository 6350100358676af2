// Fails with: heddle::reduce_edges: the function must take \(heddle::edge_place\)
// Fails with: heddle::graph_attention: a score must take
// Fails with: heddle::graph_attention_backward needs with_transpose
// Fails with: heddle::graph_attention_backward: a score .* member gradient
// Fails with: heddle::spmm_backward: dx needs with_transpose
// Fails with: heddle::spmm_backward: reduce takes sum or mean, or with winning_edges
// Nothing else fails.
#include <heddle/heddle.cuh>

struct takes_two {
  __host__ __device__ float operator()(float p, float q) const { return p * q; }
};

struct has_no_gradient {
  __host__ __device__ float operator()(float p, float q, heddle::edge_place) const { return p * q; }
};

void misuse(float* data, int* indices) {
  using namespace heddle;
  const gpu on;
  const auto v = view(data, 4);
  const auto m = view(data, 4, 4);
  const csr a{view(indices, 5), view(indices, 4)};
  const with_transpose transpose{a, a.columns};
  reduce_edges(on, a, 4, takes_two{}, m);
  graph_attention(on, a, m, m, m, m, score{takes_two{}});
  graph_attention_backward(on, a, m, m, m, v, m, m, m, m);
  graph_attention_backward(on, a, m, m, m, v, m, m, m, m, transpose, score{has_no_gradient{}});
  spmm_backward(on, a, m, m, m, not_wanted);
  spmm_backward(on, a, m, m, m, not_wanted, transpose, reduce{maximum{}});
}
