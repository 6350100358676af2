#include "sparse/spmm_problem.cuh"

namespace test {
namespace {

template <class T, class Out = T, class Executor, class... Options>
void check_weighted(const Executor& on, trial& t, const graph& g, index_t features, Options... options) {
  const spmm_problem<T, Out> p(t, g, features);
  const auto weights = t.input<wide<T>, 1>("values", t.uniform(g.columns.extents));
  p.multiply(on, heddle::edge_values{weights}, options...);
  CHECK(p.matches(reference::edge_values(t.given(weights))));
}

template <class T, class Out = T, class Executor, class... Options>
void check_skewed(const Executor& on, index_t edges, const shape& feature_counts, Options... options) {
  for (const index_t features : feature_counts) {
    for (const storage kind : main_storages) {
      trial t(on, kind);
      check_weighted<T, Out>(on, t, random_graph(t, skewed_degrees(t, edges), 211), features, options...);
    }
  }
}

}  // namespace

HEDDLE_TYPED_TEST("spmm multiplies a small graph with hubs and empty rows", "[spmm]", HEDDLE_ALL_FLOATS) {
  check_skewed<T>(on, 500, {1, 2, 3, 8, 16, 31, 47, 80, 128, 256, 300});
  check_skewed<T>(on, 15000, {8});
}

HEDDLE_TYPED_TEST("spmm multiplies a large graph with hubs and empty rows", "[spmm]", HEDDLE_ALL_FLOATS) {
  check_skewed<T>(on, 18000, {1, 4, 16, 23});
}

HEDDLE_TYPED_TEST("spmm multiplies a large graph by many features", "[spmm]", HEDDLE_ALL_FLOATS) {
  for (const index_t features : {32, 47, 64, 128, 264, 300}) {
    trial t(on, features % 3 == 0 ? storage::shifted : storage::packed);
    tensor degrees = t.integers({200}, 0, 130);
    degrees[77] = 6000;
    check_weighted<T>(on, t, random_graph(t, degrees, 150), features);
  }
}

HEDDLE_TEST("spmm of 16-bit data may give float", "[spmm]") {
  check_skewed<bfloat16, float>(on, 500, {5, 64});
  check_skewed<bfloat16, float>(on, 18000, {8});
}

HEDDLE_TEST("spmm takes random graphs and layouts", "[spmm]") {
  for (int repeat = 0; repeat < 30; ++repeat) {
    trial t(on, storage::mixed);
    const index_t rows = t.extent(1000);
    const index_t edges = repeat % 3 == 0 ? 2 * most_unbalanced_edges : t.extent(most_unbalanced_edges);
    const tensor degrees = t.integers({rows}, 0, 2 * edges / rows);
    check_weighted<float>(on, t, random_graph(t, degrees, t.extent(300), t.integer(0, 5)), t.extent(100));
  }
}

HEDDLE_TEST("spmm takes rows that end where its tiles do", "[spmm]") {
  for (const index_t edges : {most_unbalanced_edges, 2 * most_unbalanced_edges}) {
    for (const index_t degree : {index_t{1}, index_t{255}, index_t{256}, index_t{1023}, index_t{2048}, edges}) {
      trial t(on);
      check_weighted<float>(on, t, random_graph(t, tensor({edges / degree}, static_cast<double>(degree)), 90), 4);
    }
  }
}

HEDDLE_TEST("spmm uses only the columns that its offsets name", "[spmm]") {
  for (const index_t unused : {index_t{3}, most_unbalanced_edges}) {
    for (const index_t most_degree : {0, 40}) {
      trial t(on);
      check_weighted<float>(on, t, random_graph(t, t.integers({300}, 0, most_degree), 50, unused), 12);
    }
  }
}

HEDDLE_TEST("spmm takes 32-bit and 64-bit indices in any mixture", "[spmm]") {
  for (const index_t edges : {500, 18000}) {
    trial t(on, storage::mixed);
    const graph g = random_graph(t, skewed_degrees(t, edges), 99);
    const auto check = [&](const auto& p) {
      p.multiply(on);
      CHECK(p.matches());
    };
    check(spmm_problem<float, float, std::int64_t, std::int64_t>(t, g, 8));
    check(spmm_problem<float, float, std::int64_t, std::int32_t>(t, g, 8));
    check(spmm_problem<float, float, std::int32_t, std::int64_t>(t, g, 8));
  }
}

HEDDLE_TEST("spmm takes empty arrays and more rows than a grid axis holds", "[spmm]") {
  for (const auto& [rows, degree, nodes, features] : {std::array<index_t, 4>{0, 0, 5, 4},
                                                      {6, 0, 5, 4},
                                                      {6, 0, 0, 4},
                                                      {6, 2, 5, 0},
                                                      {70001, 0, 5, 2},
                                                      {70001, 1, 5, 2}}) {
    trial t(on);
    check_weighted<float>(on, t, random_graph(t, t.integers({rows}, 0, degree), nodes), features);
  }
}

HEDDLE_GPU_TEST("spmm copies column-major operands only if it gets the scratch", "[spmm]") {
  constexpr index_t nodes = 3000;
  constexpr index_t features = 40;
  constexpr std::size_t copy_bytes = nodes * features * sizeof(float);
  const buffer room(memory::device, 1 << 22);
  for (const std::size_t bytes : {std::size_t{1} << 16, copy_bytes + 1024, room.size()}) {
    trial t(on);
    const graph g = random_graph(t, t.integers({nodes}, 0, 12), nodes);
    const auto transposed = [](const tensor& m) {
      return tabulate({m.extents[1], m.extents[0]},
                      [&](index_t i) { return m[i % m.extents[0] * m.extents[1] + i / m.extents[0]]; });
    };
    const auto x = t.input<float, 2>("x", t.integers({features, nodes}, -9, 9));
    const auto y = t.output<float, 2>("y", {features, nodes});
    const auto by_columns = [](const auto& m) {
      return heddle::strided_view(m.data_handle(), {nodes, features}, {1, nodes});
    };
    heddle::fixed_buffer scratch(room.data(), bytes);
    heddle::spmm(on.with_allocator(scratch),
                 heddle::csr{t.input<int, 1>("offsets", g.offsets), t.input<int, 1>("columns", g.columns)},
                 by_columns(x), by_columns(y));
    CHECK(t.matches(
        y, transposed(reference::spmm(g.offsets, g.columns, transposed(t.given(x)), reference::unit_scale(), 0)),
        exactly));
    CHECK((scratch.peak_bytes() > 2 * copy_bytes) == (bytes == room.size()));
  }
}

HEDDLE_TEST("spmm takes an explicit tile", "[spmm]") {
  check_skewed<float>(on, 5000, {3, 20}, heddle::tile<512, 4>{});
  check_skewed<float>(on, 5000, {3, 36}, heddle::tile<2048, 128>{});
}

HEDDLE_TEST("spmm takes a static extent", "[spmm]") {
  for (const index_t edges : {500, 18000}) {
    trial t(on);
    const spmm_problem<float> p(t, random_graph(t, skewed_degrees(t, edges), 99), 16);
    heddle::spmm(on, heddle::csr{p.offsets, p.columns}, with_fixed_last<16>(p.x), with_fixed_last<16>(p.y));
    CHECK(p.matches());
  }
}

HEDDLE_TEST("spmm sums half in float", "[spmm]") {
  for (const index_t rows : {1, 10}) {
    trial t(on);
    const graph g = random_graph(t, tensor({rows}, 2050), 2050);
    const spmm_problem<half> p(t, g, tensor({2050, 8}, 1));
    p.multiply(on, heddle::edge_values{t.input<float, 1>("values", tensor(g.columns.extents, 1))});
    CHECK(t.matches(p.y, tensor({rows, 8}, 2050), exactly));
  }
}

HEDDLE_TEST("spmm overwrites an output that holds NaN", "[spmm]") {
  trial t(on);
  const spmm_problem<float> p(t, {list({0, 1}), list({0}), 1}, tensor({1, 1}, 3));
  p.multiply(on, heddle::edge_values{t.input<float, 1>("values", list({2}))});
  CHECK(t.matches(p.y, tensor({1, 1}, 6), exactly));
}

HEDDLE_TEST("spmm keeps a NaN to the rows that have an edge to it", "[spmm]") {
  for (const index_t rows : {100, 5000}) {
    trial t(on);
    tensor values = t.uniform({200, 8});
    std::fill_n(values.values.begin(), 8, not_a_number);
    const spmm_problem<float> p(t, random_graph(t, t.integers({rows}, 0, 9), 200), values);
    p.multiply(on);
    CHECK(p.matches());
  }
}

}  // namespace test
