#include "gaussian_mixture/problem.cuh"

namespace test {
namespace {

template <class T, class Executor>
void check_em_step(const Executor& on, trial& t, const tensor& values, const tensor& weights,
                   const reference::mixture& model) {
  const auto points = t.input<T, 2>("points", values, 0);
  const auto counts = t.input<T, 1>("sample_weights", weights);
  const auto mixture = writable<T>(t, model);
  const auto total = t.output<double, 0>("log_likelihood", {});
  heddle::mixture_em_step(on, points, mixture, total, heddle::sample_weights{counts});
  const reference::mixture before = given(t, mixture);
  check_mixture(t, mixture, reference::em_step(t.given(points), t.given(counts), before, 1e-6), mixture_tolerance<T>);
  CHECK(t.matches(total, tensor({}, reference::mixture_statistics(t.given(points), t.given(counts), before)[0]),
                  mixture_tolerance<T>));
}

template <index_t Dimensions, class Executor>
void check_static_em_step(const Executor& on) {
  trial t(on);
  const auto points = t.input<float, 2>("points", t.uniform({900, Dimensions}, -2, 2));
  const auto mixture = writable<float>(t, random_mixture(t, 3, Dimensions));
  heddle::mixture_em_step(on, with_fixed_last<Dimensions>(points), mixture, t.output<double, 0>("log_likelihood", {}));
  check_mixture(t, mixture, reference::em_step(t.given(points), tensor({900}, 1), given(t, mixture), 1e-6),
                kernel_bench);
}

bool is_finite(const tensor& of) {
  return std::all_of(of.values.begin(), of.values.end(), [](double value) { return std::isfinite(value); });
}

}  // namespace

HEDDLE_TYPED_TEST("mixture_em_step matches the reference", "[gaussian_mixture]", float, double) {
  trial plain(on);
  check_em_step<T>(on, plain, plain.uniform({2048, 8}, -2, 2), tensor({2048}, 1), random_mixture(plain, 5, 8));
  for (const index_t dimensions : {1, 3, 17, 40}) {
    trial t(on, storage::mixed);
    check_em_step<T>(on, t, t.uniform({600, dimensions}, -2, 2), t.uniform({600}, 0.1, 3),
                     random_mixture(t, t.extent(4), dimensions));
  }
}

HEDDLE_TEST("mixture_em_step takes a static extent", "[gaussian_mixture]") {
  check_static_em_step<3>(on);
  check_static_em_step<13>(on);
  check_static_em_step<40>(on);
}

HEDDLE_TEST("mixture_em_step finds the variance of float data far from the origin", "[gaussian_mixture]") {
  trial t(on);
  check_em_step<float>(on, t, t.uniform({3000, 3}, 1e6 - 2, 1e6 + 2), tensor({3000}, 1), random_mixture(t, 2, 3, 1e6));
}

HEDDLE_TEST("mixture_em_step never lowers the likelihood", "[gaussian_mixture]") {
  trial t(on);
  const auto points = t.input<double, 2>("points", t.uniform({400, 2}, -3, 3));
  const auto mixture = writable<double>(t, random_mixture(t, 3, 2));
  const auto total = t.output<double, 0>("log_likelihood", {});
  // The first weights do not add up to 1, so their likelihood does not count.
  heddle::mixture_em_step(on, points, mixture, total);
  double before = -infinity;
  for (int step = 0; step < 10; ++step) {
    heddle::mixture_em_step(on, points, mixture, total, heddle::regularization{0});
    CHECK(t.result(total)[0] > before);
    before = t.result(total)[0];
  }
}

HEDDLE_TYPED_TEST("mixture_em_step keeps an empty component in place", "[gaussian_mixture]", float, double) {
  trial t(on);
  const auto points = t.input<T, 2>("points", t.uniform({100, 1}));
  const auto mixture = writable<T>(t, {list({0.5, 0.5}), tensor({2, 1}, {0, 1000}), tensor({2, 1, 1}, {1, 2})});
  const auto total = t.output<double, 0>("log_likelihood", {});
  const reference::mixture alone =
      reference::em_step(t.given(points), tensor({100}, 1), {list({1}), tensor({1, 1}), tensor({1, 1, 1}, 1)}, 1e-6);
  for (int step = 0; step < 2; ++step) {
    heddle::mixture_em_step(on, points, mixture, total);
    check_mixture(t, mixture,
                  {list({1, 0}), tensor({2, 1}, {alone.means[0], 1000}), tensor({2, 1, 1}, {alone.factors[0], 2})},
                  mixture_tolerance<T>);
  }
}

HEDDLE_TEST("mixture_em_step changes nothing when no point counts", "[gaussian_mixture]") {
  for (const index_t n : {0, 9}) {
    trial t(on);
    const auto mixture = writable<float>(t, random_mixture(t, 2, 3));
    const auto total = t.output<double, 0>("log_likelihood", {});
    heddle::mixture_em_step(on, t.input<float, 2>("points", t.uniform({n, 3})), mixture, total,
                            heddle::sample_weights{t.input<float, 1>("sample_weights", tensor({n}))});
    check_mixture(t, mixture, given(t, mixture), exactly);
    CHECK(t.matches(total, tensor(shape{}), exactly));
  }
}

HEDDLE_TYPED_TEST("mixture_em_step regularises singular data", "[gaussian_mixture]", float, double) {
  for (const double scale : {1.0, 1e3, 1e9}) {
    trial t(on);
    tensor values = t.uniform({500, 4}, -scale, scale);
    for (index_t p = 0; p < 500; ++p) {
      values[p * 4 + 1] = 3 * values[p * 4];
      values[p * 4 + 2] = 0;
    }
    const auto points = t.input<T, 2>("points", values);
    const auto mixture = writable<T>(
        t, {list({1}), tensor({1, 4}), tabulate({1, 4, 4}, [&](index_t at) { return at % 5 == 0 ? scale : 0; })});
    const auto total = t.output<double, 0>("log_likelihood", {});
    for (int step = 0; step < 3; ++step) {
      heddle::mixture_em_step(on, points, mixture, total);
      const tensor factor = t.result(mixture.factors);
      CHECK((is_finite(factor) && is_finite(t.result(total))));
      CHECK((0 < factor[5] && factor[5] < 0.02 * scale));
      CHECK(std::abs(factor[10] - 1e-3) < 1e-9);
    }
  }
}

HEDDLE_TEST("mixture_em_step names a covariance that it cannot factor", "[gaussian_mixture][errors]") {
  trial t(on);
  const auto points = t.input<float, 2>("points", tensor({4, 1}, {-1, 1, 500, 500}));
  const auto mixture = writable<float>(t, {list({0.25, 0.75}), tensor({2, 1}, {0, 500}), tensor({2, 1, 1}, 2)});
  const auto total = t.output<double, 0>("log_likelihood", {});
  CHECK(reports_bad_data(on, [&] { heddle::mixture_em_step(on, points, mixture, total, heddle::regularization{0}); },
                         {"the covariance of component 1"}));
  check_mixture(t, mixture, {list({0.5, 0.75}), tensor({2, 1}, {0, 500}), tensor({2, 1, 1}, {1, 2})}, kernel_bench);
}

}  // namespace test
