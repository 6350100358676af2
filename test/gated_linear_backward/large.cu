#include "gated_linear_backward/problem.cuh"
#include "support/large_matrix.cuh"

namespace test {
namespace {

/// The outputs are no more than the inputs, so x, dx and dy all pass 2^31 elements.
void check_large_backward(const heddle::gpu& on, index_t inputs, index_t outputs) {
  const index_t rows = (index_t{1} << 31) / outputs + 70;
  require_device_memory(8 * rows * inputs * sizeof(bfloat16));
  const large_matrix<bfloat16> x(rows, inputs);
  const large_matrix<bfloat16> dx(rows, inputs);
  const large_matrix<bfloat16> dy(rows, outputs);
  const large_matrix<float> mask(rows, 1);
  x.randomize();
  dy.randomize();
  // Only the sampled rows count, so that the reference can give the sums too.
  const shape sample = x.telling_rows();
  const float one = 1;
  cuda_check(cudaMemset(mask.data(), 0, rows * sizeof(float)));
  for (const index_t row : sample) cuda_check(cudaMemcpy(mask.data() + row, &one, sizeof one, cudaMemcpyDefault));

  trial t(on);
  const backward_problem<bfloat16> p(t, x.rows(sample), outputs);
  heddle::gated_linear_backward(on, x.view(), p.norm.argument(), p.linear.argument(), p.gate.argument(), dy.view(),
                                dx.view(), heddle::layer_norm{p.dgamma, p.dbeta}, heddle::linear{p.dw, p.db},
                                heddle::gate{p.dw_gate, p.db_gate}, heddle::mask{heddle::view(mask.data(), rows)});
  const auto right =
      reference::gated_linear_backward(x.rows(sample), p.norm.given(t), p.linear.given(t), p.gate.given(t), {},
                                       dy.rows(sample), reference::arithmetic_of<bfloat16>);
  CHECK(compare(dx.rows(sample), right.x, rounding_of(element_of<bfloat16>())));
  CHECK(t.matches(p.dgamma, right.gamma));
  CHECK(t.matches(p.dbeta, right.beta));
  CHECK(t.matches(p.dw, right.linear.w));
  CHECK(t.matches(p.db, right.linear.b));
  CHECK(t.matches(p.dw_gate, right.gate.w));
  CHECK(t.matches(p.db_gate, right.gate.b));
  on.release_scratch();
}

}  // namespace

HEDDLE_GPU_TEST("gated_linear_backward takes narrow layers past 2^31 elements", "[gated_linear_backward][large]") {
  check_large_backward(on, 128, 128);
}

HEDDLE_GPU_TEST("gated_linear_backward takes wide layers past 2^31 elements", "[gated_linear_backward][large]") {
  // One tile of outputs, and several.
  check_large_backward(on, 136, 128);
  check_large_backward(on, 512, 512);
}

}  // namespace test
