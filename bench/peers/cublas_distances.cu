#include "peers/cublas_handle.hpp"
#include "peers/peers.hpp"
#include "support/device.cuh"

namespace bench::peers {
namespace {

constexpr int distance_threads = 256;
constexpr int per_thread = 4;

/// A block of one warp takes a point.
__global__ void squares_kernel(const float* points, index_t dimensions, float* squares) {
  float sum = 0;
  for (index_t k = threadIdx.x; k < dimensions; k += 32) {
    sum += points[blockIdx.x * dimensions + k] * points[blockIdx.x * dimensions + k];
  }
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0U, sum, step);
  if (threadIdx.x == 0) squares[blockIdx.x] = sum;
}

/// A block takes a row, which holds -2 p.q.
__global__ void root_kernel(const float* squares, index_t count, float* distances) {
  float* row = distances + blockIdx.x * count;
  for (index_t first = threadIdx.x; first < count; first += distance_threads * per_thread) {
    float sums[per_thread] = {};
#pragma unroll
    for (int i = 0; i < per_thread; ++i) {
      const index_t j = first + i * distance_threads;
      if (j < count) sums[i] = row[j] + squares[blockIdx.x] + squares[count + j];
    }
#pragma unroll
    for (int i = 0; i < per_thread; ++i) {
      if (first + i * distance_threads < count) row[first + i * distance_threads] = sqrtf(fmaxf(sums[i], 0));
    }
  }
}

}  // namespace

call cublas_distances(const float* p, const float* q, float* distances, index_t count, index_t dimensions) {
  const auto handle = make_cublas_handle();
  const auto squares = allocate<float>(2 * count);
  return {[=] {
    const float minus_two = -2;
    const float zero = 0;
    const auto n = static_cast<int>(count);
    const auto k = static_cast<int>(dimensions);
    squares_kernel<<<n, 32>>>(p, dimensions, squares.get());
    squares_kernel<<<n, 32>>>(q, dimensions, squares.get() + count);
    check_cublas(
        cublasSgemm(handle.get(), CUBLAS_OP_T, CUBLAS_OP_N, n, n, k, &minus_two, q, k, p, k, &zero, distances, n));
    root_kernel<<<n, distance_threads>>>(squares.get(), count, distances);
  }};
}

}  // namespace bench::peers
