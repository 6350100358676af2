#pragma once

#include "triangle_update/problem.cuh"

namespace test {

/// Room for the gradients of a layer's two arrays.
template <class Gradient, std::size_t Rank>
struct layer_room {
  layer_room(trial& t, const std::string& name, const shape& extents)
      : w(t.output<Gradient, Rank>("dweights." + name + (Rank == 1 ? ".gamma" : ".weight"), extents)),
        b(t.output<Gradient, 1>("dweights." + name + (Rank == 1 ? ".beta" : ".bias"), {extents[0]})) {}

  void check(const trial& t, const tensor& right_w, const tensor& right_b) const {
    CHECK(t.matches(w, right_w));
    CHECK(t.matches(b, right_b));
  }

  output_view<Gradient, Rank> w;
  output_view<Gradient, 1> b;
};

/// An update, its output's gradient and a mask, with room for every gradient. `y` serves as dz. Nothing is broadcast
/// along the pairs, since equal rows would round alike, and the reference takes their errors to be independent.
template <class T, class Gradient = wide<T>>
struct triangle_backward_problem : triangle_problem<T> {
  triangle_backward_problem(trial& t, const triangle_sizes& s)
      : triangle_problem<T>(t, s, "dz"),
        dy(t.input<T, 4>("dy", t.uniform({s.batch, s.n, s.n, s.channels}), 0)),
        mask(random_mask<wide<T>, 3>(t, {s.batch, s.n, s.n})),
        norm_in(t, "norm_in", {s.channels}),
        norm_out(t, "norm_out", {s.hidden}),
        a(t, "a", {s.hidden, s.channels}),
        a_gate(t, "a_gate", {s.hidden, s.channels}),
        b(t, "b", {s.hidden, s.channels}),
        b_gate(t, "b_gate", {s.hidden, s.channels}),
        out(t, "out", {s.channels, s.hidden}),
        out_gate(t, "out_gate", {s.channels, s.channels}) {}

  template <class At = unmoved>
  [[nodiscard]] auto gradients(const At& at = {}) const {
    const auto norm = [&](const auto& room) { return heddle::layer_norm{at(room.w), at(room.b)}; };
    const auto linear = [&](const auto& room) { return heddle::linear{at(room.w), at(room.b)}; };
    const auto gate = [&](const auto& room) { return heddle::gate{at(room.w), at(room.b)}; };
    return heddle::triangle_weights{norm(norm_in), linear(a),      gate(a_gate), linear(b),
                                    gate(b_gate),  norm(norm_out), linear(out),  gate(out_gate)};
  }

  /// Asks for every gradient, with the mask.
  template <class Executor, class... Options>
  void differentiate(const Executor& on, bool outgoing, const Options&... options) const {
    heddle::triangle_update_backward(on, outgoing ? heddle::outgoing : heddle::incoming, this->z,
                                     this->weights.argument(), dy, this->y, gradients(), heddle::mask{mask},
                                     options...);
  }

  template <class... Options>
  [[nodiscard]] reference::triangle_options options_of(bool outgoing) const {
    return {outgoing, (std::is_same_v<Options, heddle::gate_on_raw_input_t> || ...), this->t.given(mask),
            (std::is_same_v<Options, heddle::add_residual_t> || ...)};
  }

  /// Compares all that such a call has written.
  template <class... Options>
  void check(bool outgoing) const {
    const trial& t = this->t;
    const auto [dz, right] =
        reference::triangle_update_backward(t.given(this->z), this->weights.given(t), options_of<Options...>(outgoing),
                                            t.given(dy), allowed_arithmetic<T, Options...>());
    CHECK(t.matches(this->y, dz));
    norm_in.check(t, right.norm_in.gamma, right.norm_in.beta);
    a.check(t, right.a.w, right.a.b);
    a_gate.check(t, right.a_gate.w, right.a_gate.b);
    b.check(t, right.b.w, right.b.b);
    b_gate.check(t, right.b_gate.w, right.b_gate.b);
    norm_out.check(t, right.norm_out.gamma, right.norm_out.beta);
    out.check(t, right.out.w, right.out.b);
    out_gate.check(t, right.out_gate.w, right.out_gate.b);
  }

  input_view<T, 4> dy;
  input_view<wide<T>, 3> mask;
  layer_room<Gradient, 1> norm_in, norm_out;
  layer_room<Gradient, 2> a, a_gate, b, b_gate, out, out_gate;
};

/// Both directions of each size.
template <class Problem, class Executor, class... Options>
void check_triangle_gradients(const Executor& on, const std::vector<triangle_sizes>& all, storage kind,
                              Options... options) {
  for (const triangle_sizes& sizes : all) {
    for (const bool outgoing : {false, true}) {
      CAPTURE(outgoing);
      trial t(on, kind);
      const Problem p(t, sizes);
      p.differentiate(on, outgoing, options...);
      p.template check<Options...>(outgoing);
    }
  }
}

/// One size for the resident kernels, and one for the main loops.
inline const std::vector<triangle_sizes> narrow_and_wide{{2, 9, 72, 20}, {1, 7, 24, 133}};

}  // namespace test
