#include "gated_linear_backward/problem.cuh"
#include "support/large_matrix.cuh"

namespace test {

HEDDLE_GPU_TEST("gated_linear_backward reads and writes past 2^31 elements", "[gated_linear_backward][large]") {
  constexpr index_t rows = (index_t{1} << 24) + 70;
  // Narrow and wide layers have different kernels.
  for (const index_t inputs : {128, 136}) {
    require_device_memory(8 * rows * inputs * sizeof(bfloat16));
    const large_matrix<bfloat16> x(rows, inputs);
    const large_matrix<bfloat16> dx(rows, inputs);
    const large_matrix<bfloat16> dy(rows, 128);
    const large_matrix<float> mask(rows, 1);
    x.randomize();
    dy.randomize();
    // Only the sampled rows count, so that the reference can give the sums too.
    const shape sample = x.telling_rows();
    const float one = 1;
    cuda_check(cudaMemset(mask.data(), 0, rows * sizeof(float)));
    for (const index_t row : sample) cuda_check(cudaMemcpy(mask.data() + row, &one, sizeof one, cudaMemcpyDefault));

    trial t(on);
    const backward_problem<bfloat16> p(t, x.rows(sample), 128);
    heddle::gated_linear_backward(on, x.view(), p.norm.argument(), p.linear.argument(), p.gate.argument(), dy.view(),
                                  dx.view(), heddle::layer_norm{p.dgamma, p.dbeta}, heddle::linear{p.dw},
                                  heddle::not_wanted, heddle::mask{heddle::view(mask.data(), rows)});
    const auto right =
        reference::gated_linear_backward(x.rows(sample), p.norm.given(t), p.linear.given(t), p.gate.given(t), {},
                                         dy.rows(sample), reference::arithmetic_of<bfloat16>);
    CHECK(compare(dx.rows(sample), right.x, rounding_of(element_of<bfloat16>())));
    CHECK(t.matches(p.dgamma, right.gamma));
    CHECK(t.matches(p.dw, right.linear.w));
    on.release_scratch();
  }
}

}  // namespace test
