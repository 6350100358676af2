#include "graph_attention/attention_problem.cuh"

namespace test {
namespace {

/// It tells p from q, and each member of the place from the others.
struct placed_score {
  template <class Place>
  static __host__ __device__ float factor(const Place& at) {
    return static_cast<float>(at.row % 3 - at.column % 2 + at.edge % 5 - 2 * at.head + at.feature % 4) / 8;
  }

  __host__ __device__ float operator()(float p, float q, const heddle::edge_place& at) const {
    return factor(at) * p * q * q;
  }
  [[nodiscard]] static __host__ __device__ heddle::term_gradient<float> gradient(float p, float q,
                                                                                 const heddle::edge_place& at) {
    return {factor(at) * q * q, 2 * factor(at) * p * q};
  }
};

/// Few rows, with one hub, so that the reference is quick on wide heads.
graph dense_graph(trial& t, index_t edges) {
  tensor degrees = t.integers({40}, 0, edges / 25);
  degrees[7] = static_cast<double>(edges) / 3;
  return random_graph(t, degrees, 30);
}

template <class T, class Executor>
void check_gatv2(const Executor& on, trial& t, const graph& g, const shape& inner) {
  const attention_problem<T, 3, 3> s(t, g, inner, inner);
  const auto weights = t.input<T, 2>("weights", t.uniform(inner));
  const auto dweights = t.output<T, 2>("score_weight_gradient", inner);
  s.forward(on, heddle::gatv2_score{weights, 0.25});
  s.backward(on, heddle::gatv2_score{weights, 0.25}, heddle::score_weight_gradient{dweights});
  CHECK(t.matches(dweights, s.check(s.inputs(leaky_sum(0.25, t.given(weights)))).dweights));
}

}  // namespace

HEDDLE_TEST("graph_attention scales dot products by the root of their length", "[graph_attention]") {
  for (const auto& sizes : {shape{1, 1, 1}, {3, 8, 4}, {2, 3, 21}, {9, 4, 4}}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      const attention_problem<float, 3, 3> s(t, g, {sizes[0], sizes[1]}, {sizes[0], sizes[2]});
      s.run_and_check(on, s.inputs(scaled_product(1 / std::sqrt(sizes[1]))));
    });
  }
}

HEDDLE_TEST("graph_attention takes heads that are too wide for a warp", "[graph_attention]") {
  for (const index_t edges : {few_edges, many_edges}) {
    for (const auto& widths : {shape{260, 132}, {8, 257}, {131, 5}}) {
      trial t(on);
      const attention_problem<float, 3, 3> s(t, dense_graph(t, edges), {2, widths[0]}, {2, widths[1]});
      s.run_and_check(on, s.inputs(scaled_product(0.125)), heddle::dot_product_score{0.125});
    }
    trial t(on);
    const attention_problem<float, 2, 3> s(t, dense_graph(t, edges), {2}, {2, 200});
    s.run_and_check(on, s.inputs(leaky_sum(0.2F)), heddle::gat_score{});
    check_gatv2<float>(on, t, dense_graph(t, edges), {1, 140});
  }
}

HEDDLE_GPU_TEST("graph_attention takes odd rows of a dense graph, which it pads", "[graph_attention]") {
  trial t(on);
  const graph g = random_graph(t, t.integers({1100}, 55, 70), 60);
  const attention_problem<half, 2, 2> dot(t, g, {7}, {7});
  dot.run_and_check(on, dot.inputs(scaled_product(0.5)), heddle::dot_product_score{0.5});
  const attention_problem<float, 2, 3> gat(t, g, {2}, {2, 7});
  gat.run_and_check(on, gat.inputs(leaky_sum(0.2F)), heddle::gat_score{});
  check_gatv2<half>(on, t, g, {2, 7});
}

HEDDLE_TEST("graph_attention takes half without heads", "[graph_attention]") {
  for (const index_t features : {7, 24}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      const attention_problem<half, 2, 2> s(t, g, {features}, {features});
      s.run_and_check(on, s.inputs(scaled_product(0.5)), heddle::dot_product_score{0.5});
    });
  }
}

HEDDLE_TYPED_TEST("graph_attention takes GAT's scores, in float", "[graph_attention]", float, bfloat16) {
  for (const auto& inner : {shape{1, 7}, {8, 8}, {3, 20}}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      const attention_problem<T, 2, 3, float> s(t, g, {inner[0]}, inner, 4);
      s.run_and_check(on, s.inputs(leaky_sum(0.25)), heddle::gat_score{0.25});
    });
  }
}

HEDDLE_TYPED_TEST("graph_attention takes GATv2's scores, and finds their weights' gradient", "[graph_attention]", float,
                  double) {
  for (const auto& inner : {shape{1, 5}, {3, 12}}) {
    for_each_graph(on, [&](trial& t, const graph& g) { check_gatv2<T>(on, t, g, inner); });
  }
}

HEDDLE_TEST("graph_attention takes a score of the user's", "[graph_attention]") {
  for (const index_t features : {3, 12}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      const attention_problem<float, 3, 3> s(t, g, {2, features}, {2, 4}, 1);
      const auto term = [](double p, double q, const reference::attention_place& at) {
        const double factor = placed_score::factor(at);
        return reference::differentiated_term{factor * p * q * q, factor * q * q, 2 * factor * p * q};
      };
      s.run_and_check(on, s.inputs(term), heddle::score{placed_score{}});
    });
  }
}

TEST_CASE("the reference of graph_attention agrees with its own differences", "[graph_attention][cpu]") {
  trial t(heddle::cpu{});
  const graph g = random_graph(t, list({3, 0, 1, 5}), 4);
  tensor weights = t.uniform({2, 3});
  const tensor dy = t.uniform({4, 2, 2});
  reference::attention_inputs in{
      g.offsets, g.columns, t.uniform({4, 2, 3}), t.uniform({4, 2, 3}), t.uniform({4, 2, 2}), {}, t.uniform({9, 2}),
      0.25,      7};
  const auto solve = [&] {
    in.term = leaky_sum(0.3, weights);
    return reference::graph_attention(in, dy, 0);
  };
  const auto differences = [&](tensor& input) {
    return tabulate(input.extents, [&](index_t i) {
      constexpr double step = 1e-6;
      const double before = input[i];
      double difference = 0;
      for (const double sign : {1, -1}) {
        input[i] = before + sign * step;
        const tensor y = solve().y;
        for (index_t k = 0; k < y.size(); ++k) difference += sign * y[k] * dy[k];
      }
      input[i] = before;
      return difference / (2 * step);
    });
  };
  const auto found = solve();
  CHECK(compare(found.dp, differences(in.p), {1e-8}));
  CHECK(compare(found.dq, differences(in.q), {1e-8}));
  CHECK(compare(found.dv, differences(in.v), {1e-8}));
  CHECK(compare(found.dbias, differences(in.bias), {1e-8}));
  CHECK(compare(found.dweights, differences(weights), {1e-8}));
}

}  // namespace test
