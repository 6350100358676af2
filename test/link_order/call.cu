#include <heddle/scatter_add.cuh>

#include "link_order/builds.cuh"

namespace test {
namespace {

__global__ void empty_kernel() {}

// gated_problem::apply will not do: it has external linkage, so the linker would keep one build's copy for both.
void apply_here(const heddle::gpu& on, const gated_problem<bfloat16>& p) {
  heddle::gated_linear(on, p.x, p.norm.argument(), p.linear.argument(), p.gate.argument(), p.y);
}

void scatter_here(const heddle::gpu& on, input_view<float, 1> x, input_view<int, 1> index, output_view<float, 1> y) {
  heddle::scatter_add(on, x, index, y, 0);
}

}  // namespace

build HEDDLE_BUILD_NAME() {
  return {apply_here, scatter_here, cudaPeekAtLastError, reinterpret_cast<const void*>(empty_kernel)};
}

}  // namespace test
