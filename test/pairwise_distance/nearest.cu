#include "pairwise_distance/problem.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

/// {batch, n, m, k}: a tile or less; several; few queries of many candidates; many dimensions; no candidates.
const std::vector<shape> neighbor_sizes{{1, 1, 1, 1},      {2, 5, 20, 2},     {2, 70, 700, 3}, {1, 3, 30000, 3},
                                        {2, 140, 300, 40}, {1, 40, 5000, 33}, {2, 3, 0, 2}};

scenario neighbor_scenario(scratch need, const shape& sizes) {
  return {need, [=](trial& t) {
            const auto p = t.input<float, 3>("p", t.uniform({sizes[0], sizes[1], sizes[3]}));
            const auto q = t.input<float, 3>("q", t.uniform({sizes[0], sizes[2], sizes[3]}));
            const auto near = t.output<float, 3>("distances", {sizes[0], sizes[1], 5});
            const auto which = t.output<int, 3>("indices", {sizes[0], sizes[1], 5});
            return [=](const auto& on, const relocation& at) {
              heddle::nearest_neighbors(on, at(p), at(q), at(near), at(which));
            };
          }};
}

const scenarios neighbor_scenarios{neighbor_scenario(scratch::none, {2, 30, 40, 3}),
                                   neighbor_scenario(scratch::dispensable, {1, 300, 2000, 130})};

template <class T, class Index, class Executor, class... Options>
void check_neighbors(const Executor& on, trial& t, const tensor& left, const tensor& right, index_t count,
                     const reference::distance_function& distance, Options... options) {
  const auto p = t.input<T, 3>("p", left);
  const auto q = t.input<T, 3>("q", right);
  const auto near = t.output<T, 3>("distances", with_last(left.extents, count));
  const auto which = t.output<Index, 3>("indices", with_last(left.extents, count));
  heddle::nearest_neighbors(on, p, q, near, which, options...);

  const tensor all = reference::all_pairs(t.given(p), t.given(q), distance);
  const reference::neighbors expected = reference::nearest(all, count);
  CHECK(t.matches(near, expected.distances, promised_relative));
  if (left.extents[2] < 32) {
    CHECK(t.matches(which, expected.indices, exactly));
    return;
  }
  // Distinct points that are equally far may round differently here, so each index need only be distinct and as near as
  // it should be.
  const tensor found = t.result(which);
  const index_t m = right.extents[1];
  const tensor implied = tabulate(found.extents, [&](index_t at) {
    const auto row = found.values.begin() + at / count * count;
    const bool is_valid =
        found[at] >= 0 && found[at] < static_cast<double>(m) && std::count(row, row + count, found[at]) == 1;
    return is_valid ? all[at / count * m + static_cast<index_t>(found[at])] : not_a_number;
  });
  CHECK(compare(implied, expected.distances, promised_relative));
}

}  // namespace

HEDDLE_TEST_PROMISES("nearest_neighbors", neighbor_scenarios)

HEDDLE_TEST("nearest_neighbors sorts, and gives ties to the lower index", "[nearest_neighbors]") {
  for (const shape& sizes : neighbor_sizes) {
    for (const index_t count : {1, 7, 32}) {
      trial t(on, count == 7 ? storage::mixed : storage::packed);
      check_neighbors<float, int>(on, t, t.integers({sizes[0], sizes[1], sizes[3]}, -9, 9),
                                  t.integers({sizes[0], sizes[2], sizes[3]}, -9, 9), count, reference::euclidean);
    }
  }
}

HEDDLE_TEST("nearest_neighbors takes double, 64-bit indices and other metrics", "[nearest_neighbors]") {
  trial t(on, storage::mixed);
  check_neighbors<double, index_t>(on, t, t.integers({2, 40, 4}, -20, 20), t.integers({2, 5000, 4}, -20, 20), 9,
                                   reference::chebyshev, heddle::chebyshev{});
}

HEDDLE_TEST("nearest_neighbors finds each point's own copies first in many dimensions", "[nearest_neighbors]") {
  trial t(on);
  const tensor cloud = t.uniform({1, 100, 48}, 1000, 1001);
  const auto p = t.input<float, 3>("p", cloud);
  const auto q = t.input<float, 3>("q", tabulate({1, 300, 48}, [&](index_t at) { return cloud[at % cloud.size()]; }));
  const auto near = t.output<float, 3>("distances", {1, 100, 3});
  const auto which = t.output<int, 3>("indices", {1, 100, 3});
  heddle::nearest_neighbors(on, p, q, near, which);
  const auto copy = [](index_t at) {
    const index_t index = at / 3 + at % 3 * 100;
    return static_cast<double>(index);
  };
  CHECK(t.matches(near, tensor({1, 100, 3}), exactly));
  CHECK(t.matches(which, tabulate({1, 100, 3}, copy), exactly));
}

HEDDLE_TEST("copies of a point tie, whatever else their tiles hold", "[nearest_neighbors]") {
  constexpr index_t dimensions = 64;
  constexpr index_t distinct = 128;
  trial t(on);
  // The third tile of candidates is full of copies of half the queries, and the other tiles are alike.
  const tensor cloud = t.uniform({distinct + 1, dimensions});
  tensor left = t.uniform({1, 128, dimensions});
  for (index_t at = 64 * dimensions; at < left.size(); ++at) left[at] = cloud[distinct * dimensions + at % dimensions];
  const tensor right = tabulate({1, 4 * distinct, dimensions}, [&](index_t at) {
    return at / dimensions / distinct == 2 ? cloud[distinct * dimensions + at % dimensions]
                                           : cloud[at % (distinct * dimensions)];
  });
  const auto p = t.input<float, 3>("p", left);
  const auto q = t.input<float, 3>("q", right);
  const auto near = t.output<float, 3>("distances", {1, 128, 3});
  const auto which = t.output<int, 3>("indices", {1, 128, 3});
  heddle::nearest_neighbors(on, p, q, near, which);
  const tensor all = reference::all_pairs(t.given(p), t.given(q), reference::euclidean);
  CHECK(t.matches(which, reference::nearest(all, 3).indices, exactly));
}

HEDDLE_TEST("nearest_neighbors takes many dimensions on the tile for little shared memory", "[nearest_neighbors]") {
  trial t(on, storage::mixed);
  check_neighbors<float, int>(on, t, t.uniform({2, 70, 300}), t.uniform({2, 2200, 300}), 7, reference::euclidean,
                              heddle::tile<64, 64>{});
}

HEDDLE_TEST("nearest_neighbors takes the cosine", "[nearest_neighbors]") {
  trial t(on);
  check_neighbors<double, int>(on, t, t.uniform({2, 40, 5}), t.uniform({2, 300, 5}), 4, reference::cosine,
                               heddle::cosine{});
}

HEDDLE_TEST("nearest_neighbors passes over NaN, but not over infinity", "[nearest_neighbors]") {
  trial t(on);
  check_neighbors<float, int>(on, t, tensor({1, 2, 1}, {0, not_a_number}),
                              tensor({1, 5, 1}, {infinity, not_a_number, 3, -infinity, -3}), 5, reference::euclidean);
}

HEDDLE_TEST("nearest_neighbors refuses wrong arguments", "[nearest_neighbors][errors]") {
  trial t(on);
  const auto p = t.input<float, 3>("p", t.uniform({1, 4, 3}));
  const auto call = [&](const shape& one, const shape& other) {
    const auto near = t.output<float, 3>("distances", one);
    const auto which = t.output<int, 3>("indices", other);
    return [=] { heddle::nearest_neighbors(on, p, p, near, which); };
  };
  CHECK(t.refuses(call({1, 5, 2}, {1, 5, 2}), {"distances", "[1, 5, 2]", "[1, 4, 3]"}));
  CHECK(t.refuses(call({1, 4, 2}, {1, 4, 3}), {"indices", "[1, 4, 3]", "[1, 4, 2]"}));
}

}  // namespace test
