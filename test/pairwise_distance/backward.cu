#include "pairwise_distance/gradient_problem.cuh"
#include "support/large_matrix.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

/// {batch, n, m, k}, which take thin steps and strips with few and many lanes, spans and chunks, and then the product.
const std::vector<shape> gradient_sizes{{1, 1, 1, 1},      {50, 5, 7, 2},     {2, 70, 300, 3}, {1, 3, 3000, 5},
                                        {2, 33, 41, 32},   {1, 9, 140, 131},  {1, 2, 3, 5000}, {3, 700, 1, 40},
                                        {1, 300, 3000, 5}, {1, 40, 300, 131}, {1, 64, 64, 65}, {3, 130, 67, 128},
                                        {1, 65, 1100, 70}, {1, 71, 90, 259}};

scenario gradient_scenario(scratch need, const shape& sizes) {
  return {need, [=](trial& t) {
            const gradient_problem<float> a(t, sizes);
            return [=](const auto& on, const relocation& at) {
              heddle::pairwise_distance_backward(on, at(a.p), at(a.q), at(a.d), at(a.dd), at(a.dp), at(a.dq));
            };
          }};
}

const scenarios gradient_scenarios{gradient_scenario(scratch::none, {2, 30, 40, 3}),
                                   gradient_scenario(scratch::some, {2, 70, 150, 72})};

}  // namespace

HEDDLE_TEST_PROMISES("pairwise_distance_backward", gradient_scenarios)

HEDDLE_TYPED_TEST("pairwise_distance_backward is right at any size", "[pairwise_distance_backward]", float, double,
                  bfloat16) {
  for (const shape& sizes : gradient_sizes) {
    for (const storage kind : {storage::packed, storage::mixed}) {
      trial t(on, kind);
      const gradient_problem<T> problem(t, sizes);
      problem.run(on);
      problem.check();
    }
  }
}

HEDDLE_TEST("pairwise_distance_backward takes distances of 16 bits", "[pairwise_distance_backward]") {
  for (const shape& sizes : {shape{2, 30, 50, 3}, shape{1, 70, 90, 80}}) {
    trial t(on, storage::mixed);
    const gradient_problem<half, half> problem(t, sizes);
    problem.run(on);
    problem.check();
  }
}

HEDDLE_TEST("pairwise_distance_backward gives zeros when the other set is empty", "[pairwise_distance_backward]") {
  for (const shape& sizes : {shape{2, 5, 0, 3}, shape{2, 0, 70, 80}, shape{0, 4, 4, 3}, shape{2, 4, 4, 0}}) {
    trial t(on);
    const gradient_problem<float> problem(t, sizes);
    problem.run(on);
    problem.check(reference::direction, exactly);
  }
}

HEDDLE_TYPED_TEST("near and equal points far from the origin have right gradients", "[pairwise_distance_backward]",
                  float, double) {
  for (const index_t k : {3, 96}) {
    for (const double spread : {0.0, 1e-4, 1e-2, 0.2}) {
      trial t(on);
      constexpr index_t count = 150;
      constexpr index_t clusters = 7;
      const tensor centres = t.uniform({clusters, k}, 99, 101);
      const tensor noise = t.uniform({count, k}, -spread, spread);
      const tensor points =
          tabulate({1, count, k}, [&](index_t at) { return centres[at % (clusters * k)] + noise[at]; });
      // Only the pairs within a cluster count, so that the far ones cannot hide their errors.
      const tensor within = tabulate(
          {1, count, count}, [](index_t at) { return at / count % clusters == at % count % clusters ? 1.0 : 0.0; });
      const gradient_problem<T> problem(t, points, points, within);
      problem.run(on);
      problem.check();
    }
  }
}

HEDDLE_TEST("an eps does not make near points count as far", "[pairwise_distance_backward]") {
  trial t(on);
  constexpr double eps = 4;
  const auto softened = [=](const reference::point& p, const reference::point& q) {
    return std::sqrt(reference::squared_euclidean(p, q) + eps);
  };
  const tensor points = t.uniform({1, 70, 65});
  const tensor noise = t.uniform(points.extents, -1e-5, 1e-5);
  const tensor moved = tabulate(points.extents, [&](index_t at) { return points[at] + noise[at]; });
  const tensor diagonal = tabulate({1, 70, 70}, [](index_t at) { return at % 71 == 0 ? 1.0 : 0.0; });
  const gradient_problem<float> problem(t, moved, points, diagonal, softened);
  problem.run(on, heddle::euclidean{eps});
  problem.check([&](const reference::point& p, const reference::point& q) {
    reference::point slope(p.size());
    for (std::size_t k = 0; k < p.size(); ++k) slope[k] = (p[k] - q[k]) / softened(p, q);
    return slope;
  });
}

HEDDLE_TEST("a NaN in dd spoils the gradients of its own two points alone", "[pairwise_distance_backward]") {
  for (const index_t k : {3, 80}) {
    trial t(on);
    tensor gradient = t.uniform({2, 70, 90});
    gradient[20 * 90 + 33] = not_a_number;
    const gradient_problem<float> problem{t, t.uniform({2, 70, k}), t.uniform({2, 90, k}), gradient};
    problem.run(on);
    problem.check();
  }
}

HEDDLE_TEST("either gradient of the points may be left out", "[pairwise_distance_backward]") {
  trial t(on);
  const gradient_problem<float> a(t, {2, 70, 90, 66});
  heddle::pairwise_distance_backward(on, a.p, a.q, a.d, a.dd, a.dp, heddle::not_wanted);
  heddle::pairwise_distance_backward(on, a.p, a.q, a.d, a.dd, heddle::not_wanted, a.dq);
  a.check();
}

HEDDLE_TEST("pairwise_distance_backward refuses wrong arguments", "[pairwise_distance_backward][errors]") {
  trial t(on);
  const gradient_problem<float> a(t, {2, 4, 5, 3});
  const auto refuses = [&](const auto& d, const auto& dd, const auto& dp, const auto& dq, const std::string& name,
                           const std::string& phrase) {
    return t.refuses([&] { heddle::pairwise_distance_backward(on, a.p, a.q, d, dd, dp, dq); },
                     {"heddle::pairwise_distance_backward: " + name, phrase});
  };
  const auto twice = t.in_out<float, 3>("twice", t.uniform({2, 4, 3}));
  CHECK(refuses(a.p, a.dd, a.dp, a.dq, "d", "[2, 4, 5]"));
  CHECK(refuses(a.d, a.q, a.dp, a.dq, "dd", "[2, 4, 5]"));
  CHECK(refuses(a.d, a.dd, a.dq, a.dq, "dp", "[2, 4, 3]"));
  CHECK(refuses(a.d, a.dd, a.dp, a.dp, "dq", "[2, 5, 3]"));
  CHECK(t.refuses([&] { heddle::pairwise_distance_backward(on, twice, a.q, a.d, a.dd, twice, a.dq); }, {"overlaps p"}));
}

HEDDLE_GPU_TEST("pairwise_distance_backward reads past 2^31 elements", "[pairwise_distance_backward][large]") {
  constexpr index_t count = 46342;
  const large_matrix<float> d(count, count);
  trial t(on);
  const auto points = t.input<float, 2>("points", t.uniform({count, 3}));
  const auto dp = t.output<float, 2>("dp", {count, 3});
  const auto dq = t.output<float, 2>("dq", {count, 3});
  heddle::pairwise_distance(on, points, points, d.view());
  heddle::pairwise_distance_backward(on, points, points, d.view(), d.view(), dp, dq);
  // With d as its own gradient, each pair adds its difference.
  const tensor given = t.given(points);
  double sums[3] = {};
  for (index_t at = 0; at < given.size(); ++at) sums[at % 3] += given[at];
  const tensor expected = tabulate(given.extents, [&](index_t at) { return count * given[at] - sums[at % 3]; });
  CHECK(t.matches(dp, expected, {1e-5 * count}));
  CHECK(t.matches(dq, expected, {1e-5 * count}));
}

}  // namespace test
