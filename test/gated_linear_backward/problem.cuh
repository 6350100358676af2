#pragma once

#include "gated_linear/problem.cuh"

namespace test {

/// A layer, its input, its output's gradient and a mask, with room for every gradient. Those of the parameters have
/// type Gradient. dy is never broadcast along with x, since equal rows would round alike, and the reference takes their
/// errors to be independent.
template <class T, class Gradient = wide<T>, std::size_t Rank = 2>
struct backward_problem : gated_layer<T> {
  backward_problem(trial& t, const tensor& values, index_t outputs)
      : gated_layer<T>(t, values.extents.back(), outputs),
        x(t.input<T, Rank>("x", values, Rank - 1)),
        dy(t.input<T, Rank>("dy", t.uniform(with_last(values.extents, outputs)), 0)),
        mask(random_mask<wide<T>, Rank - 1>(t, {values.extents.begin(), values.extents.end() - 1})),
        dx(t.output<T, Rank>("dx", values.extents)),
        dgamma(t.output<Gradient, 1>("dgamma", {values.extents.back()})),
        dbeta(t.output<Gradient, 1>("dbeta", {values.extents.back()})),
        db(t.output<Gradient, 1>("db", {outputs})),
        db_gate(t.output<Gradient, 1>("db_gate", {outputs})),
        dw(t.output<Gradient, 2>("dw", {outputs, values.extents.back()})),
        dw_gate(t.output<Gradient, 2>("dw_gate", {outputs, values.extents.back()})) {}

  /// Asks for every gradient that goes with that norm.
  template <class Executor, class Norm, class DNorm, class... Options>
  void differentiate(const Executor& on, const Norm& given_norm, const DNorm& dnorm, const Options&... options) const {
    heddle::gated_linear_backward(on, x, given_norm, this->linear.argument(), this->gate.argument(), dy, dx, dnorm,
                                  heddle::linear{dw, db}, heddle::gate{dw_gate, db_gate}, options...);
  }

  template <class... Options>
  [[nodiscard]] reference::gated_gradients expected(reference::norm_kind kind, bool is_masked,
                                                    const reference::gate_derivative& gating = {}) const {
    const trial& t = this->t;
    return reference::gated_linear_backward(
        t.given(x), {t.given(this->norm.gamma), t.given(this->norm.beta), 1e-5, kind}, this->linear.given(t),
        this->gate.given(t), is_masked ? t.given(mask) : tensor(), t.given(dy), allowed_arithmetic<T, Options...>(),
        gating);
  }

  void check(const reference::gated_gradients& right, reference::norm_kind kind = reference::norm_kind::layer) const {
    const trial& t = this->t;
    CHECK(t.matches(dx, right.x));
    CHECK(t.matches(dw, right.linear.w));
    CHECK(t.matches(db, right.linear.b));
    CHECK(t.matches(dw_gate, right.gate.w));
    CHECK(t.matches(db_gate, right.gate.b));
    if (kind != reference::norm_kind::none) CHECK(t.matches(dgamma, right.gamma));
    if (kind == reference::norm_kind::layer) CHECK(t.matches(dbeta, right.beta));
  }

  /// With a LayerNorm and the mask.
  template <class Executor, class... Options>
  void run(const Executor& on, const Options&... options) const {
    differentiate(on, this->norm.argument(), heddle::layer_norm{dgamma, dbeta}, heddle::mask{mask}, options...);
    check(expected<Options...>(reference::norm_kind::layer, true));
  }

  input_view<T, Rank> x, dy;
  input_view<wide<T>, Rank - 1> mask;
  output_view<T, Rank> dx;
  output_view<Gradient, 1> dgamma, dbeta, db, db_gate;
  output_view<Gradient, 2> dw, dw_gate;
};

/// Each shape is {rows, inputs, outputs}.
template <class Problem, class Executor, class... Options>
void check_backward_shapes(const Executor& on, const std::vector<shape>& shapes, Options... options) {
  for (const shape& sizes : shapes) {
    for (const storage kind : main_storages) {
      trial t(on, kind);
      Problem(t, t.uniform({sizes[0], sizes[1]}), sizes[2]).run(on, options...);
    }
  }
}

}  // namespace test
