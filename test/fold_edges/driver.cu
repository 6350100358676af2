#include "fold_edges/functions.cuh"
#include "sparse/graphs.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

/// As [edges, heads, features], with 0 for edges that are unused or bad data.
tensor codes_of(const graph& g, index_t heads, index_t features) {
  const tensor rows = reference::edge_rows(g.offsets, g.columns.size());
  return tabulate({g.columns.size(), heads, features}, [&](index_t i) {
    const index_t edge = i / (heads * features);
    if (rows[edge] < 0 || g.columns[edge] < 0) return 0.F;
    return place_code{}({static_cast<index_t>(rows[edge]), static_cast<index_t>(g.columns[edge]), edge,
                         i / features % heads, i % features});
  });
}

tensor row_sums(const graph& g, const tensor& terms) {
  const tensor rows = reference::edge_rows(g.offsets, g.columns.size());
  const index_t width = terms.size() / std::max<index_t>(g.columns.size(), 1);
  tensor sums({rows_of(g), terms.extents[1], terms.extents[2]});
  for (index_t i = 0; i < terms.size(); ++i) {
    if (rows[i / width] >= 0) sums[static_cast<index_t>(rows[i / width]) * width + i % width] += terms[i];
  }
  return sums;
}

scenario reduce_edges_scenario(scratch need, index_t edges) {
  return {need, [=](trial& t) {
            const graph g = skewed_graph(t, edges);
            const auto a = pattern_of(t, g);
            const auto y = t.output<float, 3>("y", {rows_of(g), 2, 3});
            return [=, nodes = g.nodes](const auto& on, const relocation& at) {
              heddle::reduce_edges(on, heddle::csr{at(a.offsets), at(a.columns)}, nodes, place_code{}, at(y));
            };
          }};
}

const scenarios reduce_edges_scenarios{reduce_edges_scenario(scratch::none, few_edges),
                                       reduce_edges_scenario(scratch::some, many_edges)};

/// Degrees that send rows through each level of teams, and spread one over very many tiles.
std::vector<tensor> uneven_degrees(trial& t) {
  const auto ladder = [](index_t rows, index_t top) {
    return tabulate({rows}, [=](index_t row) { return row < 40 ? top >> (row % 10) : 0; });
  };
  return {list({most_unbalanced_edges}),
          list({most_unbalanced_edges + 1}),
          list({0, 300000, 0, 7}),
          ladder(50, 2000),
          ladder(90000, 2000),
          ladder(50, 20000),
          tabulate({20000}, [](index_t row) { return row < 600 ? 25 : 0; }),
          t.integers({16}, 900, 1000)};
}

template <class Executor>
void check_functions(const Executor& on, trial& t, const graph& g, index_t heads, index_t features,
                     const std::string& fault = "") {
  const auto a = pattern_of(t, g);
  const tensor codes = codes_of(g, heads, features);
  const auto y = t.output<float, 3>("y", {rows_of(g), heads, features});
  const auto visited = t.in_out<float, 3>("visited", tensor(codes.extents));
  expect(on, fault, [&] { heddle::reduce_edges(on, a, g.nodes, place_code{}, y); });
  expect(on, fault, [&] { heddle::for_each_edge(on, a, g.nodes, heads, features, add_code{visited}); });
  CHECK(t.matches(y, row_sums(g, codes), exactly));
  CHECK(t.matches(visited, codes, exactly));
}

}  // namespace

HEDDLE_TEST_PROMISES("reduce_edges", reduce_edges_scenarios)

HEDDLE_TEST("reduce_edges and for_each_edge show a function every place once", "[fold_edges]") {
  for (const auto& inner : {shape{1, 1}, {2, 1}, {3, 5}, {1, 70}}) {
    for_each_graph(on, [&](trial& t, const graph& g) { check_functions(on, t, g, inner[0], inner[1]); });
  }
}

HEDDLE_TEST("reduce_edges and for_each_edge take hubs and runs of empty rows", "[fold_edges]") {
  trial source(on);
  for (const tensor& degrees : uneven_degrees(source)) {
    for (const index_t features : {1, 6}) {
      trial t(on);
      check_functions(on, t, random_graph(t, degrees, 99), 1, features);
    }
  }
}

HEDDLE_TEST("reduce_edges and for_each_edge take a slice of a larger graph's rows", "[fold_edges]") {
  for (const index_t most_degree : {0, 1, 30}) {
    trial t(on);
    check_functions(on, t, random_graph(t, t.integers({700}, 0, most_degree), 99, 100000), 1, 2);
  }
}

HEDDLE_TEST("reduce_edges and for_each_edge report bad data and leave it out", "[fold_edges][bad_data]") {
  for (const bool is_column : {true, false}) {
    for_each_graph(on, [&](trial& t, graph g) {
      const std::string fault = is_column ? spoil_column(g, -1) : spoil_offsets(g);
      check_functions(on, t, g, 2, 2, fault);
    });
  }
}

HEDDLE_TEST("reduce_edges takes a logsumexp", "[fold_edges]") {
  for_each_graph(on, [&](trial& t, const graph& g) {
    const auto y = t.output<float, 1>("y", {rows_of(g)});
    heddle::reduce_edges(on, pattern_of(t, g), g.nodes, place_code{}, y, heddle::reduce{heddle::log_sum_exp{}});
    CHECK(t.matches(y, reference::edge_logsumexp(g.offsets, list(codes_of(g, 1, 1).values), roundoff<float>)));
  });
}

HEDDLE_GPU_TEST("fold_edges runs a fold of the user's", "[fold_edges]") {
  for (const index_t features : {1, 9, 150}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      const auto x = t.input<float, 2>("x", t.integers({g.nodes, features}, -1000, 1000));
      const auto y = t.output<float, 2>("y", {rows_of(g), features});
      heddle::fold_edges<spread_fold>(on, pattern_of(t, g), g.nodes, {features}, spread_arguments{x, y});
      CHECK(t.matches(y, spreads_of(g, t.given(x)), exactly));
    });
  }
}

HEDDLE_TEST("reduce_edges and for_each_edge refuse wrong arguments", "[fold_edges][errors]") {
  trial t(on);
  const auto a = pattern_of(t, {list({0, 1, 2}), list({0, 1}), 2});
  const auto y = t.output<float, 3>("y", {3, 1, 1});
  CHECK(t.refuses([&] { heddle::reduce_edges(on, a, 2, place_code{}, y); },
                  {"reduce_edges: y", "[3, 1, 1]", "[2, 1, 1]"}));
  CHECK(t.refuses([&] { heddle::for_each_edge(on, a, 2, -1, 1, add_code{y}); }, {"for_each_edge: ", "-1 heads"}));
}

HEDDLE_TEST("the calls over edges refuse a negative column_count", "[fold_edges][errors]") {
  trial t(on);
  const auto a = pattern_of(t, {list({0, 1, 2}), list({0, 1}), 2});
  const auto y = t.output<float, 3>("y", {2, 1, 1});
  CHECK(t.refuses([&] { heddle::reduce_edges(on, a, -1, place_code{}, y); }, {"reduce_edges: column_count is -1"}));
  CHECK(t.refuses([&] { heddle::for_each_edge(on, a, -1, 1, 1, add_code{y}); }, {"for_each_edge: column_count is -1"}));
  if constexpr (is_gpu<Executor>) {
    const spread_arguments arrays{t.input<float, 2>("x", tensor({2, 1})), t.output<float, 2>("spreads", {2, 1})};
    CHECK(t.refuses([&] { heddle::fold_edges<spread_fold>(on, a, -1, {1}, arrays); },
                    {"fold_edges: column_count is -1"}));
  }
}

}  // namespace test
