#include "nearest_neighbors_backward/problem.cuh"

namespace test {
namespace {

const std::vector<shape> sizes_in_a_box{{2, 13, 15, 4, 2}, {1, 150, 3, 3, 3}};
const std::vector<shape> sizes_for_metrics{{2, 13, 15, 4, 3}, {1, 150, 3, 3, 37}, {1, 5, 6, 3, 133}, {1, 3, 2, 3, 515}};

template <class T = float, class Executor, class Metric>
void check_neighbors(const Executor& on, const Metric& metric, const reference::distance_function& distance,
                     const std::vector<shape>& all_sizes = sizes_for_metrics) {
  for (const shape& sizes : all_sizes) {
    trial t(on, storage::mixed);
    const neighbor_problem<T> problem(t, sizes, distance);
    problem.run(on, metric);
    problem.check(reference::by_differences(distance));
  }
}

}  // namespace

HEDDLE_TEST("neighbours by the metrics that are products have right gradients", "[nearest_neighbors_backward]") {
  check_neighbors(on, heddle::euclidean{0.5}, [](const reference::point& p, const reference::point& q) {
    return std::sqrt(reference::squared_euclidean(p, q) + 0.5);
  });
  check_neighbors(on, heddle::squared_euclidean{}, reference::squared_euclidean);
  check_neighbors(on, heddle::inner_product{}, reference::inner_product);
  check_neighbors(on, heddle::cosine{}, reference::cosine);
  check_neighbors<half>(on, heddle::cosine{}, reference::cosine);
  check_neighbors(on, heddle::correlation{}, reference::correlation, {{2, 13, 15, 4, 9}, {1, 150, 3, 3, 37}});
}

HEDDLE_TEST("neighbours by the other norms have right gradients", "[nearest_neighbors_backward]") {
  check_neighbors(on, heddle::manhattan{}, reference::minkowski(1));
  check_neighbors(on, heddle::chebyshev{}, reference::chebyshev);
  check_neighbors(on, heddle::minkowski{3.2}, reference::minkowski(3.2));
  check_neighbors<bfloat16>(on, heddle::minkowski{3.2}, reference::minkowski(3.2));
}

HEDDLE_TEST("neighbours in a periodic box have right gradients", "[nearest_neighbors_backward]") {
  check_neighbors(on, heddle::orthorhombic_box(1, 1.5, 2),
                  reference::nearest_image({{{1, 0, 0}, {0, 1.5, 0}, {0, 0, 2}}}, 2), sizes_in_a_box);
  const double edges[3][3] = {{1.5, 0, 0}, {0.5, 1.5, 0}, {0.25, -0.5, 2}};
  check_neighbors(on, heddle::triclinic_box(edges),
                  reference::nearest_image({{{1.5, 0, 0}, {0.5, 1.5, 0}, {0.25, -0.5, 2}}}, 2), sizes_in_a_box);
}

HEDDLE_TEST("neighbours' equal coordinates add nothing, and tying ones share", "[nearest_neighbors_backward]") {
  const auto check = [&](auto metric, const reference::distance_function& distance,
                         const std::vector<double>& expected) {
    trial t(on);
    const neighbor_problem<float> problem(t, tensor({1, 1, 4}, {3, -3, 3, 0}),
                                          tensor({1, 2, 4}, {0, 0, 0, 0, 3, -3, 3, 0}), tensor({1, 1, 2}, {1, 0}),
                                          tensor({1, 1, 2}, 6), distance);
    problem.run(on, metric);
    CHECK(t.matches(problem.dp, tensor({1, 1, 4}, expected), {0, 1e-5}));
  };
  check(heddle::manhattan{}, reference::minkowski(1), {6, -6, 6, 0});
  check(heddle::chebyshev{}, reference::chebyshev, {2, -2, 2, 0});
  check(heddle::minkowski{0.5}, reference::minkowski(0.5), {18, -18, 18, 0});
}

HEDDLE_TEST("under cosine, a point of zeros that is in no pair has no gradient", "[nearest_neighbors_backward]") {
  trial t(on);
  const neighbor_problem<float> problem(t, tensor({1, 2, 2}, {0, 0, 1, 2}), tensor({1, 2, 2}, {3, 1, 0, 0}),
                                        tensor({1, 2, 2}, {-1, -1, 0, -1}), tensor({1, 2, 2}, 1), reference::cosine);
  problem.run(on, heddle::cosine{});
  problem.check(reference::by_differences(reference::cosine));
}

}  // namespace test
