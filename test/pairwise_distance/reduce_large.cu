#include "pairwise_distance/problem.cuh"
#include "support/large_matrix.cuh"

namespace test {
namespace {

struct count_pair {
  __device__ int operator()(index_t /*i*/, index_t /*j*/, float /*distance*/) const { return 1; }
};

}  // namespace

HEDDLE_GPU_TEST("the fused reductions take more than 2^31 candidates", "[pairwise_reduce][large]") {
  constexpr index_t count = (index_t{1} << 31) + 5;
  const large_matrix<float> q(count, 1);
  q.randomize();
  trial t(on);
  const auto p = t.input<float, 2>("p", tensor({1, 1}, 7));
  cuda_check(cudaMemcpy(q.data() + count - 2, p.data_handle(), sizeof(float), cudaMemcpyDefault));

  const auto distance = t.output<float, 2>("distances", {1, 1});
  const auto index = t.output<std::int64_t, 2>("indices", {1, 1});
  heddle::nearest_neighbors(on, p, q.view(), distance, index);
  CHECK(t.matches(distance, tensor({1, 1}), exactly));
  CHECK(t.matches(index, tensor({1, 1}, count - 2), exactly));

  const auto pairs = t.output<std::int64_t, 1>("y", {1});
  heddle::pairwise_reduce(on, p, q.view(), count_pair{}, pairs, heddle::tile<32, 256>{});
  CHECK(t.matches(pairs, tensor({1}, count), exactly));
}

}  // namespace test
