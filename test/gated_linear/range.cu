#include "gated_linear/problem.cuh"
#include "thread/for_each.cuh"
#include "thread/kernel_view.cuh"

namespace test {
namespace {

template <class Real>
struct apply_activations {
  __host__ __device__ void operator()(index_t i, kernel_view<const Real, 1> x, kernel_view<Real, 2> y) const {
    y(i, 0) = heddle::gelu{}(x(i));
    y(i, 1) = heddle::silu{}(x(i));
    y(i, 2) = heddle::sigmoid{}(x(i));
  }
};

/// The odd rows of x are multiplied by `size`, a power of two, which a norm with such an eps must undo.
template <class T, class Executor, class... Options>
void check_scaled_rows(const Executor& on, double size, Options... options) {
  for (const shape& extents : {shape{70, 64}, {70, 384}, {70, 1000}, {is_gpu<Executor> ? 17000 : 2, 20}}) {
    const index_t width = extents[1];
    for (const auto kind : {reference::norm_kind::layer, reference::norm_kind::rms}) {
      CAPTURE(size, kind);
      trial t(on);
      const gated_problem<T> plain(t, t.uniform(extents, 0.5, 1.5), 8);
      const tensor given = t.given(plain.x);
      const auto scaled = [&](index_t at) { return given[at] * (at / width % 2 == 1 ? size : 1); };
      const auto x = t.input<T, 2>("scaled x", tabulate(given.extents, scaled));
      const double eps = size < 1 ? 0 : 1e-9;
      const auto apply = [&](const auto& norm) {
        heddle::gated_linear(on, x, norm, plain.linear.argument(), plain.gate.argument(), plain.y, options...);
      };
      const bool centres = kind == reference::norm_kind::layer;
      centres ? apply(heddle::layer_norm{plain.norm.gamma, plain.norm.beta, eps})
              : apply(heddle::rms_norm{plain.norm.gamma, eps});
      const reference::norm_weights norm{t.given(plain.norm.gamma), centres ? t.given(plain.norm.beta) : tensor(),
                                         std::is_same_v<T, double> ? 0 : eps, kind};
      tensor expected = reference::gated_linear(given, norm, plain.linear.given(t), plain.gate.given(t), {},
                                                allowed_arithmetic<T, Options...>());
      for (double& error : expected.errors) error += 10 * eps;
      CHECK(t.matches(plain.y, expected));
    }
  }
}

}  // namespace

HEDDLE_TYPED_TEST("the activations keep their relative accuracy far below 0", "[gated_linear]", float, double) {
  constexpr int count = 1001;
  trial t(on);
  const auto x = t.input<T, 1>("x", tabulate({count}, [](index_t i) { return static_cast<double>(i - 500) / 40; }));
  const auto y = t.output<T, 2>("y", {count, 3});
  for_each(on, count, apply_activations<T>{}, x, y);
  const tensor given = t.given(x);
  const reference::activation functions[] = {reference::gelu, reference::silu, reference::sigmoid};
  tensor expected = tabulate({count, 3}, [&](index_t at) { return functions[at % 3](given[at / 3]); });
  // Rounding x alone would move the Gaussian by x^2 roundoffs, and the exponential by |x|.
  for (index_t at = 0; at < expected.size(); ++at) {
    const double condition = std::pow(std::abs(given[at / 3]), at % 3 == 0 ? 2 : 1);
    expected.errors[at] = std::abs(expected[at]) * roundoff<T> * (10 + 3 * condition);
  }
  CHECK(t.matches(y, expected, {0, 0, 1}));
  CHECK(std::abs(t.result(y)[290 * 3] / -3.9926e-7 - 1) < 1e-4);  // gelu(-5.25)
}

HEDDLE_TEST("gelu of an infinity or a NaN is its limit or NaN", "[gated_linear]") {
  trial t(on);
  const auto x = t.input<float, 1>("x", list({infinity, -infinity, 1e30, -1e30, not_a_number}));
  const auto y = t.output<float, 2>("y", {5, 3});
  for_each(on, 5, apply_activations<float>{}, x, y);
  const tensor found = t.result(y);
  CHECK(compare(tabulate({5}, [&](index_t i) { return found[3 * i]; }), list({infinity, 0, 1e30, 0, not_a_number}),
                {0, 1e-7}));
}

HEDDLE_TEST("gated_linear normalises rows whose squares leave the range", "[gated_linear]") {
  for (const double size : {0x1p-100, 0x1p70, 0x1p120}) {
    check_scaled_rows<float>(on, size);
    check_scaled_rows<bfloat16>(on, size);
  }
  for (const double size : {0x1p-700, 0x1p700}) check_scaled_rows<double>(on, size);
}

HEDDLE_TEST("gated_linear turns a constant row of any size into beta", "[gated_linear]") {
  for (const index_t rows : {3, is_gpu<Executor> ? 9000 : 1}) {
    trial t(on);
    const gated_problem<bfloat16> p(t, tabulate({rows, 24}, [](index_t at) { return std::pow(1e10, at / 24 % 4) * 3; }),
                                    8);
    p.apply(on, p.x, p.y);
    CHECK(t.matches(p.y, p.expected(tensor({rows, 24}))));
  }
}

HEDDLE_TEST("gated_linear normalises rows near the largest bf16", "[gated_linear]") {
  trial t(on);
  CHECK(gated_problem<bfloat16>(t, t.uniform({3, 64}, -1e37, 1e37), 8).run(on));
}

}  // namespace test
