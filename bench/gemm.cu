#include "gemm.cuh"

#include "peers/peers.hpp"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

/// The example's kernel, with its bias and ReLU. cuBLAS, beside it, only multiplies.
struct gemm_problem : problem {
  explicit gemm_problem(index_t n) : problem(concatenate("bf16 ", n, "x", n, "x", n)), n(n) {}

  void run(heddle::gpu on) const {
    example::gemm(on, heddle::view(a.data, n, n), heddle::view(b.data, n, n), heddle::view(c, n, n),
                  example::bias_and_relu{bias.data});
  }

  expectation reference(index_t position) const {
    double sum = bias[position % n];
    for (index_t k = 0; k < n; ++k) sum += a[position / n * n + k] * b[position % n * n + k];
    return near(position, std::max(sum, 0.0), 1e-2);
  }

  index_t n;
  input<bf16> a = add_random<bf16>(n * n);
  input<bf16> b = add_random<bf16>(n * n);
  input<float> bias = add_random<float>(n);
  bf16* c = add_sampled_output<bf16>(n * n, [this](index_t position) { return reference(position); });
};

/// Makes cuBLAS's result comparable, untimed. A block takes a row.
__global__ void epilogue_kernel(bf16* c, index_t n, example::bias_and_relu epilogue) {
  bf16* row = c + blockIdx.x * n;
  for (index_t j = threadIdx.x; j < n; j += blockDim.x) row[j] = epilogue(blockIdx.x, j, row[j]);
}

}  // namespace

void add_gemm(suite& all) {
  for (const index_t n : {4096, 8192}) {
    workload<gemm_problem>(all, concatenate("gemm/", n), leading{n, 3}).add("cublas", [](const gemm_problem& data) {
      call product = peers::cublas_gemm(data.a.data, data.b.data, data.c, data.n);
      product.finish = [&data] { epilogue_kernel<<<data.n, 256>>>(data.c, data.n, {data.bias.data}); };
      return product;
    });
  }
}

}  // namespace bench
