#include "pairwise_distance/clouds.cuh"
#include "pairwise_distance/methods.cuh"
#include "pairwise_distance/sampled_pairs.cuh"

// nearest_neighbors where it screens with a half-precision product, and where it takes more neighbours than a warp has
// lanes.

namespace test {
namespace {

/// {batch, n, m, k}. The CPU has one path, so a small problem serves it.
template <class Executor>
shape screened_size() {
  return is_gpu<Executor> ? shape{1, 601, 13001, 64} : shape{2, 12, 300, 20};
}

/// Several tiles, few queries of many candidates, and fewer candidates than places.
const std::vector<shape> long_list_sizes{{2, 70, 1500, 3}, {1, 3, 30000, 2}, {2, 9, 700, 7}};

using search = std::pair<shape, index_t>;

const std::vector<search> screened_searches{
    {{3, 257, 9099, 77}, 7}, {{1, 90001, 256, 128}, 1}, {{1, 250, 9100, 300}, 16}, {{1, 501, 70000, 16}, 33}};
const search with_large_groups{{2, 1000, 40000, 40}, 2};
const search with_long_lists{{2, 600, 9000, 64}, 40};
const std::vector<search> product_searches{{{1, 1900, 500, 1100}, 16}, {{1, 400, 30000, 96}, 1024}};
const search product_of_any_points{{1, 1403, 3100, 128}, 200};
/// Too large for one band. The first stores distances, and the second screens.
const std::vector<search> banded_searches{{{1, 9001, 9001, 40}, 300}, {{1, 20001, 131000, 16}, 4}};

}  // namespace

TEST_CASE("the tests of many neighbours reach their methods", "[nearest_neighbors]") {
  using heddle::detail::large_group;
  using heddle::detail::small_group;
  for (const index_t count : {1, 16, 100}) CHECK(screen_group(screened_size<heddle::gpu>(), count) == small_group);
  CHECK(screen_group<half>(screened_size<heddle::gpu>(), 16) == small_group);
  CHECK(screen_group<double>(screened_size<heddle::gpu>(), 16) == small_group);
  for (const auto& [sizes, count] : screened_searches) CHECK(screen_group(sizes, count) > 0);
  CHECK(screen_group(with_large_groups.first, with_large_groups.second) == large_group);
  CHECK(screen_group(with_long_lists.first, with_long_lists.second) == small_group);
  CHECK(screen_group(banded_searches[1].first, banded_searches[1].second) == large_group);
  for (const auto& [sizes, count] :
       {product_searches[0], product_searches[1], product_of_any_points, banded_searches[0]}) {
    CHECK(selects_from_product(sizes, count));
  }
}

HEDDLE_TEST("nearest_neighbors finds the nearest among any points", "[nearest_neighbors]") {
  for (const cloud kind : all_clouds) {
    trial t(on, storage_for(kind));
    const point_sets<float> sets(t, screened_size<Executor>(), kind);
    const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{});
    check_sampled_neighbors(on, t, sets, pairs, {1, 16, 100}, ties::may_round, 1);
    check_sampled_neighbors(on, t, sets, pairs, {16}, ties::may_round, -1, heddle::largest);
  }
}

HEDDLE_TEST("nearest_neighbors ranks cosines and inner products among any points", "[nearest_neighbors]") {
  for (const cloud kind : all_clouds) {
    trial t(on, storage_for(kind, 1));
    const point_sets<float> sets(t, screened_size<Executor>(), kind);
    check_sampled_neighbors(on, t, sets, {t, sets.p, sets.q, heddle::cosine{}}, {16}, ties::may_round, 1,
                            heddle::cosine{});
    check_sampled_neighbors(on, t, sets, {t, sets.p, sets.q, heddle::inner_product{}}, {16}, ties::may_round, -1,
                            heddle::largest, heddle::inner_product{});
  }
}

HEDDLE_TEST("nearest_neighbors takes half and double points in many dimensions", "[nearest_neighbors]") {
  for (const cloud kind : main_clouds) {
    trial t(on, storage_for(kind));
    const point_sets<half> halves(t, screened_size<Executor>(), kind);
    check_sampled_neighbors(on, t, halves, {t, halves.p, halves.q, heddle::euclidean{}}, {1, 16}, ties::may_round, 1);
    const point_sets<double> doubles(t, screened_size<Executor>(), kind);
    check_sampled_neighbors<double>(on, t, doubles, {t, doubles.p, doubles.q, heddle::cosine{}}, {16}, ties::may_round,
                                    1, heddle::cosine{});
  }
}

HEDDLE_TEST("nearest_neighbors gives ties to the lower index in many dimensions", "[nearest_neighbors]") {
  for (const storage kind : main_storages) {
    trial t(on, kind);
    const auto sets = point_sets<float>::of_integers(t, screened_size<Executor>(), 1);
    const sampled_pairs lengths(t, sets.p, sets.q, heddle::euclidean{});
    check_sampled_neighbors(on, t, sets, lengths, {1, 16}, ties::are_exact, 1);
    check_sampled_neighbors(on, t, sets, lengths, {1, 16}, ties::are_exact, -1, heddle::largest);
    const sampled_pairs products(t, sets.p, sets.q, heddle::inner_product{});
    check_sampled_neighbors(on, t, sets, products, {16}, ties::are_exact, 1, heddle::inner_product{});
    check_sampled_neighbors(on, t, sets, products, {1, 16}, ties::are_exact, -1, heddle::largest,
                            heddle::inner_product{});
  }
}

HEDDLE_TEST("pairs that do not count hide no neighbours in many dimensions", "[nearest_neighbors]") {
  const shape sizes = screened_size<Executor>();
  trial t(on);
  // Each query is also the candidate with its index, and so is its own nearest.
  const tensor right = t.integers({sizes[0], sizes[2], sizes[3]}, -2, 2);
  const index_t own = sizes[1] * sizes[3];
  const auto copy = [&](index_t at) { return right[at / own * sizes[2] * sizes[3] + at % own]; };
  const point_sets<float> sets(t, tabulate({sizes[0], sizes[1], sizes[3]}, copy), right);
  check_sampled_neighbors(on, t, sets, {t, sets.p, sets.q, heddle::euclidean{}, not_self}, {1, 16}, ties::are_exact, 1,
                          heddle::exclude_self);

  const in_pattern pattern{sizes[1], sizes[2]};
  const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{},
                            [&](index_t b, index_t i, index_t j) { return i != j && pattern(b, i, j); });
  check_sampled_neighbors(on, t, sets, pairs, {1, 16}, ties::are_exact, 1, heddle::where{pattern},
                          heddle::exclude_self);
  check_sampled_neighbors(on, t, sets, pairs, {100}, ties::may_round, 1, heddle::where{pattern}, heddle::exclude_self);
  check_sampled_neighbors(on, t, sets, pairs, {16}, ties::are_exact, -1, heddle::largest, heddle::where{pattern},
                          heddle::exclude_self);
}

HEDDLE_GPU_TEST("nearest_neighbors screens batches, few centres, long points and long lists", "[nearest_neighbors]") {
  for (const auto& [sizes, count] : screened_searches) {
    trial t(on);
    const auto exact = point_sets<float>::of_integers(t, sizes, 2);
    check_sampled_neighbors(on, t, exact, {t, exact.p, exact.q, heddle::euclidean{}}, {count}, ties::are_exact, 1);
    const point_sets<float> sets(t, sizes, cloud::curve);
    check_sampled_neighbors(on, t, sets, {t, sets.p, sets.q, heddle::euclidean{}}, {count}, ties::may_round, 1);
  }
}

HEDDLE_GPU_TEST("nearest_neighbors screens batches whose groups are crowded", "[nearest_neighbors]") {
  for (const auto& [sizes, count] : {with_large_groups, with_long_lists}) {
    for (const cloud kind : {cloud::outlier, cloud::zero_rows, cloud::tight_clusters, cloud::not_finite}) {
      trial t(on);
      const point_sets<float> sets(t, sizes, kind);
      check_sampled_neighbors(on, t, sets, {t, sets.p, sets.q, heddle::euclidean{}, not_self}, {count}, ties::may_round,
                              1, heddle::exclude_self);
    }
  }
}

HEDDLE_GPU_TEST("nearest_neighbors selects from products where the points are too few to screen",
                "[nearest_neighbors]") {
  for (const auto& [sizes, count] : product_searches) {
    trial t(on);
    const point_sets<float> sets(t, sizes, cloud::curve);
    check_sampled_neighbors(on, t, sets, {t, sets.p, sets.q, heddle::euclidean{}}, {count}, ties::may_round, 1);
  }
}

HEDDLE_GPU_TEST("nearest_neighbors goes by bands of rows where its scratch would be large", "[nearest_neighbors]") {
  for (const auto& [sizes, count] : banded_searches) {
    trial t(on);
    const point_sets<float> sets(t, sizes, cloud::curve);
    check_sampled_neighbors(on, t, sets, {t, sets.p, sets.q, heddle::euclidean{}, not_self}, {count}, ties::may_round,
                            1, heddle::exclude_self);
  }
}

HEDDLE_TEST("nearest_neighbors takes up to 1024 neighbours", "[nearest_neighbors]") {
  for (const shape& sizes : long_list_sizes) {
    trial t(on, storage::mixed);
    const auto sets = point_sets<float>::of_integers(t, sizes, 9);
    const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{});
    check_sampled_neighbors(on, t, sets, pairs, {33, 64, 257, 1024}, ties::are_exact, 1);
    check_sampled_neighbors(on, t, sets, pairs, {1000}, ties::are_exact, -1, heddle::largest);
    check_sampled_neighbors(on, t, sets, {t, sets.p, sets.q, heddle::euclidean{}, not_self}, {700}, ties::are_exact, 1,
                            heddle::exclude_self);
    const auto doubles = point_sets<double>::of_integers(t, sizes, 20);
    check_sampled_neighbors<double, index_t>(on, t, doubles, {t, doubles.p, doubles.q, heddle::chebyshev{}}, {33, 1024},
                                             ties::are_exact, 1, heddle::chebyshev{});
  }
}

HEDDLE_TEST("long lists of neighbours are right among any points", "[nearest_neighbors]") {
  // Neither has enough candidates to screen.
  for (const shape& sizes :
       {shape{1, 20, 2500, 3}, is_gpu<Executor> ? product_of_any_points.first : shape{1, 5, 1100, 128}}) {
    for (const cloud kind : all_clouds) {
      trial t(on, storage_for(kind));
      const point_sets<float> sets(t, sizes, kind);
      check_sampled_neighbors(on, t, sets, {t, sets.p, sets.q, heddle::euclidean{}}, {200}, ties::may_round, 1);
    }
    trial t(on);
    const point_sets<float> sets(t, sizes, cloud::zero_rows);
    check_sampled_neighbors(on, t, sets, {t, sets.p, sets.q, heddle::cosine{}}, {1024}, ties::may_round, 1,
                            heddle::cosine{});
  }
}

HEDDLE_TEST("nearest_neighbors refuses more than 1024 neighbours", "[nearest_neighbors][errors]") {
  trial t(on);
  const auto p = t.input<float, 3>("p", t.uniform({1, 4, 3}));
  const auto near = t.output<float, 3>("distances", {1, 4, 1025});
  const auto which = t.output<int, 3>("indices", {1, 4, 1025});
  CHECK(t.refuses([&] { heddle::nearest_neighbors(on, p, p, near, which); },
                  {"nearest_neighbors: distances [1, 4, 1025]", "asks for more than 1024 neighbours"}));
}

}  // namespace test
