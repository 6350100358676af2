// Fails with: heddle::gather: an index function must take \(index_t j\)
// Fails with: heddle::gather: a transform must take
// Fails with: heddle::logsumexp: a prologue must take \(index_t row, index_t position, Real value\)
// Fails with: heddle::softmax: a prologue must take
// Fails with: a scale must take \(index_t row, index_t column, index_t edge\)
// Fails with: heddle::spmm: reduce takes .* \(Real a, Real b\)
// Fails with: heddle::spmm: an epilogue must take
// Fails with: heddle::sddmm: a term must take
// Fails with: heddle::sddmm: an epilogue must take
// Fails with: a metric needs add
// Fails with: heddle::pairwise_distance: an epilogue must take
// Fails with: heddle::pairwise_reduce: the term must take
// Fails with: heddle::pairwise_reduce: reduce takes
// Fails with: heddle::gated_linear: an activation must take
// Nothing else fails.
#include <heddle/heddle.cuh>

struct takes_five {
  __host__ __device__ float operator()(int, int, int, int, int) const { return 0; }
};

struct returns_nothing {
  __host__ __device__ void operator()(float) const {}
};

struct never_finishes {
  __host__ __device__ float add(float sum, float, float) const { return sum; }
};

void misuse(float* data, int* indices) {
  using namespace heddle;
  const gpu on;
  const takes_five wrong;
  const auto v = view(data, 4);
  const auto m = view(data, 4, 4);
  const csr a{view(indices, 5), view(indices, 4)};
  gather(on, v, wrong, v, 0);
  gather(on, v, a.columns, v, 0, transform{returns_nothing{}});
  logsumexp(on, m, v, 0, prologue{wrong});
  softmax(on, m, m, 0, prologue{wrong});
  spmm(on, a, m, m, [] __device__(index_t, index_t, index_t, index_t) { return 1.F; });
  spmm(on, a, m, m, reduce{wrong, 0});
  spmm(on, a, m, m, epilogue{wrong});
  sddmm(on, a, m, m, v, term{wrong});
  sddmm(on, a, m, m, v, epilogue{[] __device__(index_t, index_t, float score) { return score; }});
  pairwise_distance(on, m, m, m, never_finishes{});
  pairwise_distance(on, m, m, m, epilogue{wrong});
  pairwise_reduce(on, m, m, wrong, v);
  pairwise_reduce(on, m, m, [] __device__(index_t, index_t, float d) { return d; }, v, reduce{wrong, 0});
  gated_linear(on, m, no_norm, linear{m}, gate{m}, m, activation{wrong});
}
