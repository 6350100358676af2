#include "pairwise_distance/clouds.cuh"
#include "pairwise_distance/methods.cuh"
#include "pairwise_distance/sampled_pairs.cuh"

// The option `precision`.

namespace test {
namespace {

constexpr double rounded_error = 0x1p-7;

template <class Executor>
shape rounded_size() {
  return is_gpu<Executor> ? shape{1, 1209, 1701, 130} : shape{2, 31, 60, 40};
}

}  // namespace

TEST_CASE("the tests of a lower precision reach the tensor cores", "[pairwise_distance]") {
  CHECK(takes_product(rounded_size<heddle::gpu>()));
}

// The bound is relative, so it also holds equal points to 0.
HEDDLE_TEST("with a lower precision, distances are within 2^-7 on any points", "[pairwise_distance]") {
  for (const cloud kind : all_clouds) {
    trial t(on, storage_for(kind));
    const point_sets<float> sets(t, rounded_size<Executor>(), kind);
    check_sampled_distances<float>(on, t, sets, rounded_error, heddle::euclidean{}, heddle::precision::f16);
    check_sampled_distances<float>(on, t, sets, rounded_error, heddle::cosine{}, heddle::precision::bf16);
    check_sampled_distances<float>(on, t, sets, rounded_error, heddle::inner_product{}, heddle::precision::tf32);
    check_sampled_sums(on, t, sets, rounded_error, heddle::precision::f16);
  }
}

HEDDLE_TEST("with a lower precision, each point is exactly 0 from itself", "[pairwise_distance]") {
  const index_t count = is_gpu<Executor> ? 1600 : 40;
  for (const index_t dimensions : {3, 128}) {
    trial t(on);
    const auto p = t.input<float, 3>("p", draw_points<float>(t, cloud::loose_clusters, {1, count, dimensions}));
    const auto d = t.output<float, 3>("d", {1, count, count});
    heddle::pairwise_distance(on, p, p, d, heddle::euclidean{}, heddle::precision::f16);
    const tensor got = t.result(d);
    CHECK(compare(tabulate({count}, [&](index_t i) { return got[i * count + i]; }), tensor({count}), exactly));
    CHECK(sampled_pairs(t, p, p, heddle::euclidean{}).distances_match(d, rounded_error));
  }
}

}  // namespace test
