#include "gated_linear/problem.cuh"
#include "support/large_matrix.cuh"

namespace test {

HEDDLE_GPU_TEST("gated_linear reads and writes past 2^31 elements", "[gated_linear][large]") {
  constexpr index_t rows = (index_t{1} << 24) + 70;
  const large_matrix<bfloat16> x(rows, 128);
  const large_matrix<bfloat16> y(rows, 128);
  x.randomize();
  trial t(on);
  const gated_layer<bfloat16> layer(t, 128, 128);
  layer.apply(on, x.view(), y.view());
  const shape sample = y.telling_rows();
  CHECK(compare(y.rows(sample), layer.expected(x.rows(sample)), rounding_of(element_of<bfloat16>())));
}

HEDDLE_GPU_TEST("gated_linear takes wide layers past 2^31 elements", "[gated_linear][large]") {
  // The main loop normalises the rows itself, or reads a normalised copy.
  for (const index_t width : {512, 1024}) {
    const index_t rows = (index_t{1} << 31) / width + 70;
    const large_matrix<bfloat16> x(rows, width);
    const large_matrix<bfloat16> y(rows, width);
    x.randomize();
    trial t(on);
    const gated_layer<bfloat16> layer(t, width, width);
    layer.apply(on, x.view(), y.view());
    const shape sample = y.telling_rows();
    CHECK(compare(y.rows(sample), layer.expected(x.rows(sample)), rounding_of(element_of<bfloat16>())));
    on.release_scratch();
  }
}

}  // namespace test
