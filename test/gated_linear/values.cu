#include "gated_linear/problem.cuh"

namespace test {

HEDDLE_TYPED_TEST("gated_linear takes narrow rows", "[gated_linear]", HEDDLE_ALL_FLOATS) {
  check_gated_shapes<gated_problem<T>>(
      on, {{1, 1, 1}, {5, 2, 3}, {300, 3, 9}, {129, 8, 8}, {70, 16, 136}, {131, 31, 65}, {260, 64, 32}, {65, 100, 40}});
}

HEDDLE_TYPED_TEST("gated_linear takes wide rows", "[gated_linear]", HEDDLE_ALL_FLOATS) {
  check_gated_shapes<gated_problem<T>>(
      on, {{67, 129, 33}, {66, 256, 16}, {20, 520, 72}, {9, 777, 5}, {66, 1024, 8}, {5, 1999, 3}, {7, 2000, 40}});
}

HEDDLE_TYPED_TEST("gated_linear takes the sizes of common networks", "[gated_linear]", HEDDLE_ALL_FLOATS) {
  for (const auto& [inputs, outputs] : {std::pair{128, 256}, {384, 128}}) {
    trial t(on);
    CHECK(gated_problem<T>(t, t.uniform({140, inputs}), outputs).run(on));
  }
}

HEDDLE_TYPED_TEST("gated_linear takes more rows than run at once", "[gated_linear]", float, bfloat16) {
  trial t(on);
  CHECK(gated_problem<T>(t, t.uniform({70001, 8}), 8).run(on));
}

HEDDLE_TYPED_TEST("gated_linear gives a block several tiles of outputs", "[gated_linear]", float, bfloat16) {
  // A tile of float rows of the greater width does not stay in shared memory.
  for (const index_t inputs : {40, 460}) {
    trial t(on);
    CHECK(gated_problem<T>(t, t.uniform({2, inputs}), 8500).run(on));
  }
}

HEDDLE_TYPED_TEST("gated_linear takes random shapes and layouts", "[gated_linear]", float, half) {
  for (int repeat = 0; repeat < 20; ++repeat) {
    trial t(on, storage::mixed);
    shape extents = t.extents(3, 200);
    extents.push_back(t.extent(300));
    const tensor values = t.uniform(extents);
    CHECK(gated_problem<T, T, 4>(t, values, t.extent(100)).run(on));
  }
}

HEDDLE_TEST("gated_linear takes one row and no rows", "[gated_linear]") {
  check_gated_shapes<gated_problem<float>>(on, {{0, 8, 8}, {4, 8, 0}, {4, 0, 8}});
  trial t(on);
  CHECK(gated_problem<float, float, 1>(t, t.uniform({24}), 10).run(on));
}

HEDDLE_TEST("gated_linear takes 16-bit parameters and gives float", "[gated_linear]") {
  const std::vector<shape> shapes{{70, 64, 64}, {33, 21, 7}};
  check_gated_shapes<gated_problem<bfloat16, bfloat16, 2, gated_layer<bfloat16, bfloat16>>>(on, shapes);
  check_gated_shapes<gated_problem<half, float>>(on, shapes);
}

HEDDLE_TYPED_TEST("gated_linear needs no biases", "[gated_linear]", float, bfloat16) {
  check_gated_shapes<gated_problem<T, T, 2, gated_layer<T, float, false>>>(on, {{70, 64, 64}, {33, 21, 7}});
}

HEDDLE_TEST("gated_linear zeroes masked rows whatever they hold", "[gated_linear]") {
  check_gated_mask<float, bool>(on);
  check_gated_mask<float, float>(on);
  check_gated_mask<double, double>(on);
  check_gated_mask<bfloat16, bool>(on);
  check_gated_mask<bfloat16, bfloat16>(on);
  check_gated_mask<half, float>(on);
}

HEDDLE_TYPED_TEST("gated_linear keeps a NaN to its own row", "[gated_linear]", float, bfloat16) {
  trial t(on);
  tensor values = t.uniform({40, 20});
  values.values[100] = values.values[399] = not_a_number;
  CHECK(gated_problem<T>(t, values, 24).run(on));
}

HEDDLE_TEST("gated_linear uses the given eps", "[gated_linear]") {
  trial t(on);
  const gated_problem<float> p(t, t.uniform({40, 20}), 24);
  heddle::gated_linear(on, p.x, heddle::layer_norm{p.norm.gamma, p.norm.beta, 0.25}, p.linear.argument(),
                       p.gate.argument(), p.y);
  CHECK(t.matches(p.y, p.expected(t.given(p.x), {}, 0.25)));
}

HEDDLE_TYPED_TEST("gated_linear normalises rows far from zero and constant rows", "[gated_linear]", float, half) {
  for (const auto& [low, high] : {std::pair{1000.0, 1004.0}, {-60000.0, 60000.0}, {3.0, 3.0}}) {
    for (const index_t width : {64, 1024}) {
      trial t(on);
      CHECK(gated_problem<T>(t, t.uniform({10, width}, low, high), 8).run(on));
    }
  }
}

HEDDLE_TYPED_TEST("gated_linear saturates its gate", "[gated_linear]", float, bfloat16) {
  trial t(on);
  gated_problem<T> p(t, t.uniform({20, 16}), 8);
  p.gate.b = t.input<float, 1>("bias", list({-1e30, -1e4, -100, -88, 88, 100, 1e4, 1e30}));
  CHECK(p.run(on));
}

HEDDLE_TYPED_TEST("gated_linear takes an explicit tile", "[gated_linear]", float, bfloat16) {
  const std::vector<shape> shapes{{135, 40, 72}};
  check_gated_shapes<gated_problem<T>>(on, shapes, heddle::tile<128, 64>{});
  check_gated_shapes<gated_problem<T>>(on, shapes, heddle::tile<64, 64>{});
  check_gated_shapes<gated_problem<T>>(on, shapes, heddle::tile<64, 32>{});
}

HEDDLE_TEST("gated_linear takes static extents", "[gated_linear]") {
  trial t(on);
  const gated_problem<bfloat16> p(t, t.uniform({70, 128}), 64);
  p.apply(on, with_fixed_last<128>(p.x), with_fixed_last<64>(p.y));
  CHECK(p.matches());
}

}  // namespace test
