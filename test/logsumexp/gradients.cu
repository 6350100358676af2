#include <heddle/softmax_backward.cuh>

#include "logsumexp/shapes.hpp"
#include "reference/primitives.hpp"
#include "reference/softmax_gradients.hpp"
#include "support/promises.cuh"

namespace test {
namespace {

scenario softmax_gradient_scenario(scratch need, const shape& extents, int axis) {
  return {need, [=](trial& t) {
            const auto y = t.input<float, 2>("y", t.uniform(extents));
            const auto dy = t.input<float, 2>("dy", t.uniform(extents));
            const auto dx = t.output<float, 2>("dx", extents);
            return [=](const auto& on, const relocation& at) {
              heddle::softmax_backward(on, at(y), at(dy), at(dx), axis);
            };
          }};
}

scenario logsumexp_gradient_scenario(scratch need, const shape& extents, int axis) {
  return {need, [=](trial& t) {
            const auto x = t.input<float, 2>("x", t.uniform(extents));
            const auto dy = t.input<float, 1>("dy", t.uniform({extents[1 - axis]}));
            const auto dx = t.output<float, 2>("dx", extents);
            return [=](const auto& on, const relocation& at) {
              heddle::logsumexp_backward(on, at(x), at(dy), at(dx), axis);
            };
          }};
}

const scenarios softmax_gradient_scenarios{softmax_gradient_scenario(scratch::none, {10, 36}, 1),
                                           softmax_gradient_scenario(scratch::some, {40000, 8}, 0)};
const scenarios logsumexp_gradient_scenarios{logsumexp_gradient_scenario(scratch::none, {10, 36}, 1),
                                             logsumexp_gradient_scenario(scratch::some, {40000, 8}, 0)};

}  // namespace

HEDDLE_TEST_PROMISES("softmax_backward", softmax_gradient_scenarios)
HEDDLE_TEST_PROMISES("logsumexp_backward", logsumexp_gradient_scenarios)

HEDDLE_TYPED_TEST("softmax_backward takes rows and columns", "[softmax_backward]", float, bfloat16) {
  for (const shape& extents : softmax_shapes) {
    for (const storage kind : main_storages) {
      trial t(on, kind);
      const auto y = t.input<T, 3>("y", reference::softmax(t.uniform(extents, -4, 4), 1, 0));
      const auto dy = t.input<T, 3>("dy", t.uniform(extents));
      const auto dx = t.output<T, 3>("dx", extents);
      heddle::softmax_backward(on, y, dy, dx, 1);
      CHECK(t.matches(dx, reference::softmax_backward(t.given(y), t.given(dy), 1, roundoff<wide<T>>)));
    }
  }
}

HEDDLE_TEST("log_softmax_backward works in place, and passes over -inf", "[softmax_backward]") {
  for (const shape& extents : softmax_shapes) {
    trial t(on, storage::mixed);
    tensor scores = t.uniform(extents, -4, 4);
    for (index_t at = 0; at < scores.size(); at += 7) scores[at] = -infinity;
    const auto y = t.input<double, 3>("y", reference::log_softmax(scores, 1, 0));
    const auto dy = t.in_out<double, 3>("dy", t.uniform(extents));
    heddle::log_softmax_backward(on, y, dy, dy, -2);
    CHECK(t.matches(dy, reference::log_softmax_backward(t.given(y), t.given(dy), 1, roundoff<double>)));
  }
}

HEDDLE_TEST("softmax_backward of float may give half", "[softmax_backward]") {
  trial t(on);
  const auto y = t.input<float, 2>("y", reference::softmax(t.uniform({70, 637}), 1, 0));
  const auto dy = t.input<float, 2>("dy", t.uniform({70, 637}));
  const auto dx = t.output<half, 2>("dx", {70, 637});
  heddle::softmax_backward(on, y, dy, dx, 1);
  CHECK(t.matches(dx, reference::softmax_backward(t.given(y), t.given(dy), 1, roundoff<float>)));
}

HEDDLE_TEST("logsumexp_backward keeps its accuracy far from 0", "[logsumexp_backward]") {
  for (const shape& extents : softmax_shapes) {
    trial t(on, storage::mixed);
    const auto x = t.input<float, 3>("x", t.uniform(extents, 10000, 10008));
    const auto dy = t.input<float, 2>("dy", t.uniform({extents[0], extents[2]}));
    const auto dx = t.output<float, 3>("dx", extents);
    heddle::logsumexp_backward(on, x, dy, dx, 1);
    CHECK(t.matches(dx, reference::logsumexp_backward(t.given(x), t.given(dy), 1, roundoff<float>)));
  }
}

HEDDLE_TEST("logsumexp_backward gives zeros for a masked row", "[logsumexp_backward]") {
  trial t(on);
  const auto x = t.in_out<float, 2>("x", tensor({2, 2}, {-infinity, -infinity, -infinity, 3}));
  heddle::logsumexp_backward(on, x, t.input<float, 1>("dy", list({2, 5})), x, 1);
  CHECK(t.matches(x, tensor({2, 2}, {0, 0, 0, 5}), exactly));
}

HEDDLE_TEST("the softmaxes' gradients refuse wrong arguments", "[softmax_backward][errors]") {
  trial t(on);
  const auto y = t.in_out<float, 2>("y", t.uniform({3, 4}));
  const auto dy = t.in_out<float, 2>("dy", t.uniform({3, 4}));
  const auto narrow = t.output<float, 2>("narrow", {3, 3});
  const auto of_rows = t.input<float, 1>("of_rows", t.uniform({3}));
  CHECK(t.refuses([&] { heddle::softmax_backward(on, y, narrow, dy, 1); }, {"heddle::softmax_backward: dy", "[3, 3]"}));
  CHECK(t.refuses([&] { heddle::log_softmax_backward(on, y, dy, y, 1); }, {"log_softmax_backward: dx", "overlaps y"}));
  CHECK(t.refuses([&] { heddle::logsumexp_backward(on, y, of_rows, dy, 0); }, {"logsumexp_backward: dy", "[4]"}));
}

}  // namespace test
