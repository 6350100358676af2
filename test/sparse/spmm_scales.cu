#include "sparse/spmm_problem.cuh"

namespace test {
namespace {

/// Tells its three arguments apart, and is exact in float.
struct position_scale {
  __host__ __device__ float operator()(index_t row, index_t column, index_t edge) const {
    return static_cast<float>(row % 5 - 2 * (column % 3) + 4 * (edge % 7));
  }
};

}  // namespace

HEDDLE_TEST("spmm scales by a user's functor", "[spmm]") {
  for (const index_t edges : {500, 18000}) {
    trial t(on);
    const spmm_problem<float> p(t, random_graph(t, skewed_degrees(t, edges), 99, 3), 12);
    p.multiply(on, position_scale{});
    CHECK(p.matches(position_scale{}));
  }
}

#ifdef __CUDACC_EXTENDED_LAMBDA__
HEDDLE_GPU_TEST("spmm scales by a device lambda", "[spmm]") {
  trial t(on);
  const graph g = random_graph(t, skewed_degrees(t, 500), 99);
  const spmm_problem<float> p(t, g, 12);
  const auto weights = t.input<float, 1>("weights", t.uniform(g.columns.extents));
  p.multiply(on, [weights] __device__(index_t /*row*/, index_t /*column*/, index_t edge) { return weights(edge); });
  CHECK(p.matches(reference::edge_values(t.given(weights))));
}
#endif

TEST_CASE("spmm scales by a host lambda on the cpu", "[spmm][cpu]") {
  const heddle::cpu on;
  trial t(on);
  const graph g = random_graph(t, skewed_degrees(t, 500), 99);
  const spmm_problem<double> p(t, g, 12);
  const tensor weights = t.uniform(g.columns.extents);
  p.multiply(on, [&](index_t /*row*/, index_t /*column*/, index_t edge) { return weights[edge]; });
  CHECK(p.matches(reference::edge_values(weights)));
}

HEDDLE_TEST("spmm normalises by the degrees of rows and of columns", "[spmm]") {
  for (const auto& [edges, features] : {std::pair<index_t, index_t>{500, 12}, {18000, 12}, {18000, 200}}) {
    trial t(on, storage::mixed);
    const graph g = random_graph(t, skewed_degrees(t, edges), 99);
    const spmm_problem<float> p(t, g, features);
    // Their product overflows 32 bits, and one in ten is zero.
    const auto draw = [&](index_t) { return t.one_in(10) ? 0 : t.integer(1, 100000); };
    const auto rows = t.input<std::int32_t, 1>("row_degrees", tabulate({g.offsets.size() - 1}, draw));
    const auto columns = t.input<std::int32_t, 1>("column_degrees", tabulate({g.nodes}, draw));
    p.multiply(on, heddle::gcn_norm{rows, columns});
    CHECK(p.matches(reference::gcn_norm(t.given(rows), t.given(columns))));
  }
}

HEDDLE_TEST("spmm normalises an edge from a node of degree 0 to 0", "[spmm]") {
  trial t(on);
  const spmm_problem<float> p(t, {list({0, 0, 1}), list({0}), 2}, 3);
  p.multiply(on, heddle::gcn_norm{t.input<float, 1>("degrees", list({0, 1}))});
  CHECK(t.matches(p.y, tensor({2, 3}), exactly));
}

HEDDLE_TEST("spmm aggregates a GCN layer of 640 nodes", "[spmm][kernel_bench]") {
  trial t(on);
  const tensor counts = t.integers({640}, 1, 31);
  const spmm_problem<float> p(t, random_graph(t, counts, 640), 80);
  p.multiply(on, heddle::gcn_norm{t.input<float, 1>("degrees", counts)});
  CHECK(t.matches(p.y, p.expected(reference::gcn_norm(counts, counts)), kernel_bench));
}

}  // namespace test
