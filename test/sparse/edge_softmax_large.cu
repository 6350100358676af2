#include <heddle/edge_softmax.cuh>

#include "sparse/far_graphs.cuh"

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

HEDDLE_GPU_TEST("edge_softmax_backward takes edges past 2^31 elements", "[edge_softmax][large]") {
  trial t(on);
  const graph g = random_graph(t, t.integers({12}, 20, 100), 1, 1);
  const far_rows edges(g.columns.size());
  const large_matrix<float> noise(edges.end + 1, far_width);
  const large_matrix<float> dscores(edges.end, far_width);
  noise.randomize();
  const auto offsets = t.input<std::int32_t, 1>("offsets", edges.numbers(g.offsets));
  heddle::edge_softmax_backward(on, offsets, edges.view(noise), edges.view(noise, 1), dscores.view());
  const tensor unwritten({g.columns.size(), far_width}, not_a_number);
  CHECK(compare(
      edges.of(dscores),
      reference::edge_softmax_backward(g.offsets, edges.of(noise), edges.of(noise, 1), unwritten, roundoff<float>),
      rounding_of(element_of<float>())));
}

}  // namespace test
