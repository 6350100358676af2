#include "support/cases.cuh"

void invert_80(const int* index, int* inverse, int size, cudaStream_t stream);
void invert_90(const int* index, int* inverse, int size, cudaStream_t stream);

namespace test {
namespace {

/// Lets the next kernel start, and only much later writes what that one reads.
__global__ void rotate_late(int* index) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  const long long start = clock64();
  while (clock64() - start < 2'000'000) __nanosleep(100);
  index[threadIdx.x] = static_cast<int>((threadIdx.x + 1) % blockDim.x);
}

}  // namespace

HEDDLE_GPU_TEST("after link-time optimisation only a kernel that waits starts early", "[link_time]") {
  int generation = 0;
  cuda_check(cudaDeviceGetAttribute(&generation, cudaDevAttrComputeCapabilityMajor, 0));
  if (generation != 9) SKIP("this program is linked for sm_90");
  constexpr int size = 256;
  const side_stream stream;
  for (int round = 0; round < 20; ++round) {
    trial t(on);
    const auto index = t.in_out<int, 1>("index", tabulate({size}, [](index_t i) { return i; }));
    const auto inverse = t.output<int, 1>("inverse", {size});
    rotate_late<<<1, size, 0, stream.get()>>>(index.data_handle());
    (round % 2 == 0 ? invert_80 : invert_90)(index.data_handle(), inverse.data_handle(), size, stream.get());
    CHECK(t.matches(inverse, tabulate({size}, [](index_t i) { return (i + size - 1) % size; }), exactly));
  }
}

}  // namespace test
