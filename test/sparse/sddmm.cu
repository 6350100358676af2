#include <heddle/sddmm.cuh>

#include "sparse/graphs.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

/// `inner` is {features} or {heads, features}.
template <class T, std::size_t Rank, class Index = std::int32_t>
struct sddmm_problem {
  sddmm_problem(trial& t, const graph& g, const shape& inner)
      : t(t),
        a(pattern_of<Index>(t, g)),
        p(t.input<T, Rank>("p", t.uniform(before(rows_of(g), inner, 0)))),
        q(t.input<T, Rank>("q", t.uniform(before(g.nodes, inner, 0)))),
        scores(t.in_out<T, Rank - 1>("scores", tensor(before(g.columns.size(), inner, 1), 7))) {}

  static shape before(index_t first, shape inner, int dropped) {
    inner.insert(inner.begin(), first);
    return {inner.begin(), inner.end() - dropped};
  }

  template <class Executor, class... Options>
  void score(const Executor& on, const Options&... options) const {
    heddle::sddmm(on, a, p, q, scores, options...);
  }

  [[nodiscard]] tensor expected(const reference::score_term& term = reference::dot_term) const {
    return reference::sddmm(t.given(a.offsets), t.given(a.columns), t.given(p), t.given(q), t.given(scores), term,
                            roundoff<wide<T>>);
  }

  trial& t;
  heddle::csr<input_view<Index, 1>, input_view<Index, 1>> a;
  input_view<T, Rank> p, q;
  output_view<T, Rank - 1> scores;
};

/// It tells p from q, and the head from the feature.
struct lopsided_term {
  template <class Real>
  __host__ __device__ Real operator()(Real p, Real q, index_t head, index_t feature) const {
    return (p - 2 * q) * static_cast<Real>(1 + head + 3 * feature);
  }
};

struct add_place {
  __host__ __device__ float operator()(index_t edge, index_t head, float score) const {
    return score + static_cast<float>(edge % 5 + 8 * head);
  }
};

scenario sddmm_scenario(scratch need, index_t edges, index_t features = 8) {
  return {need, [=](trial& t) {
            const sddmm_problem<float, 2> s(t, skewed_graph(t, edges), {features});
            return [=](const auto& on, const relocation& at) {
              heddle::sddmm(on, heddle::csr{at(s.a.offsets), at(s.a.columns)}, at(s.p), at(s.q), at(s.scores));
            };
          }};
}

const scenarios sddmm_scenarios{sddmm_scenario(scratch::none, few_edges), sddmm_scenario(scratch::optional, 4000, 600),
                                sddmm_scenario(scratch::some, many_edges)};

}  // namespace

HEDDLE_TEST_PROMISES("sddmm", sddmm_scenarios)

HEDDLE_TYPED_TEST("sddmm takes dot products and leaves unused edges alone", "[sddmm]", float, bfloat16) {
  for (const index_t features : {1, 3, 8, 23, 72}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      const sddmm_problem<T, 2> s(t, g, {features});
      s.score(on);
      CHECK(t.matches(s.scores, s.expected()));
    });
  }
}

HEDDLE_TEST("sddmm takes rows that are too wide for a warp", "[sddmm]") {
  for (const index_t edges : {few_edges, index_t{9000}}) {
    for (const index_t features : {260, 301}) {
      trial t(on);
      const sddmm_problem<float, 2> s(t, skewed_graph(t, edges), {features});
      s.score(on);
      CHECK(t.matches(s.scores, s.expected()));
    }
  }
}

HEDDLE_TEST("sddmm takes heads, a term and an epilogue", "[sddmm]") {
  for (const index_t features : {1, 3, 8}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      const sddmm_problem<float, 3, index_t> s(t, g, {3, features});
      s.score(on, heddle::term{lopsided_term{}}, heddle::epilogue{add_place{}});
      tensor expected = s.expected(lopsided_term{});
      const tensor rows = reference::edge_rows(g.offsets, g.columns.size());
      for (index_t i = 0; i < expected.size(); ++i) expected[i] += rows[i / 3] < 0 ? 0 : add_place{}(i / 3, i % 3, 0);
      CHECK(t.matches(s.scores, expected));
    });
  }
}

HEDDLE_TEST("sddmm reports bad columns and offsets, and keeps the other scores right", "[sddmm][bad_data]") {
  for (const double column : {-1, 99, 0}) {
    for_each_graph(on, [&](trial& t, graph g) {
      const std::string fault = column == 0 ? spoil_offsets(g) : spoil_column(g, column);
      const sddmm_problem<float, 2> s(t, g, {8});
      CHECK(reports_bad_data(on, [&] { s.score(on); }, {"heddle::sddmm: ", fault}));
      CHECK(t.matches(s.scores, s.expected()));
    });
  }
}

HEDDLE_TEST("sddmm refuses wrong shapes", "[sddmm][errors]") {
  trial t(on);
  const sddmm_problem<float, 2> s(t, {list({0, 1, 2, 4}), list({0, 1, 2, 4}), 5}, {2});
  const auto broad = t.input<float, 2>("broad", t.uniform({5, 3}));
  const auto three = t.output<float, 1>("three", {3});
  CHECK(t.refuses([&] { heddle::sddmm(on, s.a, s.q, s.q, s.scores); }, {"heddle::sddmm: p", "[5, 2]", "offsets"}));
  CHECK(t.refuses([&] { heddle::sddmm(on, s.a, s.p, broad, s.scores); }, {"heddle::sddmm: q", "[5, 3]", "[3, 2]"}));
  CHECK(t.refuses([&] { heddle::sddmm(on, s.a, s.p, s.q, three); }, {"heddle::sddmm: scores", "[3]", "[4]"}));
}

HEDDLE_GPU_TEST("sddmm takes scratch by the tile", "[sddmm]") {
  trial t(on);
  const graph g = skewed_graph(t, many_edges);
  const sddmm_problem<float, 2> s(t, g, {64});
  const index_t tiles = (rows_of(g) + g.columns.size()) / 1024 + 1;
  CHECK(scratch_of(on, [&](const heddle::gpu& audited) { s.score(audited); }) <= tiles * 16 + 2048);
}

}  // namespace test
