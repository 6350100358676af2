#include <heddle/block/cluster.cuh>

#include "support/cases.cuh"

namespace test {
namespace {

constexpr int cluster_test_threads = 64;

/// Each block writes what the next of its cluster read.
__global__ void pass_round_cluster(const float* x, float* y) {
  __shared__ float own[cluster_test_threads];
  const unsigned at = blockIdx.x * cluster_test_threads + threadIdx.x;
  own[threadIdx.x] = x[at];
  heddle::cluster::sync();
  y[at] = heddle::cluster::read(own + threadIdx.x, (heddle::cluster::rank() + 1) % heddle::cluster::size());
  heddle::cluster::leave();
}

}  // namespace

HEDDLE_GPU_TEST("the blocks of a cluster read each other, and a block alone is a cluster", "[block]") {
  cudaFuncAttributes compiled{};
  cuda_check(cudaFuncGetAttributes(&compiled, pass_round_cluster));
  for (const unsigned size : {1, 3, heddle::cluster::most_blocks}) {
    if (size > 1 && compiled.ptxVersion < 90) break;
    trial t(on);
    const index_t span = index_t{size} * cluster_test_threads;
    const auto x = t.input<float, 1>("x", t.uniform({2 * span}));
    const auto y = t.output<float, 1>("y", {2 * span});
    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {size, 1, 1};
    const cudaLaunchConfig_t config{2 * size, cluster_test_threads, 0, nullptr, &attribute, size > 1 ? 1U : 0U};
    cuda_check(cudaLaunchKernelEx(&config, pass_round_cluster, x.data_handle(), y.data_handle()));
    const tensor given = t.given(x);
    const auto of_next = [&](index_t at) { return given[at - at % span + (at + cluster_test_threads) % span]; };
    CHECK(t.matches(y, tabulate({2 * span}, of_next), exactly));
  }
}

}  // namespace test
