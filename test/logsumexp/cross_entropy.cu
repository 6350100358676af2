#include <heddle/cross_entropy.cuh>

#include "logsumexp/shapes.hpp"
#include "reference/softmax_gradients.hpp"
#include "support/promises.cuh"

namespace test {
namespace {

scenario loss_scenario(scratch need, index_t rows, index_t classes, bool is_backward) {
  return {need, [=](trial& t) -> bound_call {
            const auto x = t.input<float, 2>("x", t.uniform({rows, classes}));
            const auto targets = t.input<int, 1>("targets", t.integers({rows}, 0, classes - 1));
            if (!is_backward) {
              const auto losses = t.output<float, 1>("losses", {rows});
              return [=](const auto& on, const relocation& at) {
                heddle::cross_entropy(on, at(x), at(targets), at(losses), 1);
              };
            }
            const auto dlosses = t.input<float, 1>("dlosses", t.uniform({rows}));
            const auto dx = t.output<float, 2>("dx", {rows, classes});
            return [=](const auto& on, const relocation& at) {
              heddle::cross_entropy_backward(on, at(x), at(targets), at(dlosses), at(dx), 1);
            };
          }};
}

scenarios loss_scenarios(bool is_backward) {
  return {loss_scenario(scratch::none, 10, 36, is_backward), loss_scenario(scratch::some, 1, 500000, is_backward)};
}

}  // namespace

HEDDLE_TEST_PROMISES("cross_entropy", loss_scenarios(false))
HEDDLE_TEST_PROMISES("cross_entropy_backward", loss_scenarios(true))

HEDDLE_TYPED_TEST("cross_entropy and its gradient take rows and columns", "[cross_entropy]", float, bfloat16) {
  for (const shape& extents : softmax_shapes) {
    for (const double smoothing : {0.0, 0.2}) {
      CAPTURE(smoothing);
      trial t(on, smoothing == 0 ? storage::packed : storage::mixed);
      const shape lines{extents[0], extents[2]};
      const auto x = t.input<T, 3>("x", t.uniform(extents, -4, 4));
      const auto targets = t.input<int, 2>("targets", t.integers(lines, -1, extents[1] - 1));
      const auto losses = t.output<float, 2>("losses", lines);
      heddle::cross_entropy(on, x, targets, losses, 1, heddle::ignore_index{-1}, heddle::label_smoothing{smoothing});
      CHECK(t.matches(losses, reference::cross_entropy(t.given(x), t.given(targets), 1, smoothing, roundoff<float>)));

      const auto dlosses = t.input<float, 2>("dlosses", t.uniform(lines));
      const auto dx = t.output<T, 3>("dx", extents);
      heddle::cross_entropy_backward(on, x, targets, dlosses, dx, 1, heddle::label_smoothing{smoothing},
                                     heddle::ignore_index{-1});
      CHECK(t.matches(dx, reference::cross_entropy_backward(t.given(x), t.given(targets), t.given(dlosses), 1,
                                                            smoothing, roundoff<float>)));
    }
  }
}

HEDDLE_TEST("cross_entropy passes over masked classes and ignored rows, and keeps a small loss", "[cross_entropy]") {
  trial t(on);
  const auto x = t.in_out<float, 2>("x", tensor({4, 2}, {-infinity, 3, not_a_number, 1, -infinity, 0, 50, 10}));
  const auto targets = t.input<int, 1>("targets", list({1, 7, 0, 0}));
  const auto losses = t.output<float, 1>("losses", {4});
  heddle::cross_entropy(on, x, targets, losses, 1, heddle::ignore_index{7});
  CHECK(t.matches(losses, list({0, 0, infinity, std::exp(-40.0)}), {0, 1e-5}));
  heddle::cross_entropy_backward(on, x, targets, t.input<float, 1>("dlosses", list({1, infinity, 2, 0})), x, 1,
                                 heddle::ignore_index{7});
  CHECK(t.matches(x, tensor({4, 2}, {0, 0, 0, 0, -2, 2, 0, 0}), exactly));
}

HEDDLE_TEST("cross_entropy reports a target out of range", "[cross_entropy][errors]") {
  for (const double wrong : {-1, 2}) {
    trial t(on);
    const auto x = t.input<float, 2>("x", tensor({2, 2}, 1));
    const auto targets = t.input<int, 1>("targets", list({0, wrong}));
    const auto losses = t.output<float, 1>("losses", {2});
    CHECK(reports_bad_data(on, [&] { heddle::cross_entropy(on, x, targets, losses, 1); },
                           {"heddle::cross_entropy", "targets[1] is out of range"}));
    CHECK(t.matches(losses, list({std::log(2.0), 0}), {0, 1e-6}));
  }
}

HEDDLE_TEST("cross_entropy refuses wrong arguments", "[cross_entropy][errors]") {
  trial t(on);
  const auto x = t.input<float, 2>("x", t.uniform({3, 4}));
  const auto targets = t.input<int, 1>("targets", list({0, 1, 2}));
  const auto losses = t.output<float, 1>("losses", {3});
  CHECK(
      t.refuses([&] { heddle::cross_entropy(on, x, targets, losses, 0); }, {"heddle::cross_entropy: targets", "[4]"}));
  for (const double share : {-0.1, 1.1, not_a_number}) {
    CHECK(t.refuses([&] { heddle::cross_entropy(on, x, targets, losses, 1, heddle::label_smoothing{share}); },
                    {"label_smoothing", "from 0 to 1"}));
  }
}

}  // namespace test
