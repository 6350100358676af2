#include "sparse/graphs.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

struct bias_and_relu {
  __host__ __device__ float operator()(index_t /*row*/, index_t feature, float value) const {
    return fmaxf(value + bias(feature), 0);
  }
  kernel_view<const float, 1> bias;
};

struct add_to {
  __host__ __device__ float operator()(index_t row, index_t head, index_t feature, float value) const {
    return y(row, head, feature) + value;
  }
  kernel_view<float, 3> y;
};

}  // namespace

HEDDLE_TEST("spmm adds a bias and applies ReLU, to empty rows too", "[spmm]") {
  for_each_graph(on, [&](trial& t, const graph& g) {
    const spmm_problem<float> p(t, g, 20);
    const auto bias = t.input<float, 1>("bias", t.uniform({20}));
    p.multiply(on, heddle::epilogue{bias_and_relu{bias}}, heddle::tile<1024, 16>{});
    const tensor added = t.given(bias);
    tensor expected = p.expected();
    for (index_t i = 0; i < expected.size(); ++i) expected[i] = std::max(expected[i] + added[i % 20], 0.0);
    CHECK(t.matches(p.y, expected));
  });
}

// A second call of the epilogue for one output would add its sum twice. Sliced heads do not merge.
HEDDLE_TEST("spmm weighs each head and accumulates into y", "[spmm]") {
  for (const index_t features : {1, 3, 8}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      const auto x = t.input<float, 3>("x", t.uniform({g.nodes, 4, features}));
      const auto weights = t.input<float, 2>("edge_values", t.uniform({g.columns.size(), 4}));
      const auto y = t.in_out<float, 3>("y", t.uniform({rows_of(g), 4, features}));
      heddle::spmm(on, pattern_of(t, g), x, y, heddle::edge_values{weights}, heddle::epilogue{add_to{y}});
      tensor expected = reference::scatter(reference::edge_rows(g.offsets, g.columns.size()), g.columns,
                                           t.given(weights), t.given(x), rows_of(g), roundoff<float>);
      const tensor before = t.given(y);
      for (index_t i = 0; i < expected.size(); ++i) expected[i] += before[i];
      CHECK(t.matches(y, expected));
    });
  }
}

HEDDLE_TEST("spmm refuses weights and winning edges of the wrong shape", "[spmm][errors]") {
  trial t(on);
  const auto a = pattern_of(t, {list({0, 1, 2}), list({0, 1}), 2});
  const auto x = t.input<float, 3>("x", t.uniform({2, 4, 3}));
  const auto y = t.output<float, 3>("y", {2, 4, 3});
  const auto weights = t.input<float, 2>("weights", t.uniform({2, 3}));
  CHECK(t.refuses([&] { heddle::spmm(on, a, x, y, heddle::edge_values{weights}, heddle::epilogue{add_to{y}}); },
                  {"heddle::spmm: edge_values", "[2, 3]", "[2, 4]"}));
  const spmm_problem<float, float, index_t, index_t> p(t, {list({0, 1, 2}), list({0, 1}), 2}, 4);
  const auto winners = t.output<std::int32_t, 2>("winners", {2, 3});
  CHECK(t.refuses([&] { p.multiply(on, heddle::reduce{heddle::maximum{}}, heddle::winning_edges{winners}); },
                  {"heddle::spmm: winning_edges", "[2, 3]", "[2, 4]"}));
}

}  // namespace test
