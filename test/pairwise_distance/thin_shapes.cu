#include "pairwise_distance/clouds.cuh"
#include "pairwise_distance/sampled_pairs.cuh"

// Shapes that would leave most of a tile empty.

namespace test {
namespace {

template <class Executor>
void check_thin(const Executor& on, const std::vector<shape>& all_sizes, const shape& counts) {
  for (const shape& sizes : all_sizes) {
    for (const cloud kind :
         {cloud::uniform, cloud::far_away, cloud::every_size, cloud::duplicates, cloud::not_finite}) {
      trial t(on, storage_for(kind, sizes[3]));
      check_three_calls(on, t, point_sets<float>(t, sizes, kind), counts);
    }
    trial t(on);
    const point_sets<float> sets(t, sizes, cloud::every_size);
    check_sampled_distances<float>(on, t, sets, promised_error<float>, heddle::cosine{});
    check_sampled_distances<float>(on, t, sets, promised_error<float>, heddle::inner_product{});
    check_sampled_distances<half>(on, t, point_sets<half>(t, sizes, cloud::uniform), promised_error<half>,
                                  heddle::euclidean{});
    check_sampled_distances<double>(on, t, point_sets<double>(t, sizes, cloud::uniform), promised_error<double>,
                                    heddle::euclidean{});
  }
}

}  // namespace

HEDDLE_TEST("the calls on pairs take one query, or a few", "[pairwise_distance]") {
  check_thin(on, {{1, 1, 5003, 128}, {1, 1, 20000, 3}, {2, 3, 1001, 67}}, {1, 16});
}

HEDDLE_TEST("the calls on pairs take one candidate, or a few", "[pairwise_distance]") {
  check_thin(on, {{1, 5003, 1, 64}, {1, 9000, 3, 3}, {2, 1001, 9, 67}}, {2});
}

HEDDLE_TEST("the calls on pairs take thousands of tiny sets", "[pairwise_distance]") {
  check_thin(on, {{2000, 16, 16, 3}, {3001, 5, 7, 2}, {1000, 3, 9, 20}}, {4});
}

HEDDLE_TEST("the calls on pairs take one pair in each set", "[pairwise_distance]") {
  check_thin(on, {{2500, 1, 1, 128}, {20000, 1, 1, 3}, {301, 1, 1, 1001}}, {1});
}

HEDDLE_GPU_TEST("the calls on pairs take a few very long points", "[pairwise_distance]") {
  check_thin(on, {{1, 5, 7, 200000}, {2, 1, 2, 100003}}, {3});
}

HEDDLE_TEST("one query finds its nearest by cosine among any points", "[nearest_neighbors]") {
  for (const cloud kind : all_clouds) {
    trial t(on, storage_for(kind));
    const point_sets<float> sets(t, {1, 1, is_gpu<Executor> ? 5003 : 300, 96}, kind);
    check_sampled_neighbors(on, t, sets, {t, sets.p, sets.q, heddle::cosine{}}, {1, 16, 100}, ties::may_round, 1,
                            heddle::cosine{});
  }
}

HEDDLE_TEST("one query that is zero has no nearest by cosine", "[nearest_neighbors]") {
  trial t(on);
  const point_sets<float> sets(t, tensor({1, 1, 96}), t.uniform({1, 3000, 96}));
  check_sampled_neighbors(on, t, sets, {t, sets.p, sets.q, heddle::cosine{}}, {4}, ties::are_exact, 1,
                          heddle::cosine{});
}

HEDDLE_TEST("thin shapes leave out the pairs that do not count", "[nearest_neighbors][pairwise_reduce]") {
  for (const shape& sizes : {shape{1, 1, 5003, 12}, {1, 3001, 3, 12}, {2000, 5, 7, 3}, {500, 1, 1, 12}}) {
    trial t(on, storage::mixed);
    const auto sets = point_sets<float>::of_integers(t, sizes, 3);
    const in_pattern pattern{sizes[1], sizes[2]};
    const sampled_pairs others(t, sets.p, sets.q, heddle::euclidean{},
                               [&](index_t b, index_t i, index_t j) { return i != j && pattern(b, i, j); });
    check_sampled_neighbors(on, t, sets, others, {5}, ties::are_exact, -1, heddle::largest, heddle::where{pattern},
                            heddle::exclude_self);
    const auto y = t.output<float, 2>("y", {sizes[0], sizes[1]});
    heddle::pairwise_reduce(on, sets.p, sets.q, distance_itself{}, y, heddle::where{pattern},
                            heddle::reduce{heddle::mean{}});
    const sampled_pairs pairs(t, sets.p, sets.q, heddle::euclidean{}, pattern);
    CHECK(pairs.sums_match(y, unchanged, folding::mean, promised_error<float>));
  }
}

}  // namespace test
