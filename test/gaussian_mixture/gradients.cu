#include "gaussian_mixture/problem.cuh"

namespace test {
namespace {

template <class T, class Executor, class Mixture>
void check_gradients(const Executor& on, trial& t, index_t n, const Mixture& mixture) {
  const reference::mixture model = given(t, mixture);
  const index_t components = model.weights.size();
  const index_t dimensions = model.means.extents[1];
  const auto points = t.input<T, 2>("points", t.uniform({n, dimensions}, -2, 2));
  const auto dy = t.input<T, 1>("dy", t.uniform({n}));
  const auto dshares = t.input<T, 2>("responsibility_gradients", t.uniform({n, components}));
  for (const bool has_dshares : {false, true}) {
    const auto dpoints = t.output<T, 2>("dpoints", {n, dimensions});
    const heddle::gaussian_mixture dmixture{
        t.output<T, 1>("dweights", {components}), t.output<T, 2>("dmeans", model.means.extents),
        t.output<T, decltype(mixture.factors)::rank()>("dfactors", t.given(mixture.factors).extents)};
    if (has_dshares) {
      heddle::mixture_log_likelihood_backward(on, points, mixture, dy, dpoints, dmixture,
                                              heddle::responsibility_gradients{dshares});
    } else {
      heddle::mixture_log_likelihood_backward(on, points, mixture, dy, dpoints, heddle::not_wanted);
      heddle::mixture_log_likelihood_backward(on, points, mixture, dy, heddle::not_wanted, dmixture);
    }
    const auto expected = reference::score_gradients(t.given(points), model, t.given(dy),
                                                     has_dshares ? t.given(dshares) : tensor({n, components}));
    CHECK(t.matches(dpoints, expected.points, mixture_tolerance<T>));
    check_mixture(t, dmixture, expected.parameters, tolerance_of_sums<T>(n));
  }
}

}  // namespace

HEDDLE_TYPED_TEST("the mixture's scores have gradients", "[gaussian_mixture]", float, double) {
  for (const index_t dimensions : {0, 1, 4, 5, 17, 40}) {
    for (const storage kind : main_storages) {
      trial t(on, kind);
      check_gradients<T>(on, t, t.extent(500), read_only<T>(t, random_mixture(t, t.extent(12), dimensions)));
      check_gradients<T>(on, t, t.extent(500), diagonal<T>(t, random_mixture(t, t.extent(12), dimensions)));
    }
  }
}

HEDDLE_TEST("the mixture's gradients take no points, no components, and a weight of 0", "[gaussian_mixture]") {
  for (const index_t dimensions : {2, 9}) {
    trial t(on);
    reference::mixture model = random_mixture(t, 3, dimensions);
    model.weights[1] = 0;
    check_gradients<float>(on, t, 40, read_only<float>(t, model));
    check_gradients<float>(on, t, 40, diagonal<float>(t, model));
    check_gradients<float>(on, t, 0, read_only<float>(t, model));
    check_gradients<float>(on, t, 5, read_only<float>(t, random_mixture(t, 0, dimensions)));
  }
}

HEDDLE_TEST("the mixture's gradients take several runs of points", "[gaussian_mixture]") {
  trial t(on);
  const index_t components = is_gpu<std::decay_t<decltype(on)>> ? 2100 : 3;
  check_gradients<float>(on, t, 8300, read_only<float>(t, random_mixture(t, components, 5)));
}

}  // namespace test
