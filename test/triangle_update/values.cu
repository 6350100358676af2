#include "triangle_update/problem.cuh"

namespace test {

HEDDLE_TYPED_TEST("triangle_update runs in both directions", "[triangle_update]", HEDDLE_ALL_FLOATS) {
  for (const triangle_sizes& sizes :
       {triangle_sizes{1, 1, 4, 4}, {3, 5, 7, 9}, {2, 16, 16, 8}, {1, 33, 8, 12}, {2, 31, 4, 5}}) {
    for (const storage kind : main_storages) check_both_directions<T>(on, sizes, kind);
  }
}

HEDDLE_TYPED_TEST("triangle_update takes many channels", "[triangle_update]", HEDDLE_ALL_FLOATS) {
  for (const triangle_sizes& sizes : {triangle_sizes{1, 8, 128, 128}, {1, 3, 384, 72}, {1, 3, 20, 600}}) {
    check_both_directions<T>(on, sizes, storage::packed);
  }
}

HEDDLE_TYPED_TEST("triangle_update needs no padding at N = 100", "[triangle_update]", float, bfloat16) {
  check_both_directions<T>(on, {1, 100, 8, 8}, storage::packed);
}

HEDDLE_TEST("triangle_update takes random shapes and layouts", "[triangle_update]") {
  for (int repeat = 0; repeat < 8; ++repeat) {
    random_source draw(repeat);
    const triangle_sizes sizes{draw.extent(3), draw.extent(20), 3 + draw.extent(40), 3 + draw.extent(40)};
    check_both_directions<float>(on, sizes, storage::mixed);
  }
}

HEDDLE_TEST("triangle_update takes empty arrays", "[triangle_update]") {
  check_both_directions<float>(on, {0, 4, 8, 8}, storage::packed);
  check_both_directions<float>(on, {2, 0, 8, 8}, storage::packed);
  check_both_directions<float>(on, {2, 3, 8, 0}, storage::packed);
}

HEDDLE_TEST("triangle_update needs no biases", "[triangle_update]") {
  check_both_directions<float, false>(on, {2, 9, 12, 8}, storage::packed);
}

HEDDLE_TYPED_TEST("triangle_update runs in place without a batch axis", "[triangle_update]", float, bfloat16) {
  for (const storage kind : {storage::packed, storage::transposed}) {
    for (const bool raw : {false, true}) {
      CAPTURE(raw);
      trial t(on, kind);
      // With more channels than a tile has columns, a block could overwrite what another has yet to read.
      const random_triangle_weights<T> weights(t, 136, 8);
      const auto z = t.in_out<T, 3>("z", t.uniform({12, 12, 136}));
      const auto m = random_mask<T, 2>(t, {12, 12});
      if (raw) {
        heddle::triangle_update(on, heddle::outgoing, z, weights.argument(), z, heddle::gate_on_raw_input,
                                heddle::mask{m});
      } else {
        heddle::triangle_update(on, heddle::outgoing, z, weights.argument(), z, heddle::mask{m});
      }
      CHECK(t.matches(z, reference::triangle_update(t.given(z), weights.given(t), {true, raw, t.given(m)},
                                                    reference::arithmetic_of<T>)));
    }
  }
}

HEDDLE_TYPED_TEST("triangle_update reads channels that lie apart into contiguous ones", "[triangle_update]", float,
                  bfloat16) {
  trial t(on);
  triangle_problem<T> p(t, {2, 9, 24, 16});
  const auto planes = t.input<T, 4>("z by channel", t.uniform({24, 2, 9, 9}));
  const auto z = heddle::strided_view(planes.data_handle(), {2, 9, 9, 24}, {81, 9, 1, 162});
  heddle::triangle_update(on, heddle::incoming, z, p.weights.argument(), p.y, heddle::add_residual);
  const tensor given = t.given(planes);
  const tensor rows = tabulate({2, 9, 9, 24}, [&](index_t at) { return given[at % 24 * 162 + at / 24]; });
  CHECK(t.matches(p.y, reference::triangle_update(rows, p.weights.given(t), {false, false, {}, true},
                                                  reference::arithmetic_of<T>)));
}

HEDDLE_TEST("triangle_update takes a static extent and a user's struct of weights", "[triangle_update]") {
  trial t(on);
  const triangle_problem<float> p(t, {2, 9, 16, 8});
  const auto source = p.weights.argument();
  const struct {
    decltype(source.norm_in) norm_out, norm_in;
    decltype(source.a) out, b, a;
    decltype(source.a_gate) out_gate, b_gate, a_gate;
  } weights{source.norm_out, source.norm_in,  source.out,    source.b,
            source.a,        source.out_gate, source.b_gate, source.a_gate};
  heddle::triangle_update(on, heddle::incoming, with_fixed_last<16>(p.z), weights, with_fixed_last<16>(p.y));
  CHECK(t.matches(p.y, p.expected()));
}

HEDDLE_TEST("triangle_update in half survives a contraction past 65504", "[triangle_update]") {
  trial t(on);
  triangle_problem<half> p(t, {1, 32, 16, 16});
  // Even at half-open gates, each output sums 32 products of more than 50 times 50.
  p.weights.a.b = t.input<float, 1>("a.bias", t.uniform({16}, 100, 400));
  p.weights.b.b = t.input<float, 1>("b.bias", t.uniform({16}, 100, 400));
  p.update(on, false);
  CHECK(t.matches(p.y, p.expected()));
}

HEDDLE_TEST("triangle_update gates on the raw input", "[triangle_update][kernel_bench]") {
  for (const triangle_sizes& sizes : {triangle_sizes{2, 32, 64, 32}, {2, 33, 64, 40}}) {
    trial t(on);
    const triangle_problem<float> p(t, sizes);
    const auto m = t.input<float, 3>("mask", t.integers({2, sizes.n, sizes.n}, 0, 1));
    p.update(on, false, heddle::mask{m}, heddle::gate_on_raw_input);
    CHECK(t.matches(p.y, p.expected({false, true, t.given(m)}), kernel_bench));
  }
}

}  // namespace test
