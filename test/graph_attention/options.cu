#include "graph_attention/attention_problem.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

using dot_problem = attention_problem<float, 3, 3>;
using gat_problem = attention_problem<float, 2, 3>;

template <bool IsBackward>
scenario attention_scenario(scratch need, index_t edges) {
  return {need, [=](trial& t) -> bound_call {
            const graph g = skewed_graph(t, edges);
            const auto a = pattern_of(t, g);
            const auto p = t.input<float, 3>("p", t.uniform({rows_of(g), 2, 4}));
            const auto q = t.input<float, 3>("q", t.uniform({g.nodes, 2, 4}));
            const auto v = t.input<float, 3>("v", t.uniform({g.nodes, 2, 8}));
            if constexpr (IsBackward) {
              const auto transpose = transpose_of(t, g);
              const auto totals = t.input<float, 2>("logsumexp", t.uniform({rows_of(g), 2}));
              const auto dy = t.input<float, 3>("dy", t.uniform({rows_of(g), 2, 8}));
              const auto dp = t.output<float, 3>("dp", {rows_of(g), 2, 4});
              const auto dv = t.output<float, 3>("dv", {g.nodes, 2, 8});
              return [=](const auto& on, const relocation& at) {
                heddle::graph_attention_backward(on, heddle::csr{at(a.offsets), at(a.columns)}, at(p), at(q), at(v),
                                                 at(totals), at(dy), at(dp), heddle::not_wanted, at(dv),
                                                 relocated(at, transpose));
              };
            } else {
              const auto y = t.output<float, 3>("y", {rows_of(g), 2, 8});
              return [=](const auto& on, const relocation& at) {
                heddle::graph_attention(on, heddle::csr{at(a.offsets), at(a.columns)}, at(p), at(q), at(v), at(y));
              };
            }
          }};
}

const scenarios forward_scenarios{attention_scenario<false>(scratch::none, few_edges),
                                  attention_scenario<false>(scratch::some, many_edges)};
const scenarios backward_scenarios{attention_scenario<true>(scratch::some, few_edges),
                                   attention_scenario<true>(scratch::some, many_edges)};

/// With a bias, its gradient, and dropout.
template <class Executor, class Problem, class... Score>
void check_biased(const Executor& on, const Problem& s, const tensor& biases, double probability,
                  const reference_term& term, const Score&... score) {
  trial& t = s.t;
  const heddle::edge_bias bias{t.input<float, 2>("edge_bias", biases)};
  const auto dbias = t.in_out<float, 2>("bias_gradient", tensor(biases.extents));
  const auto seed = t.input<index_t, 0>("seed", tensor({}, 12345));
  s.forward(on, bias, heddle::dropout{probability, seed}, score...);
  s.backward(on, bias, heddle::dropout{probability, 12345}, heddle::bias_gradient{dbias}, score...);
  auto in = s.inputs(term);
  in.bias = t.given(bias.values);
  in.dropout = probability;
  in.seed = 12345;
  CHECK(t.matches(dbias, s.check(in).dbias));
}

}  // namespace

HEDDLE_TEST_PROMISES("graph_attention", forward_scenarios)
HEDDLE_TEST_PROMISES("graph_attention_backward", backward_scenarios)

HEDDLE_TEST("graph_attention adds a bias, and drops the same weights in both directions", "[graph_attention]") {
  for (const double probability : {0., 0.4, 1.}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      const tensor biases =
          tabulate({g.columns.size(), 3}, [&](index_t) { return t.one_in(3) ? -infinity : t.real(-3, 3); });
      check_biased(on, dot_problem(t, g, {3, 4}, {3, 8}), biases, probability, scaled_product(0.5));
      check_biased(on, gat_problem(t, g, {3}, {3, 5}), biases, probability, leaky_sum(0.25), heddle::gat_score{0.25});
    });
  }
}

HEDDLE_TEST("graph_attention leaves out the values of masked edges, whatever they hold", "[graph_attention]") {
  for (const index_t edges : {few_edges, many_edges}) {
    trial t(on);
    const graph g = skewed_graph(t, edges);
    tensor vectors = t.uniform({g.nodes, 1, 4});
    std::fill_n(vectors.values.begin(), 4, not_a_number);
    const tensor biases =
        tabulate({g.columns.size(), 1}, [&](index_t edge) { return g.columns[edge] == 0 ? -infinity : 0; });
    check_biased(on, dot_problem(t, g, t.uniform({rows_of(g), 1, 4}), t.uniform({g.nodes, 1, 4}), vectors), biases, 0,
                 scaled_product(0.5));
  }
}

HEDDLE_TEST("graph_attention shares a row out evenly under a mask of -1e9, in both directions", "[graph_attention]") {
  trial t(on);
  const gat_problem s(t, {list({0, 4}), list({0, 1, 2, 3}), 4}, tensor({1, 1}), tensor({4, 1}),
                      tensor({4, 1, 1}, {1, 2, 3, 6}));
  const heddle::edge_bias bias{t.input<float, 2>("edge_bias", tensor({4, 1}, -1e9))};
  s.forward(on, heddle::gat_score{}, bias);
  s.backward(on, heddle::gat_score{}, bias);
  CHECK(t.matches(s.y, tensor({1, 1, 1}, 3), {0, 1e-6}));
  CHECK(t.matches(s.dv, tensor({4, 1, 1}, t.given(s.dy)[0] / 4), {0, 1e-6}));
}

HEDDLE_TEST("graph_attention takes scores that are too large for exp", "[graph_attention]") {
  for_each_graph(on, [&](trial& t, const graph& g) {
    const gat_problem s(t, g, t.uniform({rows_of(g), 2}, -1000, 1000), t.uniform({g.nodes, 2}, -3, 3),
                        t.uniform({g.nodes, 2, 4}));
    s.run_and_check(on, s.inputs(leaky_sum(0.5)), heddle::gat_score{0.5});
  });
}

HEDDLE_TEST("graph_attention drops as many weights as it is asked to", "[graph_attention]") {
  constexpr index_t degree = 40000;
  trial t(on);
  const gat_problem s(t, random_graph(t, list({degree}), 1), tensor({1, 4}), tensor({1, 4}), tensor({1, 4, 1}, 1));
  s.forward(on, heddle::gat_score{}, heddle::dropout{0.6, 1});
  const tensor first = t.result(s.y);
  CHECK(t.matches(s.y, tensor({1, 4, 1}, 1), {4 * std::sqrt(0.6 / 0.4 / degree)}));
  CHECK(first[0] != first[1]);
  s.forward(on, heddle::gat_score{}, heddle::dropout{0.6, 2});
  CHECK(first[0] != t.result(s.y)[0]);
}

HEDDLE_TEST("graph_attention takes empty arrays", "[graph_attention]") {
  // Rows, their degree, columns, heads, features of p, and of v.
  for (const auto& n : {shape{0, 0, 5, 2, 4, 4},
                        {6, 0, 5, 2, 4, 4},
                        {6, 0, 0, 2, 4, 4},
                        {6, 2, 5, 0, 4, 4},
                        {6, 2, 5, 2, 0, 4},
                        {6, 2, 5, 2, 4, 0}}) {
    trial t(on);
    const dot_problem s(t, random_graph(t, tensor({n[0]}, static_cast<double>(n[1])), n[2]), {n[3], n[4]},
                        {n[3], n[5]});
    s.run_and_check(on, s.inputs(scaled_product(0.5)));
  }
}

HEDDLE_TEST("graph_attention reports bad data and leaves it out", "[graph_attention][bad_data]") {
  for (const double column : {-1, 99, 0}) {
    for_each_graph(on, [&](trial& t, graph g) {
      const std::string fault = column == 0 ? spoil_offsets(g) : spoil_column(g, column);
      const dot_problem s(t, g, {2, 4}, {2, 4});
      CHECK(reports_bad_data(on, [&] { s.forward(on); }, {"heddle::graph_attention: ", fault}));
      CHECK(reports_bad_data(on, [&] { s.backward(on); }, {"heddle::graph_attention_backward: ", fault}));
      s.check(s.inputs(scaled_product(0.5)));
    });
  }
}

HEDDLE_TEST("graph_attention refuses wrong arguments", "[graph_attention][errors]") {
  trial t(on);
  const dot_problem s(t, {list({0, 1, 2, 4}), list({0, 1, 2, 4}), 5}, {2, 4}, {2, 3});
  const auto few = t.input<float, 2>("few", t.uniform({3, 2}));
  const heddle::with_transpose own{s.a, s.transpose.order};
  CHECK(t.refuses([&] { heddle::graph_attention(on, s.a, s.q, s.q, s.v, s.y); },
                  {"graph_attention: p", "[5, 2, 4]", "[3, 2, 4]"}));
  CHECK(t.refuses([&] { heddle::graph_attention(on, s.a, s.p, s.v, s.v, s.y); },
                  {"graph_attention: q", "[5, 2, 3]", "[5, 2, 4]"}));
  CHECK(t.refuses([&] { heddle::graph_attention(on, s.a, s.p, s.q, s.v, s.dp); }, {"graph_attention: y", "[3, 2, 3]"}));
  CHECK(t.refuses([&] { s.forward(on, heddle::edge_bias{few}); }, {"edge_bias", "[3, 2]", "[4, 2]"}));
  CHECK(t.refuses([&] { s.forward(on, heddle::gatv2_score{few}); }, {"weights", "[3, 2]", "[2, 4]"}));
  for (const double probability : {-0.1, 1.5, not_a_number}) {
    CHECK(t.refuses([&] { s.forward(on, heddle::dropout{probability, 1}); }, {"dropout", "from 0 to 1"}));
  }
  CHECK(t.refuses(
      [&] { heddle::graph_attention_backward(on, s.a, s.p, s.q, s.v, s.logsumexp, s.dy, s.dp, s.dq, s.dv, own); },
      {"the transpose's offsets", "[4]", "[6]"}));
}

}  // namespace test
