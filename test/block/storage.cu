#include <heddle/block/csr_reduce.cuh>
#include <heddle/block/distance_tile.cuh>
#include <heddle/block/gated_matmul.cuh>
#include <heddle/block/logsumexp.cuh>
#include <heddle/block/permute.cuh>
#include <heddle/block/solve.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/block/warpgroup_matmul.cuh>
#include <heddle/warp/small_matrices.cuh>

#include "support/cases.cuh"

namespace test {
namespace {

namespace block = heddle::block;

/// It only compiles if every piece's storage may share a union.
union any_storage {
  block::cholesky<float, 16, 64>::storage cholesky;
  block::cholesky_solver<float, 16, 64>::storage solver;
  block::csr_tile<64, 256>::storage tile;
  block::csr_reduce<block::csr_tile<64, 256>, float, int, heddle::max_reducer<float>, 4, 2>::storage reduce;
  block::distance_tile<float, 32, 32>::storage distances;
  block::gated_matmul<half, 32, 32>::storage gated;
  block::logsumexp<float, 64>::storage logsumexp;
  block::permute<float, 100>::storage permute;
  block::warpgroup_matmul<half, 64>::storage warpgroup;
  heddle::warp::small_matrices<float, 4>::storage matrices;
};

/// Dynamic shared memory starts after the static, which here ends off any alignment.
__global__ void place_storage(int* misalignments) {
  __shared__ struct {
    char before[128];
    block::warpgroup_matmul<half, 64>::weight_panel panel;
  } fixed;
  __shared__ volatile char odd[48];
  odd[0] = 1;
  auto& dynamic = block::dynamic_storage<any_storage>();
  reinterpret_cast<volatile char*>(&dynamic)[sizeof dynamic - 1] = odd[0];
  const void* volatile places[] = {&fixed.panel, &dynamic};
  for (int i = 0; i < 2; ++i) misalignments[i] = static_cast<int>(__cvta_generic_to_shared(places[i]) % 1024);
}

}  // namespace

HEDDLE_GPU_TEST("a piece's storage is aligned by its type wherever it lies", "[block]") {
  trial t(on);
  const auto misalignments = t.output<int, 1>("misalignments", {2});
  place_storage<<<1, 1, block::dynamic_storage_bytes<any_storage>()>>>(misalignments.data_handle());
  CHECK(t.matches(misalignments, list({0, 0}), exactly));
}

}  // namespace test
