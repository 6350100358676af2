#include "sparse/spmm_problem.cuh"
#include "support/large_matrix.cuh"

namespace test {

HEDDLE_GPU_TEST("spmm reads a node past 2^31 elements", "[spmm][large]") {
  constexpr index_t node = 8388608;
  const large_matrix<half> x(node + 1, 256);
  x.randomize();
  for (const index_t rows : {index_t{1}, most_unbalanced_edges + 1}) {
    trial t(on);
    const auto offsets = t.input<std::int32_t, 1>("offsets", tabulate({rows + 1}, [](index_t row) { return row; }));
    const auto columns = t.input<std::int32_t, 1>("columns", tensor({rows}, node));
    const auto values = t.input<float, 1>("values", tensor({rows}, 1));
    const auto y = t.output<half, 2>("y", {rows, 256});
    heddle::spmm(on, heddle::csr{offsets, columns}, x.view(), y, heddle::edge_values{values});
    CHECK(t.matches(y, reference::gather(x.rows({node}), tensor({rows}), 0), exactly));
  }
}

HEDDLE_GPU_TEST("spmm writes a row past 2^31 elements", "[spmm][large]") {
  constexpr index_t rows = 524289;
  constexpr index_t features = 4096;
  const large_matrix<half> y(rows, features);
  for (const index_t edges : {index_t{1}, 2 * most_unbalanced_edges}) {
    trial t(on);
    tensor degrees({rows});
    degrees[rows - 1] = static_cast<double>(edges);
    const graph g = random_graph(t, degrees, 1);
    const auto offsets = t.input<std::int32_t, 1>("offsets", g.offsets);
    const auto columns = t.input<std::int32_t, 1>("columns", g.columns);
    const auto values = t.input<float, 1>("values", tensor({edges}, 1 / static_cast<double>(edges)));
    const auto x = t.input<half, 2>("x", t.integers({1, features}, -100, 100));
    heddle::spmm(on, heddle::csr{offsets, columns}, x, y.view(), heddle::edge_values{values});
    CHECK(compare(y.rows({rows - 1}), t.given(x), exactly));
    CHECK(compare(y.rows({0, rows - 2}), tensor({2, features}), exactly));
  }
}

}  // namespace test
