#include "sparse/spmm_problem.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

scenario spmm_scenario(scratch need, index_t edges) {
  return {need, [=](trial& t) {
            const graph g = random_graph(t, skewed_degrees(t, edges), 99);
            const spmm_problem<float> p(t, g, 8);
            const auto values = t.input<float, 1>("edge_values", t.uniform(g.columns.extents));
            return [=](const auto& on, const relocation& at) {
              heddle::spmm(on, heddle::csr{at(p.offsets), at(p.columns)}, at(p.x), at(p.y),
                           heddle::edge_values{at(values)});
            };
          }};
}

const scenarios spmm_scenarios{spmm_scenario(scratch::none, 500), spmm_scenario(scratch::some, 18000)};

/// With 64-bit indices, so that a bad one may be one that looks good when cut to 32 bits.
template <class Executor>
void check_bad_graph(const Executor& on, trial& t, const graph& g, const std::string& culprit) {
  const spmm_problem<float, float, std::int64_t, std::int64_t> p(t, g, 8);
  CHECK(reports_bad_data(on, [&] { p.multiply(on); }, {"heddle::spmm: ", culprit}));
  CHECK(p.matches());
}

}  // namespace

HEDDLE_TEST_PROMISES("spmm", spmm_scenarios)

HEDDLE_TEST("spmm gives the same bits 50 times on a dense graph", "[spmm][promises]") {
  trial t(on);
  const graph g = random_graph(t, t.integers({1000}, 220, 280), 1000);
  const spmm_problem<float> p(t, g, 8);
  const auto values = t.input<float, 1>("edge_values", t.uniform(g.columns.extents));
  p.multiply(on, heddle::edge_values{values});
  CHECK(p.matches(reference::edge_values(t.given(values))));
  const tensor first = t.result(p.y);
  for (int repeat = 1; repeat < 50; ++repeat) {
    p.multiply(on, heddle::edge_values{values});
    REQUIRE(t.matches(p.y, first, exactly));
  }
}

HEDDLE_TEST("spmm reports a column out of range and leaves its edge out", "[spmm][bad_data]") {
  for (const index_t edges : {500, 18000}) {
    for (const double bad : {-1.0, 99.0, 0x1p32, -0x1p63}) {
      CAPTURE(bad);
      trial t(on);
      graph g = random_graph(t, skewed_degrees(t, edges), 99);
      const index_t edge = t.integer(0, g.columns.size() - 1);
      g.columns[edge] = bad;
      check_bad_graph(on, t, g, "columns[" + std::to_string(edge) + "]");
    }
  }
}

HEDDLE_TEST("spmm does not look up the degree of a bad column", "[spmm][bad_data]") {
  for (const index_t nodes : {50, 2000}) {
    trial t(on);
    const tensor counts = t.integers({nodes}, 5, 15);
    graph g = random_graph(t, counts, nodes);
    g.columns[3] = -1;
    g.columns[100] = 0x1p31 - 1;
    const spmm_problem<float> p(t, g, 8);
    const auto degrees = t.input<float, 1>("degrees", counts);
    CHECK(reports_bad_data(on, [&] { p.multiply(on, heddle::gcn_norm{degrees}); }, {"columns["}));
    CHECK(p.matches(reference::gcn_norm(counts, counts)));
  }
}

HEDDLE_TEST("spmm reports broken offsets and keeps the other rows right", "[spmm][bad_data]") {
  for (const index_t rows : {100, 2000}) {
    const std::vector<std::pair<index_t, double>> breakages{{0, -1},
                                                            {0, 500},
                                                            {rows / 2, -1},
                                                            {rows / 2, 2},
                                                            {rows / 2, 0x1p32},
                                                            {rows / 2, 1e6},
                                                            {rows / 4, rows * 9},
                                                            {rows, 0},
                                                            {rows, 0x1p62},
                                                            {rows, rows * 10 + 1}};
    for (const auto& [row, offset] : breakages) {
      CAPTURE(row, offset);
      trial t(on);
      graph g = random_graph(t, tensor({rows}, 10), 99);
      g.offsets[row] = offset;
      check_bad_graph(on, t, g, "offsets");
    }
  }
}

HEDDLE_TEST("spmm survives offsets that are noise", "[spmm][bad_data]") {
  for (const index_t edges : {500, 18000}) {
    trial t(on);
    check_bad_graph(on, t, {t.integers({60}, -edges / 4, edges + edges / 4), t.integers({edges}, 0, 98), 99},
                    "offsets");
  }
}

HEDDLE_TEST("spmm refuses wrong arguments", "[spmm][errors]") {
  trial t(on);
  const spmm_problem<float> p(t, {list({0, 1, 2, 4}), list({0, 1, 2, 4}), 5}, 2);
  const heddle::csr matrix{p.offsets, p.columns};
  const auto tall = t.in_out<float, 2>("tall", t.uniform({5, 2}));
  const auto broad = t.output<float, 2>("broad", {3, 4});
  const auto three = t.input<float, 1>("three", list({1, 1, 1}));
  const auto five = t.input<float, 1>("five", list({1, 1, 1, 1, 1}));
  const auto no_offsets = t.input<std::int32_t, 1>("no_offsets", list({}));
  const auto top = heddle::view(tall.data_handle(), 3, 2);
  const auto start_of_y = heddle::view(p.y.data_handle(), 4);
  CHECK(t.refuses([&] { heddle::spmm(on, matrix, p.x, tall); }, {"heddle::spmm: ", "y", "[5, 2]", "offsets"}));
  CHECK(t.refuses([&] { heddle::spmm(on, matrix, p.x, broad); }, {"heddle::spmm: y", "[3, 4]", "[5, 2]"}));
  CHECK(t.refuses([&] { heddle::spmm(on, heddle::csr{no_offsets, p.columns}, p.x, p.y); }, {"offsets", "[0]"}));
  CHECK(t.refuses([&] { p.multiply(on, heddle::edge_values{three}); }, {"heddle::spmm: ", "values", "[3]", "[4]"}));
  CHECK(t.refuses([&] { p.multiply(on, heddle::gcn_norm{three}); }, {"heddle::spmm: ", "degrees", "[3]", "[5]"}));
  CHECK(t.refuses([&] { p.multiply(on, heddle::gcn_norm{five, five}); }, {"row_degrees", "[5]", "[3]"}));
  CHECK(t.refuses([&] { heddle::spmm(on, matrix, tall, top); }, {"heddle::spmm: y", "overlaps x"}));
  CHECK(t.refuses([&] { p.multiply(on, heddle::edge_values{start_of_y}); }, {"heddle::spmm: y", "overlaps"}));
}

}  // namespace test
