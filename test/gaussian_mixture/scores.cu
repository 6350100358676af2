#include "gaussian_mixture/problem.cuh"

namespace test {
namespace {

template <class T, class Executor>
void check_scores(const Executor& on, trial& t, const tensor& values, const reference::mixture& model) {
  const index_t n = values.extents[0];
  const index_t components = model.weights.size();
  const auto points = t.input<T, 2>("points", values);
  const auto mixture = read_only<T>(t, model);
  const auto y = t.output<T, 1>("y", {n});
  const auto shares = t.output<T, 2>("responsibilities", {n, components});
  const auto labels = t.output<int, 1>("labels", {n});
  heddle::mixture_log_likelihood(on, points, mixture, y, heddle::responsibilities{shares}, heddle::labels{labels});

  reference::mixture_scores expected = reference::score(t.given(points), given(t, mixture));
  CHECK(t.matches(y, expected.log_likelihoods, mixture_tolerance<T>));
  CHECK(t.matches(shares, expected.responsibilities, mixture_tolerance<T>));

  // Rounding may pick either of two components that are nearly level.
  const tensor found = t.result(labels);
  for (index_t p = 0; p < n; ++p) {
    if (expected.labels[p] < 0 || found[p] < 0 || found[p] >= static_cast<double>(components)) continue;
    const auto share = [&](double k) { return expected.responsibilities[p * components + static_cast<index_t>(k)]; };
    const double gap = share(expected.labels[p]) - share(found[p]);
    if (0 < gap && gap < mixture_tolerance<T>.absolute) expected.labels[p] = found[p];
  }
  CHECK(t.matches(labels, expected.labels, exactly));
}

template <index_t Dimensions, class Executor>
void check_static_scores(const Executor& on) {
  trial t(on);
  const auto points = t.input<float, 2>("points", t.uniform({131, Dimensions}));
  const auto mixture = read_only<float>(t, random_mixture(t, 2, Dimensions));
  const auto y = t.output<float, 1>("y", {131});
  heddle::mixture_log_likelihood(on, with_fixed_last<Dimensions>(points), mixture, y);
  CHECK(t.matches(y, reference::score(t.given(points), given(t, mixture)).log_likelihoods, kernel_bench));
}

}  // namespace

HEDDLE_TYPED_TEST("mixture_log_likelihood matches the reference", "[gaussian_mixture]", float, double) {
  for (const index_t dimensions : {1, 3, 4, 5, 8, 9, 16, 17, 33, 64, 70}) {
    for (const storage kind : main_storages) {
      trial t(on, kind);
      check_scores<T>(on, t, t.uniform({t.extent(700), dimensions}, -2, 2), random_mixture(t, t.extent(9), dimensions));
    }
  }
}

HEDDLE_TYPED_TEST("mixture_log_likelihood takes more dimensions than fit on chip", "[gaussian_mixture]", float,
                  double) {
  trial t(on);
  check_scores<T>(on, t, t.uniform({131, 450}), random_mixture(t, 2, 450));
  if (is_gpu<std::decay_t<decltype(on)>>) check_scores<T>(on, t, t.uniform({35, 1250}), random_mixture(t, 1, 1250));
}

HEDDLE_TYPED_TEST("mixture_log_likelihood takes few points and many components", "[gaussian_mixture]", float, double) {
  for (const index_t dimensions : {2, 7, 20}) {
    for (const storage kind : {storage::packed, storage::transposed}) {
      trial t(on, kind);
      check_scores<T>(on, t, t.uniform({t.extent(200), dimensions}, -2, 2), random_mixture(t, 301, dimensions));
    }
  }
}

HEDDLE_GPU_TEST("mixture_log_likelihood takes enough points to fill the GPU", "[gaussian_mixture]") {
  for (const index_t dimensions : {3, 9}) {
    trial t(on);
    check_scores<float>(on, t, t.uniform({280001, dimensions}, -2, 2), random_mixture(t, 19, dimensions));
  }
}

HEDDLE_TEST("mixture_log_likelihood takes empty extents", "[gaussian_mixture]") {
  for (const auto& [n, components, dimensions] : {std::array<index_t, 3>{0, 2, 3}, {5, 0, 3}, {5, 0, 20}, {5, 2, 0}}) {
    trial t(on);
    check_scores<float>(on, t, t.uniform({n, dimensions}), random_mixture(t, components, dimensions));
  }
}

HEDDLE_TEST("mixture_log_likelihood is accurate far from the origin and in the tails", "[gaussian_mixture]") {
  trial t(on);
  check_scores<float>(on, t, t.uniform({200, 6}, 1e5 - 2, 1e5 + 2), random_mixture(t, 4, 6, 1e5));
  check_scores<float>(on, t, t.uniform({200, 40}, 1e5 - 2, 1e5 + 2), random_mixture(t, 4, 40, 1e5));
  check_scores<double>(on, t, t.uniform({200, 6}, 50, 60), random_mixture(t, 4, 6));
}

HEDDLE_TEST("mixture_log_likelihood gives a weight of zero no share", "[gaussian_mixture]") {
  for (const index_t dimensions : {2, 20}) {
    trial t(on);
    reference::mixture model = random_mixture(t, 3, dimensions);
    model.weights[0] = 0;
    check_scores<float>(on, t, t.uniform({50, dimensions}), model);
    model.weights = tensor({3});
    check_scores<float>(on, t, t.uniform({50, dimensions}), model);
  }
}

HEDDLE_TEST("mixture_log_likelihood labels a tie with the first component", "[gaussian_mixture]") {
  for (const index_t dimensions : {2, 20}) {
    trial t(on);
    const reference::mixture one = random_mixture(t, 1, dimensions);
    const auto repeat = [](const tensor& of, const shape& extents) {
      return tabulate(extents, [&](index_t at) { return of[at % of.size()]; });
    };
    const reference::mixture six{list({0.1, 0.1, 0.1, 0.2, 0.2, 0.2}), repeat(one.means, {6, dimensions}),
                                 repeat(one.factors, {6, dimensions, dimensions})};
    check_scores<float>(on, t, t.uniform({50, dimensions}), six);
  }
}

HEDDLE_TEST("mixture_log_likelihood takes a static extent and no options", "[gaussian_mixture]") {
  check_static_scores<3>(on);
  check_static_scores<4>(on);
  check_static_scores<450>(on);
}

HEDDLE_TEST("mixture_log_likelihood keeps a NaN to its own point", "[gaussian_mixture]") {
  for (const index_t dimensions : {3, 20}) {
    trial t(on);
    tensor values = t.uniform({70, dimensions});
    values[33 * dimensions + 1] = not_a_number;
    const auto points = t.input<float, 2>("points", values);
    const auto mixture = read_only<float>(t, random_mixture(t, 2, dimensions));
    const auto y = t.output<float, 1>("y", {70});
    heddle::mixture_log_likelihood(on, points, mixture, y);
    CHECK(t.matches(y, reference::score(t.given(points), given(t, mixture)).log_likelihoods, kernel_bench));
  }
}

HEDDLE_TEST("mixture_log_likelihood leaves out a broken component", "[gaussian_mixture][errors]") {
  using part = tensor reference::mixture::*;
  const std::tuple<part, index_t, double> faults[] = {
      {&reference::mixture::weights, 1, -0.5},   {&reference::mixture::weights, 1, not_a_number},
      {&reference::mixture::means, 4, infinity}, {&reference::mixture::factors, 13, 0},
      {&reference::mixture::factors, 13, -1},    {&reference::mixture::factors, 15, not_a_number}};
  for (const auto& [member, at, value] : faults) {
    trial t(on);
    reference::mixture model = random_mixture(t, 3, 3);
    reference::mixture broken = model;
    (broken.*member)[at] = value;
    model.weights[1] = 0;
    const auto points = t.input<double, 2>("points", t.uniform({40, 3}));
    const auto mixture = read_only<double>(t, broken);
    const auto y = t.output<double, 1>("y", {40});
    CHECK(reports_bad_data(on, [&] { heddle::mixture_log_likelihood(on, points, mixture, y); }, {"component 1"}));
    CHECK(t.matches(y, reference::score(t.given(points), model).log_likelihoods, mixture_tolerance<double>));
  }
}

}  // namespace test
