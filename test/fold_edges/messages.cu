#include <heddle/spmm.cuh>

#include "sparse/graphs.cuh"
#include "support/promises.cuh"

// Values for each feature, edge orders, segments and gradients.

namespace test {
namespace {

/// An spmm with a value for each edge and feature, and its gradients. All tensors count as [first axis, width].
struct message_results {
  tensor y, dx, dvalues;
};

/// `factor(edge, k)` scales feature k. `dvalues` has the shape of the values, whose features each serve a run of x's.
message_results solve_messages(const graph& g, const tensor& x, const tensor& values, const tensor& dy,
                               const std::function<double(index_t row, index_t edge, index_t k)>& factor) {
  const index_t width = x.size() / g.nodes;
  const index_t run = width * g.columns.size() / values.size();
  const tensor rows = reference::edge_rows(g.offsets, g.columns.size());
  message_results out{tensor(dy.extents), tensor(x.extents), tensor(values.extents)};
  std::vector<reference::running_sum> y(dy.size());
  std::vector<reference::running_sum> dx(x.size());
  std::vector<reference::running_sum> dvalues(values.size());
  for (index_t i = 0; i < g.columns.size() * width; ++i) {
    const index_t edge = i / width;
    if (rows[edge] < 0) continue;
    const auto row = static_cast<index_t>(rows[edge]);
    const index_t in_x = static_cast<index_t>(g.columns[edge]) * width + i % width;
    const index_t in_y = row * width + i % width;
    const double share = factor(row, edge, i % width);
    y[in_y].add(share * values[i / run] * x[in_x]);
    dx[in_x].add(share * values[i / run] * dy[in_y]);
    dvalues[i / run].add(share * dy[in_y] * x[in_x]);
  }
  for (index_t i = 0; i < dy.size(); ++i) y[i].store(out.y, i, roundoff<float>);
  for (index_t i = 0; i < x.size(); ++i) dx[i].store(out.dx, i, roundoff<float>);
  for (index_t i = 0; i < values.size(); ++i) dvalues[i].store(out.dvalues, i, roundoff<float>);
  return out;
}

/// Both directions under a sum, a mean or a maximum. `inner` is the shape of a row of x.
template <class T, std::size_t Rank, std::size_t ValueRank, class Reduction, class Executor>
void check_messages(const Executor& on, trial& t, const graph& g, const shape& inner) {
  const auto with_rows = [&](index_t rows, std::size_t rank) {
    shape extents{rows};
    extents.insert(extents.end(), inner.begin(), inner.begin() + static_cast<std::ptrdiff_t>(rank) - 1);
    return extents;
  };
  const auto a = pattern_of(t, g);
  const auto x = t.input<T, Rank>("x", t.uniform(with_rows(g.nodes, Rank)));
  const heddle::edge_values scale{t.input<T, ValueRank>("values", t.uniform(with_rows(g.columns.size(), ValueRank)))};
  const auto y = t.output<T, Rank>("y", with_rows(rows_of(g), Rank));
  const auto dy = t.input<T, Rank>("dy", t.uniform(with_rows(rows_of(g), Rank)));
  const auto dx = t.output<T, Rank>("dx", with_rows(g.nodes, Rank));
  const auto dvalues = t.in_out<T, ValueRank>("dvalues", tensor(with_rows(g.columns.size(), ValueRank)));
  const auto run = [&](auto... options) {
    heddle::spmm(on, a, x, y, scale, heddle::reduce{Reduction{}}, options...);
    heddle::spmm_backward(on, a, x, dy, dx, dvalues, scale, heddle::reduce{Reduction{}}, transpose_of(t, g),
                          options...);
  };
  tensor winners;
  if constexpr (std::is_same_v<Reduction, heddle::maximum>) {
    const auto found = t.output<int, Rank>("winning_edges", with_rows(rows_of(g), Rank));
    run(heddle::winning_edges{found});
    winners = t.result(found);
  } else {
    run();
  }
  const auto expected =
      solve_messages(g, t.given(x), t.given(scale.values), t.given(dy), [&](index_t row, index_t edge, index_t k) {
        if (winners.size() > 0) return winners[row * product(inner) + k] == static_cast<double>(edge) ? 1. : 0.;
        return std::is_same_v<Reduction, heddle::mean> ? 1 / (g.offsets[row + 1] - g.offsets[row]) : 1.;
      });
  CHECK(t.matches(y, expected.y));
  CHECK(t.matches(dx, expected.dx));
  CHECK(t.matches(dvalues, expected.dvalues));
}

scenario spmm_backward_scenario(scratch need, index_t edges) {
  return {need, [=](trial& t) {
            const graph g = skewed_graph(t, edges);
            const auto a = pattern_of(t, g);
            const auto transpose = transpose_of(t, g);
            const auto x = t.input<float, 2>("x", t.uniform({g.nodes, 8}));
            const auto values = t.input<float, 1>("edge_values", t.uniform(g.columns.extents));
            const auto dy = t.input<float, 2>("dy", t.uniform({rows_of(g), 8}));
            const auto dx = t.output<float, 2>("dx", {g.nodes, 8});
            const auto dvalues = t.output<float, 1>("dvalues", g.columns.extents);
            return [=](const auto& on, const relocation& at) {
              heddle::spmm_backward(on, heddle::csr{at(a.offsets), at(a.columns)}, at(x), at(dy), at(dx), at(dvalues),
                                    heddle::edge_values{at(values)}, relocated(at, transpose));
            };
          }};
}

scenario segment_scenario(scratch need, index_t edges) {
  return {need, [=](trial& t) {
            const graph g = skewed_graph(t, edges);
            const auto offsets = t.input<int, 1>("offsets", g.offsets);
            const auto x = t.input<float, 2>("x", t.uniform({g.columns.size(), 8}));
            const auto y = t.output<float, 2>("y", {rows_of(g), 8});
            return [=](const auto& on, const relocation& at) { heddle::segment_reduce(on, at(offsets), at(x), at(y)); };
          }};
}

const scenarios spmm_backward_scenarios{spmm_backward_scenario(scratch::none, few_edges),
                                        spmm_backward_scenario(scratch::some, many_edges)};
const scenarios segment_scenarios{segment_scenario(scratch::none, few_edges),
                                  segment_scenario(scratch::some, many_edges)};

}  // namespace

HEDDLE_TEST_PROMISES("spmm_backward", spmm_backward_scenarios)
HEDDLE_TEST_PROMISES("segment_reduce", segment_scenarios)

HEDDLE_TEST("spmm_backward takes a sum, a mean and a maximum", "[spmm_backward]") {
  for (const index_t features : {1, 8, 35}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      check_messages<float, 2, 1, heddle::sum>(on, t, g, {features});
      check_messages<float, 2, 1, heddle::mean>(on, t, g, {features});
      check_messages<float, 2, 1, heddle::maximum>(on, t, g, {features});
    });
  }
}

HEDDLE_TEST("spmm and its backward pass take values for each head or each feature", "[spmm_backward]") {
  for (const index_t features : {3, 8}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      check_messages<float, 3, 2, heddle::sum>(on, t, g, {3, features});
      check_messages<bfloat16, 2, 2, heddle::sum>(on, t, g, {2 * features});
      check_messages<float, 3, 3, heddle::maximum>(on, t, g, {2, features});
    });
  }
}

HEDDLE_TEST("spmm takes values in another order, and reports an order out of range", "[spmm][bad_data]") {
  for (const bool is_spoilt : {false, true}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      const spmm_problem<float> p(t, g, 8);
      const auto values = t.input<float, 1>("values", t.uniform(g.columns.extents));
      tensor numbers = t.permutation(g.columns.size());
      tensor reordered = reference::gather(t.given(values), numbers, 0);
      if (is_spoilt) {
        numbers[100] = static_cast<double>(g.columns.size());
        reordered[100] = 0;
      }
      const heddle::edge_order order{t.input<int, 1>("order", numbers, 0)};
      expect(on, is_spoilt ? "order[100]" : "", [&] { p.multiply(on, heddle::edge_values{values}, order); });
      CHECK(p.matches(reference::edge_values(reordered)));
    });
  }
}

HEDDLE_TEST("segment_reduce takes sums, maxima and logsumexps of runs of rows", "[segment_reduce]") {
  for (const index_t features : {1, 7, 12}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      const tensor edges = tabulate(g.columns.extents, [](index_t edge) { return edge; });
      const auto offsets = t.input<int, 1>("offsets", g.offsets, 0);
      const auto x = t.input<float, 2>("x", t.uniform({edges.size(), features}));
      const auto y = t.output<float, 2>("y", {rows_of(g), features});
      const auto winners = t.output<int, 2>("winning_edges", {rows_of(g), features});
      heddle::segment_reduce(on, offsets, x, y);
      CHECK(t.matches(y, reference::spmm(g.offsets, edges, t.given(x), reference::unit_scale(), roundoff<float>)));
      heddle::segment_reduce(on, offsets, x, y, heddle::reduce{heddle::maximum{}}, heddle::winning_edges{winners});
      const auto best = reference::row_extremes(g.offsets, edges, t.given(x), 1);
      CHECK(t.matches(y, best.values, exactly));
      CHECK(t.matches(winners, best.edges));
      heddle::segment_reduce(on, offsets, x, y, heddle::reduce{heddle::log_sum_exp{}});
      CHECK(t.matches(y, reference::edge_logsumexp(g.offsets, t.given(x), roundoff<float>)));
    });
  }
}

HEDDLE_TEST("spmm_backward and segment_reduce refuse wrong shapes", "[spmm_backward][errors]") {
  trial t(on);
  const graph g{list({0, 1, 2, 4}), list({0, 1, 2, 4}), 5};
  const spmm_problem<float> p(t, g, 2);
  const heddle::csr a{p.offsets, p.columns};
  const auto three = t.output<float, 1>("three", {3});
  CHECK(t.refuses([&] { heddle::spmm_backward(on, a, p.x, p.x, heddle::not_wanted, three); },
                  {"spmm_backward: dy", "[5, 2]", "[3, 2]"}));
  CHECK(t.refuses([&] { heddle::spmm_backward(on, a, p.x, p.y, heddle::not_wanted, three); },
                  {"spmm_backward: dvalues", "[3]", "[4]"}));
  CHECK(t.refuses([&] { heddle::segment_reduce(on, p.columns, p.x, heddle::view(three.data_handle(), 1, 2)); },
                  {"segment_reduce: y", "[1, 2]", "[3, 2]"}));
}

}  // namespace test
