#include "gaussian_mixture/problem.cuh"

namespace test {
namespace {

template <class T, class Executor>
void check_diagonal(const Executor& on, trial& t, index_t n, index_t components, index_t dimensions) {
  const auto points = t.input<T, 2>("points", t.uniform({n, dimensions}, -2, 2), 0);
  const auto counts = t.input<T, 1>("sample_weights", t.integers({n}, 0, 3), 0);
  const auto mixture = diagonal<T>(t, random_mixture(t, components, dimensions));
  const reference::mixture before = given(t, mixture);
  const auto y = t.output<T, 1>("y", {n});
  const auto shares = t.output<T, 2>("responsibilities", {n, components});
  heddle::mixture_log_likelihood(on, points, mixture, y, heddle::responsibilities{shares});
  const reference::mixture_scores scores = reference::score(t.given(points), before);
  CHECK(t.matches(y, scores.log_likelihoods, mixture_tolerance<T>));
  CHECK(t.matches(shares, scores.responsibilities, mixture_tolerance<T>));
  if (dimensions > 100) return;

  const heddle::diagonal_mixture_layout layout{components, dimensions};
  const heddle::mixture_layout full{components, dimensions};
  const auto sums = t.output<double, 1>("statistics", {layout.size()});
  heddle::mixture_statistics(on, points, mixture, sums, heddle::sample_weights{counts});
  const tensor all = reference::mixture_statistics(t.given(points), t.given(counts), before);
  tensor expected = tabulate({layout.size()}, [&](index_t at) { return at < 2 ? all[at] : 0; });
  reference::mixture after = before;
  for (index_t k = 0; k < components; ++k) {
    const double mass = expected[layout.mass(k)] = all[full.mass(k)];
    after.weights[k] = mass / all[1];
    for (index_t i = 0; i < dimensions; ++i) {
      const double first = expected[layout.first_moment(k, i)] = all[full.first_moment(k, i)];
      const double second = expected[layout.second_moment(k, i)] = all[full.second_moment(k, i, i)];
      after.means[k * dimensions + i] += first / mass;
      after.factors[(k * dimensions + i) * dimensions + i] = std::sqrt((second - first * first / mass) / mass + 0.5);
    }
  }
  CHECK(t.matches(sums, expected, tolerance_of_sums<T>(n)));
  heddle::mixture_em_step(on, points, mixture, t.output<double, 0>("log_likelihood", {}),
                          heddle::sample_weights{counts}, heddle::regularization{0.5});
  check_mixture(t, mixture, after, mixture_tolerance<T>);
}

}  // namespace

HEDDLE_TYPED_TEST("a mixture with diagonal covariances is scored and fitted", "[gaussian_mixture]", float, double) {
  for (const index_t dimensions : {0, 1, 3, 8, 17, 40}) {
    for (const storage kind : main_storages) {
      trial t(on, kind);
      check_diagonal<T>(on, t, 50 + t.extent(1200), t.extent(11), dimensions);
    }
  }
  trial t(on);
  check_diagonal<T>(on, t, 70, 150, 5);
  check_diagonal<T>(on, t, 33, 1, 1800);
}

HEDDLE_TEST("a diagonal mixture leaves out broken components and points", "[gaussian_mixture][errors]") {
  trial t(on);
  tensor values({5, 2}, {-1, 7, 1, 7, not_a_number, 0, 3, 7, -3, 7});
  const auto points = t.input<float, 2>("points", values);
  const auto counts = t.input<float, 1>("sample_weights", list({1, 1, 0, 1, 1}));
  const auto mixture =
      diagonal<float>(t, {list({0.5, 0.5}), tensor({2, 2}), tensor({2, 2, 2}, {2, 0, 0, 2, 2, 0, 0, -2})});
  const auto total = t.output<double, 0>("log_likelihood", {});
  CHECK(reports_bad_data(on,
                         [&] { heddle::mixture_em_step(on, points, mixture, total, heddle::sample_weights{counts}); },
                         {"component 1"}));
  check_mixture(
      t, mixture,
      {list({1, 0}), tensor({2, 2}, {0, 7, 0, 0}), tensor({2, 2, 2}, {std::sqrt(5), 0, 0, 1e-3, 2, 0, 0, -2})},
      kernel_bench);
}

}  // namespace test
