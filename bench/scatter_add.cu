#include <heddle/scatter_add.cuh>

#include "support/graph_problem.cuh"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

struct random_target {
  random_bits bits;
  index_t targets;

  __host__ __device__ index_t operator()(index_t j) const { return bits.below(targets, j); }
};

/// x is [outer, length, inner], and goes along its middle axis.
struct scatter_shape {
  index_t outer, length, inner, targets;
};

/// What PyTorch's index_add_ does.
__global__ void atomic_scatter(const float* x, const index_t* index, float* y, scatter_shape n) {
  const index_t at = index_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (at >= n.outer * n.length * n.inner) return;
  const index_t line = at / n.inner;
  atomicAdd(y + (line / n.length * n.targets + index[line % n.length]) * n.inner + at % n.inner, x[at]);
}

struct scatter_problem : problem {
  /// The leading size is the first extent that is above 1.
  scatter_problem(index_t size, scatter_shape rest)
      : problem(concatenate("float ", resized(rest, size).outer, "x", resized(rest, size).length, "x", rest.inner,
                            "; axis 1 into ", rest.targets)),
        n(resized(rest, size)) {}

  static scatter_shape resized(scatter_shape shape, index_t size) {
    (shape.outer > 1 ? shape.outer : shape.length) = size;
    return shape;
  }

  void prepare() const override { check(cudaMemsetAsync(y, 0, n.outer * n.targets * n.inner * sizeof(float))); }

  void run(heddle::gpu on) const {
    heddle::scatter_add(on, heddle::view(x.data, n.outer, n.length, n.inner), heddle::view(index.data, n.length),
                        heddle::view(y, n.outer, n.targets, n.inner), 1);
  }

  /// At the targets of some of x's elements.
  std::vector<expectation> expectations() const {
    const std::vector<index_t> samples = sample_positions(n.outer * n.length * n.inner, 32);
    return parallel_map(samples, [&](index_t at) {
      const index_t o = at / n.inner / n.length;
      const index_t target = index.generator(at / n.inner % n.length);
      std::vector<double> terms;
      for (index_t j = 0; j < n.length; ++j) {
        if (index.generator(j) == target) terms.push_back(x[(o * n.length + j) * n.inner + at % n.inner]);
      }
      return sum_of_terms((o * n.targets + target) * n.inner + at % n.inner, terms.size(),
                          [&](index_t i) { return terms[i]; });
    });
  }

  scatter_shape n;
  input<float> x = add_random<float>(n.outer * n.length * n.inner);
  input<index_t, random_target> index = add_input<index_t>(n.length, random_target{fresh_bits(), n.targets});
  float* y = add_output<float>(n.outer * n.targets * n.inner, expectations());
};

void add_scatter(suite& all, const std::string& name, scatter_shape shape) {
  const workload<scatter_problem> row(all, "scatter_add/" + name, leading{shape.outer > 1 ? shape.outer : shape.length},
                                      shape);
  row.add("atomics", [](const scatter_problem& data) {
    call atomics{[&data] {
      const auto blocks = static_cast<unsigned>((data.n.outer * data.n.length * data.n.inner + 255) / 256);
      atomic_scatter<<<blocks, 256>>>(data.x.data, data.index.data, data.y, data.n);
    }};
    atomics.prepare = [&data] { data.prepare(); };
    return atomics;
  });
}

}  // namespace

void add_scatter_add(suite& all) {
  add_scatter(all, "columns", {70001, 777, 1, 777});
  add_scatter(all, "histogram", {1, 1 << 26, 1, 1 << 16});
  add_scatter(all, "few", {1, 8192, 128, 1 << 22});
  add_scatter(all, "batched", {65, 4096, 128, 1024});
  add_scatter(all, "rows", {1, 1 << 21, 64, 1 << 17});
}

}  // namespace bench
