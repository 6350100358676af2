#include "gated_linear_backward/problem.cuh"

namespace test {
namespace {

using reference::norm_kind;

/// A user's activation, with state and a derivative.
struct scaled_square {
  __host__ __device__ float operator()(float x) const { return scale * x * x; }
  [[nodiscard]] __host__ __device__ float derivative(float x) const { return 2 * scale * x; }
  float scale;
};

template <class T, class Executor, class Function>
void check_derivative(const Executor& on, Function function, const reference::gate_derivative& gating) {
  trial t(on);
  const backward_problem<T> p(t, t.uniform({70, 40}), 24);
  p.differentiate(on, p.norm.argument(), heddle::layer_norm{p.dgamma, p.dbeta}, heddle::activation{function});
  p.check(p.expected(norm_kind::layer, false, gating));
}

}  // namespace

HEDDLE_TYPED_TEST("gated_linear_backward takes any width", "[gated_linear_backward]", HEDDLE_ALL_FLOATS) {
  check_backward_shapes<backward_problem<T>>(
      on, {{1, 3, 1}, {5, 8, 3}, {129, 16, 8}, {70, 31, 136}, {140, 128, 65}, {33, 257, 40}, {9, 1100, 7}});
}

HEDDLE_TYPED_TEST("gated_linear_backward splits long sums", "[gated_linear_backward]", bfloat16, float) {
  // Over the rows; over the outputs; over the inputs, which are also too many for one team.
  for (const shape& sizes : {shape{20011, 24, 9}, {6, 16, 3000}, {3, 8300, 5}}) {
    trial t(on);
    backward_problem<T>(t, t.uniform({sizes[0], sizes[1]}), sizes[2]).run(on);
  }
}

HEDDLE_GPU_TEST("gated_linear_backward keeps the weights of narrow layers on chip", "[gated_linear_backward]") {
  // As many chunks as fit; one more than that; enough rows to go round each ring of tiles.
  check_backward_shapes<backward_problem<bfloat16>>(on, {{130, 128, 384}, {70, 64, 505}, {70, 128, 385}, {2, 2, 1}});
  trial t(on);
  backward_problem<half>(t, t.uniform({70001, 8}), 66).run(on);
  backward_problem<half>(t, t.uniform({200, 100}, 1000, 1004), 9).run(on);
}

HEDDLE_TYPED_TEST("gated_linear_backward takes random shapes and layouts", "[gated_linear_backward]", float, bfloat16) {
  for (int repeat = 0; repeat < 12; ++repeat) {
    trial t(on, repeat < 3 ? storage::transposed : storage::mixed);
    shape extents = t.extents(2, 300);
    extents.push_back(2 + t.extent(150));
    const tensor values = t.uniform(extents);
    backward_problem<T, T, 3>(t, values, t.extent(150)).run(on);
  }
}

HEDDLE_TEST("gated_linear_backward takes the broadcast gradient of a sum", "[gated_linear_backward]") {
  trial t(on);
  backward_problem<float> p(t, t.uniform({70, 40}), 24);
  const auto one = t.input<float, 2>("one", tensor({70, 24}, 1));
  p.dy = heddle::strided_view(one.data_handle(), {70, 24}, {0, 0});
  p.run(on);
}

HEDDLE_TEST("gated_linear_backward gives zeros for empty sums", "[gated_linear_backward]") {
  check_backward_shapes<backward_problem<float>>(on, {{0, 8, 8}, {4, 8, 0}, {4, 0, 8}});
}

HEDDLE_TYPED_TEST("gated_linear_backward takes RMSNorm or no norm", "[gated_linear_backward]", float, bfloat16) {
  for (const storage kind : all_storages) {
    trial t(on, kind);
    const backward_problem<T, wide<T>, 3> p(t, t.uniform({3, 45, 72}, -0.5, 1.5), 24);
    p.differentiate(on, heddle::rms_norm{p.norm.gamma}, heddle::rms_norm{p.dgamma});
    p.check(p.expected(norm_kind::rms, false), norm_kind::rms);
    p.differentiate(on, heddle::no_norm, heddle::no_norm);
    p.check(p.expected(norm_kind::none, false), norm_kind::none);
    p.differentiate(on, heddle::no_norm, heddle::not_wanted, heddle::mask{p.mask});
    p.check(p.expected(norm_kind::none, true), norm_kind::none);
  }
}

HEDDLE_TEST("gated_linear_backward takes SiLU, GELU and a user's activation", "[gated_linear_backward]") {
  check_derivative<bfloat16>(on, heddle::silu{}, {reference::silu, reference::silu_slope});
  check_derivative<float>(on, heddle::gelu{}, {reference::gelu, reference::gelu_slope});
  check_derivative<float>(on, scaled_square{0.25F},
                          {[](double x) { return x * x / 4; }, [](double x) { return x / 2; }});
}

HEDDLE_TEST("gated_linear_backward rounds float on request", "[gated_linear_backward]") {
  const std::vector<shape> shapes{{140, 72, 70}, {33, 21, 7}};
  check_backward_shapes<backward_problem<float>>(on, shapes, heddle::precision::tf32);
  check_backward_shapes<backward_problem<float>>(on, shapes, heddle::precision::bf16, heddle::tile<64, 64>{});
}

HEDDLE_TYPED_TEST("gated_linear_backward ignores what masked rows hold", "[gated_linear_backward]", float, bfloat16) {
  trial t(on);
  backward_problem<T> p(t, t.uniform({150, 40}), 24);
  const tensor mask = t.given(p.mask);
  const auto spoilt = [&](const char* name, index_t width) {
    const auto entry = [&](index_t at) {
      if (mask[at / width] != 0) return t.real(-1, 1);
      return at % 2 == 0 ? infinity : not_a_number;
    };
    return t.input<T, 2>(name, tabulate({150, width}, entry));
  };
  p.x = spoilt("spoilt x", 40);
  p.dy = spoilt("spoilt dy", 24);
  p.run(on);
}

HEDDLE_TYPED_TEST("gated_linear_backward reads the pre-activations that gated_linear saved", "[gated_linear_backward]",
                  float, bfloat16) {
  for (const shape& sizes : {shape{140, 72, 136}, {33, 21, 7}, {3, 2050, 20}, {9000, 8, 72}}) {
    for (const storage kind : main_storages) {
      trial t(on, kind);
      const backward_problem<T> p(t, t.uniform({sizes[0], sizes[1]}), sizes[2]);
      const auto like_y = [&](const char* name) { return t.output<T, 2>(name, {sizes[0], sizes[2]}); };
      const auto y = like_y("y");
      const heddle::pre_activations saved{like_y("value"), like_y("gate")};
      p.apply(on, p.x, y, saved);
      const auto expected = [&](const auto& layer) {
        return reference::pre_activation(t.given(p.x), p.norm.given(t), layer.given(t), reference::arithmetic_of<T>);
      };
      CHECK(t.matches(y, p.gated_layer<T>::expected(t.given(p.x))));
      CHECK(t.matches(saved.value, expected(p.linear)));
      CHECK(t.matches(saved.gate, expected(p.gate)));
      p.differentiate(on, p.norm.argument(), heddle::layer_norm{p.dgamma, p.dbeta}, heddle::mask{p.mask}, saved);
      p.check(p.expected(norm_kind::layer, true, {reference::sigmoid, reference::sigmoid_slope, roundoff<T>}));
    }
  }
}

HEDDLE_TYPED_TEST("gated_linear_backward works out one gradient at a time", "[gated_linear_backward]", float,
                  bfloat16) {
  using heddle::not_wanted;
  trial t(on);
  const backward_problem<T> p(t, t.uniform({300, 40}), 70);
  const auto ask_for = [&](const auto&... gradients) {
    heddle::gated_linear_backward(on, p.x, p.norm.argument(), p.linear.argument(), p.gate.argument(), p.dy,
                                  gradients...);
  };
  ask_for(not_wanted, not_wanted, not_wanted, not_wanted);
  ask_for(p.dx, not_wanted, not_wanted, not_wanted);
  ask_for(not_wanted, heddle::layer_norm{p.dgamma, not_wanted}, not_wanted, not_wanted);
  ask_for(not_wanted, heddle::layer_norm{not_wanted, p.dbeta}, not_wanted, not_wanted);
  ask_for(not_wanted, not_wanted, heddle::linear{p.dw}, not_wanted);
  ask_for(not_wanted, not_wanted, heddle::linear{not_wanted, p.db}, not_wanted);
  ask_for(not_wanted, not_wanted, not_wanted, heddle::gate{p.dw_gate, p.db_gate});
  p.check(p.expected(norm_kind::layer, false));
}

}  // namespace test
