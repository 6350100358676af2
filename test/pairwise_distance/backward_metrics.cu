#include "pairwise_distance/gradient_problem.cuh"

namespace test {
namespace {

const std::vector<shape> few_dimensions{{2, 13, 150, 2}, {1, 21, 10, 3}};
const std::vector<shape> any_dimensions{{2, 13, 150, 3}, {1, 21, 10, 37}, {1, 5, 6, 133}};
const std::vector<shape> with_product{{2, 13, 150, 3}, {1, 21, 10, 37}, {1, 2, 3, 4100}, {1, 64, 66, 65}};

template <class Executor, class Metric>
void check_metric(const Executor& on, const Metric& metric, const reference::distance_function& distance,
                  const std::vector<shape>& all_sizes) {
  for (const shape& sizes : all_sizes) {
    trial t(on, storage::mixed);
    const gradient_problem<float> problem(t, sizes, distance);
    problem.run(on, metric);
    problem.check(reference::by_differences(distance));
  }
}

}  // namespace

HEDDLE_TEST("the metrics that are products have right gradients", "[pairwise_distance_backward]") {
  const auto softened = [](const reference::point& p, const reference::point& q) {
    return std::sqrt(reference::squared_euclidean(p, q) + 0.5);
  };
  check_metric(on, heddle::euclidean{0.5}, softened, with_product);
  check_metric(on, heddle::squared_euclidean{}, reference::squared_euclidean, with_product);
  check_metric(on, heddle::inner_product{}, reference::inner_product, with_product);
  check_metric(on, heddle::cosine{}, reference::cosine, with_product);
  check_metric(on, heddle::correlation{}, reference::correlation, with_product);
}

HEDDLE_TEST("the other norms have right gradients", "[pairwise_distance_backward]") {
  check_metric(on, heddle::manhattan{}, reference::minkowski(1), any_dimensions);
  check_metric(on, heddle::chebyshev{}, reference::chebyshev, any_dimensions);
  check_metric(on, heddle::minkowski{3.2}, reference::minkowski(3.2), any_dimensions);
  check_metric(on, heddle::minkowski{1.5}, reference::minkowski(1.5), any_dimensions);
}

HEDDLE_TEST("distances in a periodic box have right gradients", "[pairwise_distance_backward]") {
  check_metric(on, heddle::orthorhombic_box(1, 1.5, 2),
               reference::nearest_image({{{1, 0, 0}, {0, 1.5, 0}, {0, 0, 2}}}, 2), few_dimensions);
  const double edges[3][3] = {{1.5, 0, 0}, {0.5, 1.5, 0}, {0.25, -0.5, 2}};
  check_metric(on, heddle::triclinic_box(edges),
               reference::nearest_image({{{1.5, 0, 0}, {0.5, 1.5, 0}, {0.25, -0.5, 2}}}, 2), few_dimensions);
}

HEDDLE_TEST("at a corner, equal coordinates add nothing and tying ones share", "[pairwise_distance_backward]") {
  const auto check = [&](auto metric, const reference::distance_function& distance,
                         const std::vector<double>& expected) {
    trial t(on);
    const gradient_problem<float> problem(t, tensor({1, 1, 4}, {3, -3, 3, 0}),
                                          tensor({1, 2, 4}, {0, 0, 0, 0, 3, -3, 3, 0}), tensor({1, 1, 2}, 6), distance);
    problem.run(on, metric);
    CHECK(t.matches(problem.dp, tensor({1, 1, 4}, expected), promised_relative));
  };
  check(heddle::manhattan{}, reference::minkowski(1), {6, -6, 6, 0});
  check(heddle::chebyshev{}, reference::chebyshev, {2, -2, 2, 0});
  check(heddle::minkowski{0.5}, reference::minkowski(0.5), {18, -18, 18, 0});
}

}  // namespace test
