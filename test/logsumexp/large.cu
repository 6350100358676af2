#include <heddle/cross_entropy.cuh>
#include <heddle/logsumexp.cuh>
#include <heddle/softmax_backward.cuh>

#include "reference/primitives.hpp"
#include "reference/softmax_gradients.hpp"
#include "support/cases.cuh"
#include "support/large_matrix.cuh"

namespace test {

HEDDLE_GPU_TEST("logsumexp reduces rows past 2^31 elements", "[logsumexp][large]") {
  constexpr index_t rows = 2100000;
  const large_matrix<half> x(rows, 1024);
  const large_matrix<float> y(rows, 1);
  x.randomize();
  heddle::logsumexp(on, x.view(), heddle::view(y.data(), rows), 1);
  tensor expected = reference::logsumexp(x.rows(x.telling_rows()), 1, roundoff<float>);
  expected.extents.push_back(1);
  CHECK(compare(y.rows(x.telling_rows()), expected, rounding_of(element_of<float>())));
}

HEDDLE_GPU_TEST("logsumexp reduces one row and some columns past 2^31 elements", "[logsumexp][large]") {
  constexpr index_t rows = 2100000;
  constexpr index_t columns = 1024;
  const large_matrix<half> x(rows, columns);
  x.randomize();

  // Beside these values, which fill the last row, all the others together weigh less than e^-70.
  trial t(on);
  const auto peaks = t.input<half, 2>("peaks", t.uniform({1, columns}, 100, 104));
  cuda_check(
      cudaMemcpy(x.data() + (rows - 1) * columns, peaks.data_handle(), columns * sizeof(half), cudaMemcpyDefault));

  const auto by_column = t.output<float, 1>("by_column", {columns});
  heddle::logsumexp(on, x.view(), by_column, 0);
  CHECK(t.matches(by_column, reference::logsumexp(t.given(peaks), 0, roundoff<float>)));

  const auto total = t.output<float, 1>("total", {1});
  heddle::logsumexp(on, heddle::view(x.data(), 1, rows * columns), total, 1);
  CHECK(t.matches(total, reference::logsumexp(t.given(peaks), 1, roundoff<float>)));
}

HEDDLE_GPU_TEST("softmax normalises rows past 2^31 elements", "[logsumexp][large]") {
  // The rows fit a block, a cluster, and no chip.
  for (const index_t columns : {1024, 200000, 2000000}) {
    const large_matrix<half> x((index_t{1} << 31) / columns + 3, columns);
    x.randomize();
    const tensor expected = reference::softmax(x.rows(x.telling_rows()), 1, roundoff<float>);
    heddle::softmax(on, x.view(), x.view(), 1);
    CHECK(compare(x.rows(x.telling_rows()), expected, rounding_of(element_of<half>())));
  }
}

HEDDLE_GPU_TEST("softmax normalises columns past 2^31 elements", "[logsumexp][large]") {
  // The columns fit a block, a cluster, and no chip.
  for (const index_t rows : {256, 4000, 10000}) {
    CAPTURE(rows);
    // It is stored as pieces of rows, so that a strip of columns can be sampled. The last row starts past 2^31.
    constexpr index_t width = 16;
    const index_t strips = (index_t{1} << 31) / width / (rows - 1) + 1;
    const large_matrix<half> pieces(rows * strips, width);
    pieces.randomize();
    shape last_strip;
    for (index_t row = 1; row <= rows; ++row) last_strip.push_back(row * strips - 1);
    const tensor expected = reference::softmax(pieces.rows(last_strip), 0, roundoff<float>);
    const auto x = heddle::view(pieces.data(), rows, strips * width);
    heddle::softmax(on, x, x, 0);
    CHECK(compare(pieces.rows(last_strip), expected, rounding_of(element_of<half>())));
  }
}

HEDDLE_GPU_TEST("softmax normalises a few long columns past 2^31 elements", "[logsumexp][large]") {
  constexpr index_t rows = 2100000;
  constexpr index_t columns = 1024;
  const large_matrix<half> x(rows, columns);
  x.randomize();

  // Beside these values, which fill the last row, all the others together weigh less than e^-70.
  trial t(on);
  const auto peaks = t.input<half, 2>("peaks", t.uniform({1, columns}, 100, 104));
  cuda_check(
      cudaMemcpy(x.data() + (rows - 1) * columns, peaks.data_handle(), columns * sizeof(half), cudaMemcpyDefault));

  heddle::softmax(on, x.view(), x.view(), 0);
  for (const index_t row : x.telling_rows()) {
    CAPTURE(row);
    CHECK(compare(x.rows({row}), tensor({1, columns}, row == rows - 1 ? 1.0 : 0.0), rounding_of(element_of<half>())));
  }
}

HEDDLE_GPU_TEST("the softmaxes' gradients and cross_entropy take rows past 2^31 elements", "[logsumexp][large]") {
  constexpr index_t rows = 2100000;
  const large_matrix<bfloat16> x(rows, 1024);
  const large_matrix<bfloat16> dx(rows, 1024);
  const large_matrix<float> of_rows(rows, 1);
  const auto column = heddle::view(of_rows.data(), rows);
  const shape some = x.telling_rows();
  x.randomize();
  const tensor scores = x.rows(some);
  const auto gives = [&](const tensor& expected) {
    return compare(dx.rows(some), expected, rounding_of(element_of<bfloat16>()));
  };

  heddle::softmax_backward(on, x.view(), x.view(), dx.view(), 1);
  CHECK(gives(reference::softmax_backward(scores, scores, 1, roundoff<float>)));

  trial t(on);
  const auto targets = heddle::strided_view(t.input<int, 1>("target", list({1000})).data_handle(), {rows}, {0});
  const tensor classes({scores.extents[0], 1}, 1000);
  heddle::cross_entropy(on, x.view(), targets, column, 1);
  const tensor losses = of_rows.rows(some);
  CHECK(compare(losses, reference::cross_entropy(scores, classes, 1, 0, roundoff<float>),
                rounding_of(element_of<float>())));
  heddle::cross_entropy_backward(on, x.view(), targets, column, dx.view(), 1);
  CHECK(gives(reference::cross_entropy_backward(scores, classes, losses, 1, 0, roundoff<float>)));
  heddle::logsumexp_backward(on, x.view(), column, dx.view(), 1);
  CHECK(gives(reference::logsumexp_backward(scores, losses, 1, roundoff<float>)));
}

HEDDLE_GPU_TEST("log_softmax_backward takes rows past 2^31 elements", "[logsumexp][large]") {
  // The rows fit a block, and a cluster.
  for (const index_t columns : {1024, 100000}) {
    const index_t rows = (index_t{1} << 31) / columns + 3;
    const large_matrix<float> y(rows, columns);
    const large_matrix<float> dx(rows, columns);
    y.randomize();
    heddle::log_softmax_backward(on, y.view(), y.view(), dx.view(), 1);
    const shape some = y.telling_rows();
    const tensor given = y.rows(some);
    CHECK(compare(dx.rows(some), reference::log_softmax_backward(given, given, 1, roundoff<float>),
                  rounding_of(element_of<float>())));
  }
}

}  // namespace test
