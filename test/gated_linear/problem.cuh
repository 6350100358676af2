#pragma once

#include <heddle/gated_linear.cuh>

#include "support/cases.cuh"
#include "support/precision.cuh"
#include "support/weights.cuh"

namespace test {

/// The parameters of one layer.
template <class T, class Parameter = wide<T>, bool HasBias = true>
struct gated_layer {
  gated_layer(trial& t, index_t inputs, index_t outputs)
      : t(t), norm(t, "", inputs), linear(t, "w", "b", outputs, inputs), gate(t, "w_gate", "b_gate", outputs, inputs) {}

  template <class Executor, class X, class Y, class... Options>
  void apply(const Executor& on, const X& x, const Y& y, const Options&... options) const {
    heddle::gated_linear(on, x, norm.argument(), linear.argument(), gate.argument(), y, options...);
  }

  template <class... Options>
  [[nodiscard]] tensor expected(const tensor& x, const tensor& mask = {}, double eps = 1e-5) const {
    return reference::gated_linear(x, {t.given(norm.gamma), t.given(norm.beta), eps}, linear.given(t), gate.given(t),
                                   mask, allowed_arithmetic<T, Options...>());
  }

  trial& t;
  random_norm<Parameter> norm;
  random_layer<heddle::linear, T, Parameter, HasBias> linear;
  random_layer<heddle::gate, T, Parameter, HasBias> gate;
};

/// A layer with its input and output.
template <class T, class Out = T, std::size_t Rank = 2, class Layer = gated_layer<T>>
struct gated_problem : Layer {
  gated_problem(trial& t, const tensor& values, index_t outputs)
      : Layer(t, values.extents.back(), outputs),
        x(t.input<T, Rank>("x", values, Rank - 1)),
        y(t.output<Out, Rank>("y", with_last(values.extents, outputs))) {}

  /// Applies the layer, without a mask, and compares.
  template <class Executor, class... Options>
  [[nodiscard]] verdict run(const Executor& on, const Options&... options) const {
    this->apply(on, x, y, options...);
    return matches<Options...>();
  }

  template <class... Options>
  [[nodiscard]] verdict matches(const tensor& mask = {}) const {
    return this->t.matches(y, this->template expected<Options...>(this->t.given(x), mask));
  }

  input_view<T, Rank> x;
  output_view<Out, Rank> y;
};

/// Each shape is {rows, inputs, outputs}.
template <class Problem, class Executor, class... Options>
void check_gated_shapes(const Executor& on, const std::vector<shape>& shapes, Options... options) {
  for (const shape& sizes : shapes) {
    for (const storage kind : main_storages) {
      trial t(on, kind);
      CHECK(Problem(t, t.uniform({sizes[0], sizes[1]}), sizes[2]).run(on, options...));
    }
  }
}

/// The masked rows of x hold NaN and infinity.
template <class T, class M, class Executor, class... Options>
void check_gated_mask(const Executor& on, index_t rows = 50, Options... options) {
  for (const storage kind : main_storages) {
    trial t(on, kind);
    constexpr index_t width = 64;
    const auto m = random_mask<M, 2>(t, {3, rows});
    const tensor mask = t.given(m);
    const tensor values = tabulate({3, rows, width}, [&](index_t position) {
      if (mask[position / width] != 0) return t.real(-1, 1);
      return position / width % 2 == 0 ? not_a_number : infinity;
    });
    const gated_problem<T, T, 3> p(t, values, 64);
    p.apply(on, p.x, p.y, heddle::mask{m}, options...);
    CHECK(p.template matches<Options...>(mask));
  }
}

}  // namespace test
