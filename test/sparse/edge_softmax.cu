#include <heddle/edge_softmax.cuh>

#include "sparse/graphs.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

/// By row and head, the scores are in turn ordinary, too high for exp, too low for it, partly masked, fully masked, or
/// hold a rare NaN or +inf. Seven heads or more give every row each kind.
tensor awkward_scores(trial& t, const graph& g, const shape& extents) {
  const tensor rows = reference::edge_rows(g.offsets, extents[0]);
  const index_t heads = product(extents) / extents[0];
  return tabulate(extents, [&](index_t i) {
    const double centres[] = {0,
                              1000,
                              -1000,
                              t.one_in(2) ? -infinity : 0,
                              -infinity,
                              t.one_in(50) ? not_a_number : 0,
                              t.one_in(50) ? infinity : 0};
    return centres[(static_cast<index_t>(rows[i / heads]) + 1 + i % heads) % std::size(centres)] + t.real(-5, 5);
  });
}

/// Both calls, and the softmax in place. With a `fault`, each must report it.
template <class T, std::size_t Rank, class Offset = std::int32_t, class Executor>
void check_rows(const Executor& on, trial& t, const graph& g, const tensor& values, const std::string& fault = "") {
  const auto offsets = t.input<Offset, 1>("offsets", g.offsets, 0);
  const auto scores = t.in_out<T, Rank>("scores", values);
  const tensor given = t.given(scores);
  const tensor totals = reference::edge_logsumexp(g.offsets, given, roundoff<wide<T>>);
  const auto logsumexp = t.output<T, Rank>("logsumexp", totals.extents);
  expect(on, fault, [&] { heddle::edge_logsumexp(on, offsets, scores, logsumexp); });
  CHECK(t.matches(logsumexp, totals));

  for (const auto& y : {t.in_out<T, Rank>("y", tensor(values.extents, 7)), scores}) {
    expect(on, fault, [&] { heddle::edge_softmax(on, offsets, scores, y); });
    CHECK(t.matches(y, reference::edge_softmax(g.offsets, given, t.given(y), roundoff<wide<T>>)));
  }
}

template <bool Softmax>
scenario rows_scenario(scratch need, index_t edges) {
  return {need, [=](trial& t) {
            const graph g = skewed_graph(t, edges);
            const auto offsets = t.input<std::int32_t, 1>("offsets", g.offsets);
            const auto scores = t.input<float, 2>("scores", t.uniform({g.columns.size(), 3}));
            const auto y = t.output<float, 2>("y", {Softmax ? g.columns.size() : rows_of(g), 3});
            return [=](const auto& on, const relocation& at) {
              if (Softmax) return heddle::edge_softmax(on, at(offsets), at(scores), at(y));
              heddle::edge_logsumexp(on, at(offsets), at(scores), at(y));
            };
          }};
}

template <bool Softmax>
scenarios rows_scenarios() {
  return {rows_scenario<Softmax>(scratch::none, few_edges),
          rows_scenario<Softmax>(Softmax ? scratch::dispensable : scratch::some, many_edges)};
}

}  // namespace

HEDDLE_TEST_PROMISES("edge_softmax", rows_scenarios<true>())
HEDDLE_TEST_PROMISES("edge_logsumexp", rows_scenarios<false>())

HEDDLE_TEST("edge_softmax and edge_logsumexp take heads of awkward scores", "[edge_softmax]") {
  for (const index_t heads : {1, 3, 8, 20}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      check_rows<float, 2>(on, t, g, awkward_scores(t, g, {g.columns.size(), heads}));
    });
  }
}

HEDDLE_TEST("edge_softmax and edge_logsumexp take bfloat16 without heads, and 64-bit offsets", "[edge_softmax]") {
  for_each_graph(on, [&](trial& t, const graph& g) {
    check_rows<bfloat16, 1, index_t>(on, t, g, t.uniform(g.columns.extents, -5, 5));
  });
}

HEDDLE_TEST("edge_softmax takes a static number of heads", "[edge_softmax]") {
  trial t(on);
  const graph g = skewed_graph(t, many_edges);
  const auto offsets = t.input<std::int32_t, 1>("offsets", g.offsets);
  const auto y = t.in_out<float, 2>("y", awkward_scores(t, g, {g.columns.size(), 3}));
  heddle::edge_softmax(on, offsets, with_fixed_last<3>(y), y);
  CHECK(t.matches(y, reference::edge_softmax(g.offsets, t.given(y), t.given(y), roundoff<float>)));
}

HEDDLE_TEST("edge_softmax and edge_logsumexp report broken offsets", "[edge_softmax][bad_data]") {
  for_each_graph(on, [&](trial& t, graph g) {
    const std::string fault = spoil_offsets(g);
    check_rows<float, 2>(on, t, g, t.uniform({g.columns.size(), 3}), fault);
  });
}

HEDDLE_TEST("edge_softmax and edge_logsumexp refuse wrong shapes", "[edge_softmax][errors]") {
  trial t(on);
  const auto offsets = t.input<std::int32_t, 1>("offsets", list({0, 1, 4}));
  const auto scores = t.input<float, 2>("scores", t.uniform({4, 2}));
  const auto y = t.output<float, 2>("y", {3, 2});
  CHECK(t.refuses([&] { heddle::edge_softmax(on, offsets, scores, y); }, {"edge_softmax: y", "[3, 2]", "[4, 2]"}));
  CHECK(t.refuses([&] { heddle::edge_logsumexp(on, offsets, scores, y); }, {"edge_logsumexp: y", "[3, 2]", "[2, 2]"}));
}

HEDDLE_GPU_TEST("edge_softmax works within any scratch, down to none", "[edge_softmax]") {
  constexpr index_t heads = 20;
  const buffer room(memory::device, 1 << 20);
  for (const index_t more : {0, 2048, 10000, 1 << 16}) {
    for (const bool has_states : {false, true}) {
      trial t(on);
      const graph g = random_graph(t, t.integers({300}, 0, 130), 1);
      const auto offsets = t.input<std::int32_t, 1>("offsets", g.offsets);
      const auto y = t.in_out<float, 2>("y", t.uniform({g.columns.size(), heads}));
      heddle::fixed_buffer scratch(room.data(), (has_states ? rows_of(g) * heads * 8 + 512 : 0) + more);
      heddle::edge_softmax(on.with_allocator(scratch), offsets, y, y);
      CHECK(t.matches(y, reference::edge_softmax(g.offsets, t.given(y), t.given(y), roundoff<float>)));
    }
  }
}

HEDDLE_TEST("edge_softmax_backward gives the scores' gradient, also in place", "[edge_softmax]") {
  for (const index_t heads : {1, 3, 8}) {
    for_each_graph(on, [&](trial& t, const graph& g) {
      const shape extents{g.columns.size(), heads};
      const auto offsets = t.input<std::int32_t, 1>("offsets", g.offsets, 0);
      const auto y = t.input<float, 2>("y", t.uniform(extents, 0, 1));
      const auto dy = t.in_out<float, 2>("dy", t.uniform(extents));
      for (const auto& dscores : {t.in_out<float, 2>("dscores", tensor(extents, 7)), dy}) {
        heddle::edge_softmax_backward(on, offsets, y, dy, dscores);
        CHECK(t.matches(dscores, reference::edge_softmax_backward(g.offsets, t.given(y), t.given(dy), t.given(dscores),
                                                                  roundoff<float>)));
      }
    });
  }
}

HEDDLE_TEST("edge_logsumexp keeps terms that are lost beside 1", "[edge_softmax]") {
  for (const index_t degree : {2, 10000}) {
    trial t(on);
    const auto offsets = t.input<int, 1>("offsets", tabulate({4}, [&](index_t row) { return row * degree; }));
    const auto scores = t.input<float, 1>(
        "scores", tabulate({3 * degree}, [&](index_t at) { return at % degree == degree / 2 ? 0 : -40; }));
    const auto y = t.output<float, 1>("y", {3});
    heddle::edge_logsumexp(on, offsets, scores, y);
    CHECK(t.matches(y, tensor({3}, static_cast<double>(degree - 1) * std::exp(-40.0)), {0, 1e-5}));
  }
}

}  // namespace test
