#include <heddle/csr_format.cuh>

#include "sparse/graphs.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

struct csr_result {
  csr_result(trial& t, index_t rows, index_t edges)
      : a{t.output<int, 1>("result.offsets", {rows + 1}), t.output<int, 1>("result.columns", {edges})},
        order(t.output<index_t, 1>("edge_order", {edges})) {}

  void check(const trial& t, const reference::sorted_edges& expected) const {
    CHECK(t.matches(a.offsets, expected.offsets));
    CHECK(t.matches(a.columns, expected.columns));
    CHECK(t.matches(order, expected.order));
  }

  heddle::csr<output_view<int, 1>, output_view<int, 1>> a;
  output_view<index_t, 1> order;
};

template <class Executor>
void check_coo(const Executor& on, trial& t, const tensor& row_values, index_t row_count, const std::string& fault) {
  const auto rows = t.input<int, 1>("rows", row_values, 0);
  const auto columns = t.input<int, 1>("columns", t.integers(row_values.extents, 0, 98));
  const csr_result result(t, row_count, row_values.size());
  expect(on, fault, [&] { heddle::coo_to_csr(on, rows, columns, result.a, heddle::edge_order{result.order}); });
  result.check(t, reference::coo_to_csr(row_values, t.given(columns), row_count));
}

template <class Executor>
void check_transpose_and_degrees(const Executor& on, trial& t, const graph& g, const std::string& fault) {
  const auto a = pattern_of(t, g);
  const tensor sources = reference::edge_rows(g.offsets, g.columns.size());
  const tensor targets =
      tabulate(sources.extents, [&](index_t edge) { return sources[edge] < 0 ? -1 : g.columns[edge]; });
  const csr_result result(t, g.nodes, sources.size());
  expect(on, fault, [&] { heddle::csr_transpose(on, a, result.a, heddle::edge_order{result.order}); });
  result.check(t, reference::coo_to_csr(targets, sources, g.nodes));

  const auto of_rows = t.output<float, 1>("row_degrees", {rows_of(g)});
  const auto of_columns = t.output<int, 1>("column_degrees", {g.nodes});
  expect(on, fault, [&] { heddle::count_degrees(on, a, of_rows, of_columns); });
  CHECK(t.matches(of_rows, reference::histogram(sources, rows_of(g)), exactly));
  CHECK(t.matches(of_columns, reference::histogram(targets, g.nodes)));
}

scenario transpose_scenario(index_t edges) {
  return {scratch::some, [=](trial& t) {
            const graph g = skewed_graph(t, edges);
            const auto a = pattern_of(t, g);
            const csr_result result(t, g.nodes, g.columns.size());
            return [=](const auto& on, const relocation& at) {
              heddle::csr_transpose(on, heddle::csr{at(a.offsets), at(a.columns)},
                                    heddle::csr{at(result.a.offsets), at(result.a.columns)},
                                    heddle::edge_order{at(result.order)});
            };
          }};
}

const scenarios transpose_scenarios{transpose_scenario(few_edges), transpose_scenario(many_edges)};

}  // namespace

HEDDLE_TEST_PROMISES("csr_transpose", transpose_scenarios)

HEDDLE_TEST("coo_to_csr sorts stably, and puts edges with bad rows last", "[csr_format]") {
  for (const index_t edges : {index_t{0}, few_edges, many_edges}) {
    for (const index_t row_count : {1, 256, 70001}) {
      trial t(on, row_count == 256 ? storage::packed : storage::sliced);
      tensor rows =
          tabulate({edges}, [&](index_t) { return t.one_in(2) ? row_count / 2 : t.integer(0, row_count - 1); });
      check_coo(on, t, rows, row_count, "");
      if (edges == 0) continue;
      for (const index_t bad : {index_t{-1}, row_count}) {
        rows[77] = static_cast<double>(bad);
        check_coo(on, t, rows, row_count, "rows[77]");
      }
    }
  }
}

HEDDLE_TEST("csr_transpose and count_degrees leave out unused edges", "[csr_format]") {
  for_each_graph(on, [&](trial& t, const graph& g) { check_transpose_and_degrees(on, t, g, ""); });
}

HEDDLE_TEST("csr_transpose and count_degrees report bad columns and offsets", "[csr_format][bad_data]") {
  for_each_graph(on, [&](trial& t, graph g) {
    graph bad = g;
    for (const double column : {-1, 99}) check_transpose_and_degrees(on, t, bad, spoil_column(bad, column));
    g.offsets[0] = -1;
    check_transpose_and_degrees(on, t, g, "offsets of row 0");
  });
}

HEDDLE_TEST("the conversions refuse wrong shapes", "[csr_format][errors]") {
  trial t(on);
  const auto a = pattern_of(t, {list({0, 1, 4}), list({0, 1, 2, 4}), 5});
  const csr_result result(t, 5, 3);
  const heddle::edge_order order{result.order};
  const auto three = t.output<float, 1>("three", {3});
  CHECK(t.refuses([&] { heddle::coo_to_csr(on, a.offsets, a.columns, result.a, order); },
                  {"coo_to_csr: columns", "[4]", "[3]"}));
  CHECK(t.refuses([&] { heddle::csr_transpose(on, a, result.a, order); },
                  {"csr_transpose: result.columns", "[3]", "[4]"}));
  CHECK(
      t.refuses([&] { heddle::count_degrees(on, a, three, result.a.offsets); }, {"count_degrees: row_degrees", "[3]"}));
}

}  // namespace test
