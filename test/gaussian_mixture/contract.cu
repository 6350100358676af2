#include "gaussian_mixture/problem.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

template <class Mixture>
auto relocated(const Mixture& mixture, const relocation& at) {
  return heddle::gaussian_mixture{at(mixture.weights), at(mixture.means), at(mixture.factors)};
}

scenario score_scenario(index_t dimensions) {
  return {scratch::some, [=](trial& t) {
            const auto points = t.input<float, 2>("points", t.uniform({300, dimensions}));
            const auto mixture = read_only<float>(t, random_mixture(t, 5, dimensions));
            const auto y = t.output<float, 1>("y", {300});
            const auto labels = t.output<int, 1>("labels", {300});
            return [=](const auto& on, const relocation& at) {
              heddle::mixture_log_likelihood(on, at(points), relocated(mixture, at), at(y), heddle::labels{at(labels)});
            };
          }};
}

scenario statistics_scenario(index_t n) {
  return {scratch::mixed, [=](trial& t) {
            const auto points = t.input<float, 2>("points", t.uniform({n, 5}));
            const auto mixture = read_only<float>(t, random_mixture(t, 3, 5));
            const auto sums = t.output<double, 1>("statistics", {heddle::mixture_layout{3, 5}.size()});
            return [=](const auto& on, const relocation& at) {
              heddle::mixture_statistics(on, at(points), relocated(mixture, at), at(sums));
            };
          }};
}

bound_call bind_em_step(trial& t) {
  const auto points = t.input<float, 2>("points", t.uniform({1500, 5}));
  const auto mixture = writable<float>(t, random_mixture(t, 3, 5));
  const auto total = t.output<double, 0>("log_likelihood", {});
  return [=](const auto& on, const relocation& at) {
    heddle::mixture_em_step(on, at(points), relocated(mixture, at), at(total));
  };
}

bound_call bind_backward(trial& t) {
  const auto points = t.input<float, 2>("points", t.uniform({300, 12}));
  const auto mixture = read_only<float>(t, random_mixture(t, 3, 12));
  const auto dy = t.input<float, 1>("dy", t.uniform({300}));
  const auto dpoints = t.output<float, 2>("dpoints", {300, 12});
  const heddle::gaussian_mixture dmixture{t.output<float, 1>("dweights", {3}), t.output<float, 2>("dmeans", {3, 12}),
                                          t.output<float, 3>("dfactors", {3, 12, 12})};
  return [=](const auto& on, const relocation& at) {
    heddle::mixture_log_likelihood_backward(on, at(points), relocated(mixture, at), at(dy), at(dpoints),
                                            relocated(dmixture, at));
  };
}

const scenarios backward_scenarios{{scratch::some, bind_backward}};
const scenarios score_scenarios{score_scenario(3), score_scenario(40)};
const scenarios statistics_scenarios{statistics_scenario(50), statistics_scenario(20000)};
const scenarios em_step_scenarios{{scratch::mixed, bind_em_step, false, /*updates_in_place=*/true}};

}  // namespace

HEDDLE_TEST_PROMISES("mixture_log_likelihood", score_scenarios)
HEDDLE_TEST_PROMISES("mixture_log_likelihood_backward", backward_scenarios)
HEDDLE_TEST_PROMISES("mixture_statistics", statistics_scenarios)
HEDDLE_TEST_PROMISES("mixture_em_step", em_step_scenarios)

HEDDLE_GPU_TEST("mixture_statistics works within its least scratch", "[gaussian_mixture]") {
  constexpr index_t n = 9000;
  trial t(on);
  const auto points = t.input<float, 2>("points", t.uniform({n, 3}));
  const auto mixture = read_only<float>(t, random_mixture(t, 600, 3));
  const auto sums = t.output<double, 1>("statistics", {heddle::mixture_layout{600, 3}.size()});
  const tensor expected = reference::mixture_statistics(t.given(points), tensor({n}, 1), given(t, mixture));
  // The inverses, the partial sums and a short run; a run of all the points would take more than all three.
  const index_t bytes = 600 * 21 * 4 + (16 << 20) + 8 * sums.extent(0) + n / 8 * 602 * 4;
  heddle::fixed_buffer buffer(t.output<float, 1>("buffer", {bytes / 4}).data_handle(), bytes);
  heddle::mixture_statistics(on.with_allocator(buffer), points, mixture, sums);
  CHECK(t.matches(sums, expected, kernel_bench));
}

HEDDLE_TEST("the mixture's calls refuse wrong arguments", "[gaussian_mixture][errors]") {
  using heddle::view;
  trial t(on);
  const auto points = t.input<double, 2>("points", t.uniform({7, 3}));
  const auto mixture = writable<double>(t, random_mixture(t, 2, 3));
  const auto y = t.output<double, 1>("y", {7});
  double* spare = t.output<double, 1>("spare", {40}).data_handle();
  const auto score = [&](auto... arguments) { return [=] { heddle::mixture_log_likelihood(on, arguments...); }; };
  const auto step = [&](auto... arguments) { return [=] { heddle::mixture_em_step(on, points, arguments...); }; };

  CHECK(t.refuses(score(view(spare, 7, 4), mixture, y), {"mixture_log_likelihood: points", "[7, 4]", "[2, 3]"}));
  CHECK(t.refuses(score(points, mixture, view(spare, 6)), {": y", "[6]", "[7, 3]"}));
  CHECK(t.refuses(score(points, heddle::gaussian_mixture{view(spare, 3), mixture.means, mixture.factors}, y),
                  {": weights", "[3]", "[2, 3]"}));
  CHECK(t.refuses(score(points, heddle::gaussian_mixture{mixture.weights, mixture.means, view(spare, 2, 3, 2)}, y),
                  {": factors", "[2, 3, 2]"}));
  CHECK(t.refuses(score(points, mixture, y, heddle::responsibilities{view(spare, 2, 7)}),
                  {": responsibilities", "[2, 7]"}));
  CHECK(t.refuses(score(points, mixture, view(mixture.factors.data_handle(), 7)), {": y", "overlaps factors"}));
  CHECK(t.refuses([&] { heddle::mixture_statistics(on, points, mixture, y); }, {": statistics", "[7]", "[22]"}));
  CHECK(t.refuses([&] { heddle::mixture_update(on, y, mixture); }, {"mixture_update: statistics", "[7]", "[22]"}));
  CHECK(t.refuses(step(mixture, view(spare), heddle::sample_weights{view(spare + 1, 6)}), {": sample_weights", "[6]"}));
  const auto backward = [&](auto... arguments) {
    return [=] { heddle::mixture_log_likelihood_backward(on, points, mixture, arguments...); };
  };
  CHECK(t.refuses(backward(view(spare, 6), heddle::not_wanted, heddle::not_wanted), {"backward: dy", "[6]"}));
  CHECK(t.refuses(backward(y, view(spare, 7, 2), heddle::not_wanted), {": dpoints", "[7, 2]"}));
  CHECK(t.refuses(backward(y, heddle::not_wanted, mixture), {": dweights", "overlaps"}));
  for (const double added : {-1.0, infinity, not_a_number}) {
    CHECK(t.refuses(step(mixture, view(spare), heddle::regularization{added}), {"mixture_em_step", "regularization"}));
  }
}

}  // namespace test
