#pragma once

#include <heddle/triangle_update.cuh>

#include "support/cases.cuh"
#include "support/precision.cuh"
#include "support/weights.cuh"

namespace test {

template <class T, bool HasBias = true>
struct random_triangle_weights {
  random_triangle_weights(trial& t, index_t channels, index_t hidden)
      : norm_in(t, "norm_in.", channels),
        a(t, "a", hidden, channels),
        a_gate(t, "a_gate", hidden, channels),
        b(t, "b", hidden, channels),
        b_gate(t, "b_gate", hidden, channels),
        norm_out(t, "norm_out.", hidden),
        out(t, "out", channels, hidden),
        out_gate(t, "out_gate", channels, channels) {}

  template <class At = unmoved>
  [[nodiscard]] auto argument(const At& at = {}) const {
    return heddle::triangle_weights{norm_in.argument(at), a.argument(at),       a_gate.argument(at),
                                    b.argument(at),       b_gate.argument(at),  norm_out.argument(at),
                                    out.argument(at),     out_gate.argument(at)};
  }

  [[nodiscard]] reference::triangle_weights given(const trial& t) const {
    return {norm_in.given(t), a.given(t),        a_gate.given(t), b.given(t),
            b_gate.given(t),  norm_out.given(t), out.given(t),    out_gate.given(t)};
  }

  using linear = random_layer<heddle::linear, T, wide<T>, HasBias>;
  using gate = random_layer<heddle::gate, T, wide<T>, HasBias>;

  random_norm<wide<T>> norm_in;
  linear a;
  gate a_gate;
  linear b;
  gate b_gate;
  random_norm<wide<T>> norm_out;
  linear out;
  gate out_gate;
};

struct triangle_sizes {
  index_t batch, n, channels, hidden;
};

template <class T, bool HasBias = true, class Out = T>
struct triangle_problem {
  triangle_problem(trial& t, const triangle_sizes& sizes, const char* y_name = "y")
      : t(t),
        weights(t, sizes.channels, sizes.hidden),
        z(t.input<T, 4>("z", t.uniform({sizes.batch, sizes.n, sizes.n, sizes.channels}), 1)),
        y(t.output<Out, 4>(y_name, {sizes.batch, sizes.n, sizes.n, sizes.channels})) {}

  template <class Executor, class... Options>
  void update(const Executor& on, bool outgoing, const Options&... options) const {
    heddle::triangle_update(on, outgoing ? heddle::outgoing : heddle::incoming, z, weights.argument(), y, options...);
  }

  template <class... Options>
  [[nodiscard]] tensor expected(const reference::triangle_options& options = {}) const {
    return reference::triangle_update(t.given(z), weights.given(t), options, allowed_arithmetic<T, Options...>());
  }

  trial& t;
  random_triangle_weights<T, HasBias> weights;
  input_view<T, 4> z;
  output_view<Out, 4> y;
};

template <class T, bool HasBias = true, class Out = T, class Executor, class... Options>
void check_both_directions(const Executor& on, const triangle_sizes& sizes, storage kind, Options... options) {
  for (const bool outgoing : {false, true}) {
    CAPTURE(outgoing);
    trial t(on, kind);
    const triangle_problem<T, HasBias, Out> p(t, sizes);
    const auto m = random_mask<bool, 3>(t, {sizes.batch, sizes.n, sizes.n});
    p.update(on, outgoing, heddle::mask{m}, options...);
    CHECK(t.matches(p.y, p.template expected<Options...>({outgoing, false, t.given(m)})));
  }
}

}  // namespace test
