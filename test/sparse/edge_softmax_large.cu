#include <heddle/edge_softmax.cuh>

#include "reference/sparse.hpp"
#include "support/cases.cuh"
#include "support/large_matrix.cuh"

namespace test {

HEDDLE_GPU_TEST("edge_softmax and edge_logsumexp take more than 2^31 edges", "[edge_softmax][large]") {
  constexpr index_t degree = 4099;
  constexpr index_t rows = 523910;
  const large_matrix<float> scores(rows, degree);
  const large_matrix<float> totals(rows, 1);
  scores.randomize();
  trial t(on);
  const auto offsets =
      t.input<std::int64_t, 1>("offsets", tabulate({rows + 1}, [](index_t row) { return row * degree; }));
  const tensor last = list(scores.rows({rows - 1}).values);
  const auto all = heddle::view(scores.data(), rows * degree);

  heddle::edge_logsumexp(on, offsets, all, heddle::view(totals.data(), rows));
  CHECK(compare(list(totals.rows({rows - 1}).values),
                reference::edge_logsumexp(list({0, degree}), last, roundoff<float>), rounding_of(element_of<float>())));
  heddle::edge_softmax(on, offsets, all, all);
  CHECK(compare(list(scores.rows({rows - 1}).values),
                reference::edge_softmax(list({0, degree}), last, last, roundoff<float>),
                rounding_of(element_of<float>())));
}

}  // namespace test
