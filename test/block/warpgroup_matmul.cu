#include <heddle/block/warpgroup_matmul.cuh>

#include "block/product.hpp"
#include "support/cases.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

constexpr int sharing_warpgroups = 2;

__global__ void report_wgmma(int* has_wgmma) { *has_wgmma = HEDDLE_HAS_WGMMA; }

void require_wgmma(const heddle::gpu& on) {
  trial t(on);
  const auto answer = t.output<int, 1>("has wgmma", {1});
  report_wgmma<<<1, 1>>>(answer.data_handle());
  cuda_check(cudaGetLastError());
  if (t.result(answer)[0] == 0) SKIP("not built for sm_90a");
}

/// One warpgroup loads the weights, and each multiplies its own rows by them.
template <class T, int Depth, int Run>
__global__ void multiply_by_panel(kernel_view<const T, 2> x, kernel_view<const T, 2> w, kernel_view<float, 2> y) {
  using matmul = heddle::block::warpgroup_matmul<T, Depth, Run>;
  __shared__ typename matmul::storage panel;
  const index_t first_row = threadIdx.x / matmul::threads * index_t{matmul::rows};
  if (first_row == 0) matmul::load_weights(panel, w);
  __syncthreads();

  typename matmul::input input;
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    const index_t row = first_row + matmul::row(r);
    const auto at = [&](int k) { return row < x.extent(0) && k < x.extent(1) ? heddle::convert<float>(x(row, k)) : 0; };
#pragma unroll
    for (int i = 0; i < matmul::own_inputs; i += 2) input.set(r, i, at(matmul::column(i)), at(matmul::column(i + 1)));
  }
  typename matmul::sums sums;
  matmul::prepare(sums);
  matmul::start(sums, input, panel);
  matmul::finish(sums);
#pragma unroll
  for (int i = 0; i < 2 * matmul::own_columns; ++i) {
    const index_t row = first_row + matmul::row(i % 2);
    const index_t column = matmul::column(i / 2);
    if (row < y.extent(0) && column < y.extent(1)) y(row, column) = sums(i % 2, i / 2);
  }
}

template <class T, int Depth, int Run>
void check_warpgroup_matmul(const heddle::gpu& on) {
  CAPTURE(Depth, Run);
  constexpr int threads = sharing_warpgroups * heddle::block::warpgroup_matmul<T, Depth, Run>::threads;
  for (const shape& size : {shape{1, 1, 1}, shape{128, Depth, 64}, shape{69, Depth - 21, 41}}) {
    for (const storage kind : {storage::padded, storage::shifted, storage::transposed}) {
      trial t(on, kind);
      const auto x = t.input<T, 2>("x", t.uniform({size[0], size[1]}));
      const auto w = t.input<T, 2>("w", t.uniform({size[2], size[1]}));
      const auto y = t.output<float, 2>("y", {size[0], size[2]});
      multiply_by_panel<T, Depth, Run><<<1, threads>>>(x, w, y);
      CHECK(t.matches(y, expected_product(t.given(x), t.given(w), roundoff<float>)));
    }
  }
}

}  // namespace

HEDDLE_GPU_TEST("block::warpgroup_matmul multiplies rows in registers by shared weights", "[block]") {
  require_wgmma(on);
  check_warpgroup_matmul<half, 64, 4>(on);
  check_warpgroup_matmul<bfloat16, 192, 8>(on);
}

}  // namespace test
