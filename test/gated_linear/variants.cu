#include "gated_linear/problem.cuh"

namespace test {
namespace {

constexpr index_t variant_widths[] = {21, 72, 128, 384, 4096};

/// A user's activation, with state.
struct leaky_relu {
  __host__ __device__ float operator()(float x) const { return x > 0 ? x : slope * x; }
  float slope;
};

/// The rows' mean is not 0, which tells the norms apart.
template <class T, class Executor, class... Options>
void check_norms(const Executor& on, Options... options) {
  for (const index_t width : variant_widths) {
    for (const auto kind : {reference::norm_kind::rms, reference::norm_kind::none}) {
      CAPTURE(kind);
      trial t(on);
      const gated_problem<T> p(t, t.uniform({width == 21 && is_gpu<Executor> ? 17000 : 67, width}, -0.5, 1.5), 24);
      const auto apply = [&](const auto& norm) {
        heddle::gated_linear(on, p.x, norm, p.linear.argument(), p.gate.argument(), p.y, options...);
      };
      constexpr double eps = 0.125;
      if (kind == reference::norm_kind::rms) {
        apply(heddle::rms_norm{p.norm.gamma, eps});
      } else {
        apply(heddle::no_norm);
      }
      CHECK(t.matches(p.y,
                      reference::gated_linear(t.given(p.x), {t.given(p.norm.gamma), {}, eps, kind}, p.linear.given(t),
                                              p.gate.given(t), {}, allowed_arithmetic<T, Options...>())));
    }
  }
}

template <class T, class Executor, class Function>
void check_activation(const Executor& on, Function function, reference::activation expected) {
  for (const index_t width : variant_widths) {
    trial t(on);
    const gated_problem<T> p(t, t.uniform({67, width}), 24);
    p.apply(on, p.x, p.y, heddle::activation{function});
    CHECK(t.matches(p.y, reference::gated_linear(t.given(p.x), p.norm.given(t), p.linear.given(t), p.gate.given(t), {},
                                                 reference::arithmetic_of<T>, expected)));
  }
}

}  // namespace

HEDDLE_TYPED_TEST("gated_linear takes RMSNorm or no norm", "[gated_linear]", float, double) { check_norms<T>(on); }

HEDDLE_TYPED_TEST("gated_linear in 16 bits takes RMSNorm or no norm", "[gated_linear]", HEDDLE_16_BIT_PATHS) {
  on_both_16_bit_kernels<T>([&](auto... options) { check_norms<T>(on, options...); });
}

HEDDLE_TEST("gated_linear takes SiLU, GELU and a user's activation", "[gated_linear]") {
  check_activation<bfloat16>(on, heddle::silu{}, reference::silu);
  check_activation<float>(on, heddle::gelu{}, reference::gelu);
  check_activation<float>(on, leaky_relu{0.25F}, [](double x) { return std::max(x, x / 4); });
}

HEDDLE_TYPED_TEST("gated_linear takes 4096 inputs or outputs", "[gated_linear]", float, bfloat16) {
  check_gated_shapes<gated_problem<T>>(on, {{5, 4096, 72}, {5, 72, 4096}});
}

}  // namespace test
