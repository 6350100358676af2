#include "sparse/graphs.cuh"

namespace test {
namespace {

/// Features that tie often. The first is always -inf, the second +inf, and a few of the third are NaN.
tensor tying_features(trial& t, index_t nodes, index_t features) {
  return tabulate({nodes, features}, [&](index_t i) {
    if (i % features < 2) return i % features == 0 ? -infinity : infinity;
    return i % features == 2 && t.one_in(20) ? not_a_number : static_cast<double>(t.integer(-4, 4));
  });
}

struct larger_magnitude {
  __host__ __device__ float operator()(float a, float b) const { return fmaxf(fabsf(a), fabsf(b)); }
};

}  // namespace

HEDDLE_TEST("spmm takes each row's mean", "[spmm]") {
  for_each_graph(on, [&](trial& t, const graph& g) {
    const spmm_problem<float> p(t, g, 8);
    p.multiply(on, heddle::reduce{heddle::mean{}}, heddle::tile<1024, 8>{});
    CHECK(p.matches([&](index_t row, index_t, index_t) { return 1 / (g.offsets[row + 1] - g.offsets[row]); }));
  });
}

HEDDLE_TEST("spmm takes each row's minimum", "[spmm]") {
  for_each_graph(on, [&](trial& t, const graph& g) {
    const spmm_problem<float> p(t, g, tying_features(t, g.nodes, 12));
    p.multiply(on, heddle::reduce{heddle::minimum{}}, heddle::tile<512, 16>{});
    CHECK(t.matches(p.y, reference::row_extremes(g.offsets, g.columns, t.given(p.x), -1).values, exactly));
  });
}

HEDDLE_TEST("spmm gives each row's maximum and the first edge that has it", "[spmm]") {
  const auto check = [&](trial& t, const graph& g, index_t features, const std::string& fault) {
    const spmm_problem<float, float, index_t, index_t> p(t, g, tying_features(t, g.nodes, features));
    const auto winners = t.output<std::int32_t, 2>("winning_edges", {rows_of(g), features});
    expect(on, fault, [&] { p.multiply(on, heddle::reduce{heddle::maximum{}}, heddle::winning_edges{winners}); });
    const auto expected = reference::row_extremes(g.offsets, g.columns, t.given(p.x), 1);
    CHECK(t.matches(p.y, expected.values, exactly));
    CHECK(t.matches(winners, expected.edges));
  };
  for_each_graph(on, [&](trial& t, graph g) {
    for (const index_t features : {1, 8, 35}) check(t, g, features, "");
    graph with_bad_column = g;
    check(t, with_bad_column, 8, spoil_column(with_bad_column, 0x1p32));
    check(t, g, 8, spoil_offsets(g));
  });
}

HEDDLE_TEST("spmm takes a reducer of the user's", "[spmm]") {
  for_each_graph(on, [&](trial& t, const graph& g) {
    const spmm_problem<float> p(t, g, 5);
    p.multiply(on, heddle::reduce{larger_magnitude{}, 0.0}, heddle::tile<512, 4>{});
    tensor magnitudes = t.given(p.x);
    for (double& value : magnitudes.values) value = std::abs(value);
    CHECK(t.matches(p.y, reference::row_extremes(g.offsets, g.columns, magnitudes, 1).values, exactly));
  });
}

HEDDLE_GPU_TEST("spmm takes scratch by the tile, not by the edge", "[spmm]") {
  constexpr index_t features = 64;
  trial t(on);
  const graph g = random_graph(t, tensor({1000}, 2500), 99);
  const spmm_problem<float> p(t, g, features);
  int multiprocessors = 0;
  cuda_check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  const index_t tiles = (rows_of(g) + g.columns.size()) / 2048 + 4 * multiprocessors;
  CHECK(scratch_of(on, [&](const heddle::gpu& audited) { p.multiply(audited); }) <=
        tiles * (2 * features * 4 + 16) + 2048);
}

}  // namespace test
