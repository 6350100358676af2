#include <heddle/spmm.cuh>

#include "fold_edges/functions.cuh"
#include "sparse/far_graphs.cuh"

namespace test {
namespace {

constexpr index_t far_heads = 4;
constexpr index_t far_features = far_width / far_heads;

/// Adds the codes of one edge of a graph to a row of far_width sums.
void add_far_codes(const graph& g, index_t row, index_t edge, double* sums) {
  const auto column = static_cast<index_t>(g.columns[edge]);
  for (index_t i = 0; i < far_width; ++i)
    sums[i] += place_code{}({row, column, edge, i / far_features, i % far_features});
}

}  // namespace

HEDDLE_GPU_TEST("reduce_edges writes rows past 2^31 elements", "[fold_edges][large]") {
  for_each_far_graph(on, [&](trial& t, const graph& g, const far_rows& nodes) {
    const large_matrix<float> y(nodes.end, far_width);
    const graph whole = nodes.whole(g);
    heddle::reduce_edges(on, pattern_of(t, whole), whole.nodes, place_code{},
                         heddle::view(y.data(), nodes.end, far_heads, far_features));
    tensor sums({rows_of(g), far_width});
    const tensor rows = reference::edge_rows(g.offsets, g.columns.size());
    for (index_t edge = 0; edge < rows.size(); ++edge) {
      const auto row = static_cast<index_t>(rows[edge]);
      if (row >= 0) add_far_codes(whole, nodes.first + row, edge, &sums[row * far_width]);
    }
    CHECK(compare(nodes.of(y), sums, exactly));
    CHECK(compare(y.rows({0, nodes.first - 1}), tensor({2, far_width}), exactly));
  });
}

HEDDLE_GPU_TEST("for_each_edge visits more than 2^31 places", "[fold_edges][large]") {
  constexpr index_t degree = 61;
  constexpr index_t rows = (index_t{1} << 31) / far_width / degree + 2;
  constexpr index_t edges = rows * degree;
  const large_matrix<float> visited(edges, far_width);
  cuda_check(cudaMemset(visited.data(), 0, edges * far_width * sizeof(float)));
  trial t(on);
  const graph g = random_graph(t, tensor({rows}, degree), 99);
  const add_code visit{
      heddle::strided_view(visited.data(), {edges, far_heads, far_features}, {far_width, far_features, 1})};
  heddle::for_each_edge(on, pattern_of(t, g), g.nodes, far_heads, far_features, visit);
  for (const index_t edge : visited.telling_rows()) {
    CAPTURE(edge);
    tensor codes({1, far_width});
    add_far_codes(g, edge / degree, edge, codes.values.data());
    CHECK(compare(visited.rows({edge}), codes, exactly));
  }
}

HEDDLE_GPU_TEST("fold_edges reads and writes rows past 2^31 elements", "[fold_edges][large]") {
  for_each_far_graph(on, [&](trial& t, const graph& g, const far_rows& nodes) {
    const large_matrix<float> x(nodes.end, far_width);
    const large_matrix<float> y(nodes.end, far_width);
    x.randomize();
    heddle::fold_edges<spread_fold>(on, pattern_of(t, nodes.whole(g)), nodes.end, {far_width},
                                    spread_arguments{nodes.view(x), nodes.view(y)});
    // The noise is in multiples of 2^-23, so its differences are exact.
    CHECK(compare(nodes.of(y), spreads_of(g, nodes.of(x)), exactly));
    CHECK(compare(y.rows({0, nodes.first - 1}), tensor({2, far_width}), exactly));
  });
}

HEDDLE_GPU_TEST("spmm_backward reads and writes nodes past 2^31 elements", "[spmm_backward][large]") {
  for_each_far_graph(on, [&](trial& t, const graph& g, const far_rows& nodes) {
    const large_matrix<float> noise(nodes.end + g.nodes, far_width);
    const large_matrix<float> dx(nodes.end, far_width);
    noise.randomize();
    const graph whole = nodes.whole(g);
    const auto values = t.input<float, 1>("values", t.uniform(g.columns.extents));
    const auto dvalues = t.in_out<float, 1>("dvalues", tensor(g.columns.extents, 7));
    heddle::spmm_backward(on, pattern_of(t, whole), nodes.view(noise), nodes.view(noise, g.nodes), dx.view(), dvalues,
                          heddle::edge_values{values}, transpose_of(t, whole));
    const tensor dy = nodes.of(noise, g.nodes);
    const tensor rows = reference::edge_rows(g.offsets, g.columns.size());
    CHECK(compare(nodes.of(dx), reference::scatter(g.columns, rows, t.given(values), dy, g.nodes, roundoff<float>),
                  rounding_of(element_of<float>())));
    CHECK(compare(dx.rows({0, nodes.first - 1}), tensor({2, far_width}), exactly));
    CHECK(t.matches(dvalues, reference::sddmm(g.offsets, g.columns, dy, nodes.of(noise), t.given(dvalues),
                                              reference::dot_term, roundoff<float>)));
  });
}

HEDDLE_GPU_TEST("segment_reduce reads and writes rows past 2^31 elements", "[segment_reduce][large]") {
  trial t(on);
  const graph g = random_graph(t, t.integers({24}, 20, 200), 1);
  const far_rows edges(g.columns.size());
  const far_rows segments(rows_of(g));
  const large_matrix<float> x(edges.end, far_width);
  const large_matrix<float> y(segments.end, far_width);
  x.randomize();
  heddle::segment_reduce(on, t.input<int, 1>("offsets", segments.offsets(edges.numbers(g.offsets))), x.view(),
                         y.view());
  const tensor own = tabulate(g.columns.extents, [](index_t edge) { return edge; });
  CHECK(compare(segments.of(y), reference::spmm(g.offsets, own, edges.of(x), reference::unit_scale(), roundoff<float>),
                rounding_of(element_of<float>())));
  CHECK(compare(y.rows({0, segments.first - 1}), tensor({2, far_width}), exactly));
}

}  // namespace test
