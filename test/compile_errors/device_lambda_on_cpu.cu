// Fails with: heddle::spmm: a scale must take .* a __device__ lambda needs heddle::gpu
// Fails with: heddle::logsumexp: a prologue must take .* a __device__ lambda needs heddle::gpu
// Fails with: heddle::pairwise_reduce: the term must take .* a __device__ lambda needs heddle::gpu
// Nothing else fails.
#include <heddle/heddle.cuh>

void misuse(float* data, int* indices) {
  using namespace heddle;
  const auto v = view(data, 4);
  const auto m = view(data, 4, 4);
  const auto right_on_a_gpu = [] __device__(index_t, index_t, float x) { return x; };
  spmm(cpu{}, csr{view(indices, 5), view(indices, 4)}, m, m, right_on_a_gpu);
  logsumexp(cpu{}, m, v, 0, prologue{right_on_a_gpu});
  pairwise_reduce(cpu{}, m, m, right_on_a_gpu, v);
}
