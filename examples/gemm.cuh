// A GEMM with an epilogue of your own, made of Heddle's tensor-core pieces: c = epilogue(a * b^T), in bf16.
#pragma once

#include <heddle/block/main_loop.cuh>

namespace example {

using bf16 = __nv_bfloat16;
using gemm_loop = heddle::block::main_loop<bf16, 128, 256>;

template <class C, class Epilogue>
static __global__ void __launch_bounds__(gemm_loop::threads, 1)
    gemm_kernel(const __grid_constant__ gemm_loop::plan plan, C c, Epilogue epilogue) {
  gemm_loop::run(plan, [&](gemm_loop::tile& tile) {
    auto sums = tile.multiply();
    const heddle::index_t rows = c.extent(0) - tile.first_row();
    const heddle::index_t columns = c.extent(1) - tile.first_column();
    sums.for_each(rows, columns, [&](int row, int column, float& value) {
      value = epilogue(tile.first_row() + row, tile.first_column() + column, value);
    });
    tile.store(sums, c);
  });
}

/// a is [m, k], b is [n, k] and c is [m, n], with any strides. Each entry is epilogue(row, column, sum).
template <class A, class B, class C, class Epilogue>
static void gemm(heddle::gpu on, A a, B b, C c, Epilogue epilogue) {
  gemm_loop::launch(on, gemm_kernel<C, Epilogue>, {on, a, b}, c, epilogue);
}

struct bias_and_relu {
  const float* bias;

  __host__ __device__ float operator()(heddle::index_t /*row*/, heddle::index_t column, float sum) const {
    return fmaxf(sum + bias[column], 0);
  }
};

}  // namespace example
