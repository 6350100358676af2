#include "pairwise_distance/problem.cuh"

// In many dimensions, on the inputs that spoil |p|^2 + |q|^2 - 2 p.q.

namespace test {
namespace {

/// Points in `count` clusters, which lie `apart` around `origin` and are `spread` wide.
struct clusters {
  index_t count;
  double origin, apart, spread;

  [[nodiscard]] tensor draw(trial& t, index_t points, index_t dimensions) const {
    const tensor centres = random_source(1).uniform({count, dimensions}, origin - apart, origin + apart);
    return tabulate({1, points, dimensions},
                    [&](index_t at) { return centres[at % centres.size()] + spread * t.real(-1, 1); });
  }
};

const clusters hard_inputs[] = {
    {1, 0, 0, 1},     {1, 1e5, 0, 1},  {1, 0, 0, 1e-15}, {1, 0, 0, 1e15},  // no pair is recomputed
    {40, 0, 1, 1e-3}, {40, 3, 1, 0},                                       // a few in each tile are
    {2, 0, 1e3, 1},   {3, 0, 1, 0},    {1, 7, 0, 0},                       // most are
    {4, 0, 1, 0.3},   {4, 0, 1, 0.55},                                     // many lie near the line
};

}  // namespace

HEDDLE_TEST("euclidean distances and their squares are within 1e-5 on every pair", "[pairwise_distance]") {
  for (const clusters& input : hard_inputs) {
    for (const index_t dimensions : {32, 150}) {
      CAPTURE(input.count, input.origin, input.apart, input.spread);
      trial t(on, storage::mixed);
      const distance_problem<float> points(t, input.draw(t, 140, dimensions), input.draw(t, 131, dimensions));
      heddle::pairwise_distance(on, points.p, points.q, points.d);
      CHECK(t.matches(points.d, points.expected(reference::euclidean), promised_relative));
      heddle::pairwise_distance(on, points.p, points.q, points.d, heddle::squared_euclidean{});
      CHECK(t.matches(points.d, points.expected(reference::squared_euclidean), promised_relative));
    }
  }
}

HEDDLE_TEST("a long sum of equal terms stays within 1e-5", "[pairwise_distance]") {
  constexpr index_t dimensions = 5000;
  for (const index_t count : {3, 40}) {
    trial t(on);
    const tensor levels = t.uniform({count});
    const tensor cloud = tabulate({1, count, dimensions}, [&](index_t at) { return levels[at / dimensions]; });
    const distance_problem<float> points(t, cloud, cloud);
    heddle::pairwise_distance(on, points.p, points.q, points.d, heddle::squared_euclidean{});
    CHECK(t.matches(points.d, points.expected(reference::squared_euclidean), promised_relative));
  }
}

HEDDLE_TEST("cosine, correlation and the inner product keep their promises", "[pairwise_distance]") {
  for (const clusters& input : hard_inputs) {
    CAPTURE(input.count, input.origin, input.apart, input.spread);
    trial t(on);
    const distance_problem<float> points(t, input.draw(t, 70, 96), input.draw(t, 131, 96));
    const auto p = with_fixed_last<96>(points.p);
    heddle::pairwise_distance(on, p, points.q, points.d, heddle::cosine{});
    CHECK(t.matches(points.d, points.expected(reference::cosine), promised_absolute));
    heddle::pairwise_distance(on, p, points.q, points.d, heddle::correlation{});
    CHECK(t.matches(points.d, points.expected(reference::correlation), promised_absolute));

    heddle::pairwise_distance(on, p, points.q, points.d, heddle::inner_product{});
    tensor expected = points.expected(reference::inner_product);
    expected.errors = points
                          .expected([](const reference::point& a, const reference::point& b) {
                            return 1e-5 * std::sqrt(reference::inner_product(a, a) * reference::inner_product(b, b));
                          })
                          .values;
    CHECK(t.matches(points.d, expected, {0, 0, 1}));
  }
}

HEDDLE_TEST("NaN, infinity and outliers in many dimensions stay with their own points", "[pairwise_distance]") {
  trial t(on);
  tensor left = t.uniform({2, 140, 64});
  tensor right = t.uniform({2, 150, 64});
  left[139 * 64] = not_a_number;
  right[0] = infinity;
  right[150 * 64] = 1e15;
  const distance_problem<float> points(t, left, right);
  heddle::pairwise_distance(on, points.p, points.q, points.d);
  CHECK(t.matches(points.d, points.expected(reference::euclidean), promised_relative));
}

}  // namespace test
