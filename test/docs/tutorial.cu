#include <manual/tutorial.cuh>

#include "block/product.hpp"
#include "reference/mixture.hpp"
#include "reference/primitives.hpp"
#include "support/cases.cuh"

namespace test {

HEDDLE_GPU_TEST("the tutorial's kernel gives a mixture's loss", "[docs]") {
  constexpr index_t d = manual::tutorial::dims;
  constexpr int samples = 3;
  for (const int components : {1, 5, 32}) {
    trial t(on);
    const auto logits = t.input<float, 2>("logits", t.uniform({samples, components}));
    const auto means = t.input<float, 3>("means", t.uniform({samples, components, d}));
    const auto targets = t.input<float, 2>("targets", t.uniform({samples, d}));
    const auto entry = [&](index_t at) { return at % d == at / d % d ? t.real(1, 2) : t.real(-0.3, 0.3); };
    const auto covariances = t.input<float, 4>("covariances", tabulate({samples, components, d, d}, entry));
    const auto losses = t.output<float, 1>("losses", {samples});
    manual::tutorial::mixture_losses({components, logits.data_handle(), means.data_handle(), covariances.data_handle()},
                                     targets.data_handle(), losses.data_handle(), samples, on.stream());

    const tensor expected = tabulate({samples}, [&](index_t sample) {
      const auto own = [&](const auto& view, const shape& extents) {
        return tensor(extents, reference::gather(t.given(view), list({static_cast<double>(sample)}), 0).values);
      };
      const reference::mixture model{reference::softmax(own(logits, {components}), 0, 0), own(means, {components, d}),
                                     reference::cholesky(own(covariances, {components, d, d}), 0).l};
      return -reference::score(own(targets, {1, d}), model).log_likelihoods[0];
    });
    CHECK(t.matches(losses, expected, {1e-5, 1e-5}));
  }
}

HEDDLE_GPU_TEST("the tutorial's GEMM adds a bias and applies a ReLU", "[docs]") {
  constexpr int m = 150;
  constexpr int n = 300;
  constexpr int k = 200;
  trial t(on);
  const auto a = t.input<bfloat16, 2>("a", t.uniform({m, k}));
  const auto b = t.input<bfloat16, 2>("b", t.uniform({n, k}));
  const auto bias = t.input<float, 1>("bias", t.uniform({n}));
  const auto c = t.output<bfloat16, 2>("c", {m, n});
  manual::tutorial::relu_gemm(on, a.data_handle(), b.data_handle(), k, {c.data_handle(), bias.data_handle(), m, n});
  const tensor offsets = t.given(bias);
  tensor expected = expected_product(t.given(a), t.given(b), roundoff<float>);
  for (index_t at = 0; at < expected.size(); ++at) expected[at] = std::max(expected[at] + offsets[at % n], 0.0);
  CHECK(t.matches(c, expected));
}

}  // namespace test
