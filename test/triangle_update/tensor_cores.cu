#include "triangle_update/problem.cuh"

namespace test {
namespace {

template <class T, class Executor>
void check_16_bit_updates(const Executor& on, storage kind, const std::vector<triangle_sizes>& all) {
  in_16_bits<T>([&](auto... options) {
    for (const triangle_sizes& sizes : all) check_both_directions<T>(on, sizes, kind, options...);
  });
}

/// Few hidden channels leave little scratch, so the last stage on a main loop takes several slabs.
template <class T, class Executor, class... Options>
void check_residual(const Executor& on, Options... options) {
  for (const index_t channels : {128, 384, 100, 391}) {
    for (const bool in_place : {true, false}) {
      CAPTURE(in_place);
      trial t(on);
      const random_triangle_weights<T> weights(t, channels, 8);
      const shape extents{2, 11, 11, channels};
      const auto z = t.in_out<T, 4>("z", t.uniform(extents));
      const auto y = in_place ? z : t.output<T, 4>("y", extents);
      heddle::triangle_update(on, heddle::outgoing, z, weights.argument(), y, heddle::add_residual, options...);
      CHECK(t.matches(y, reference::triangle_update(t.given(z), weights.given(t), {true, false, {}, true},
                                                    allowed_arithmetic<T, Options...>())));
    }
  }
}

}  // namespace

HEDDLE_TYPED_TEST("triangle_update in 16 bits takes odd N and any widths", "[triangle_update]", HEDDLE_16_BIT_PATHS) {
  check_16_bit_updates<T>(on, storage::packed,
                          {{1, 1, 8, 8},
                           {3, 19, 72, 16},
                           {2, 7, 128, 128},
                           {2, 5, 136, 72},
                           {1, 5, 64, 256},
                           {1, 5, 256, 136},
                           {2, 5, 384, 128},
                           {2, 9, 101, 77},
                           {1, 8, 392, 24},
                           {2, 11, 30, 263},
                           {1, 136, 8, 3}});
}

HEDDLE_TYPED_TEST("triangle_update in 16 bits takes strided rows", "[triangle_update]", HEDDLE_16_BIT_PATHS) {
  for (const storage kind : {storage::padded, storage::sliced, storage::shifted, storage::transposed})
    check_16_bit_updates<T>(on, kind, {{2, 13, 24, 16}});
}

HEDDLE_TYPED_TEST("triangle_update in 16 bits loops over tiles of rows", "[triangle_update]", HEDDLE_16_BIT_PATHS) {
  check_16_bit_updates<T>(on, storage::packed, {{22, 35, 8, 8}});
}

HEDDLE_GPU_TEST("triangle_update works in place where two blocks share each row", "[triangle_update]") {
  trial t(on);
  const random_triangle_weights<bfloat16> weights(t, 384, 72);
  const auto z = t.in_out<bfloat16, 4>("z", t.uniform({3, 99, 99, 384}));
  const auto y = t.output<bfloat16, 4>("y", {3, 99, 99, 384});
  for (const auto& to : {y, z})
    heddle::triangle_update(on, heddle::incoming, z, weights.argument(), to, heddle::add_residual);
  CHECK(t.matches(z, t.result(y), exactly));
}

HEDDLE_TEST("triangle_update takes a tile", "[triangle_update]") {
  check_both_directions<bfloat16>(on, {2, 9, 392, 72}, storage::packed, heddle::tile<64, 32>{});
}

HEDDLE_TYPED_TEST("triangle_update normalises sums whose squares leave the range", "[triangle_update]", float,
                  bfloat16) {
  for (const index_t hidden : {24, 264}) {
    trial t(on);
    triangle_problem<T> p(t, {1, 9, 16, hidden});
    p.weights.a.b = t.input<float, 1>("a.bias", t.uniform({hidden}, 1e14, 4e14));
    p.weights.b.b = t.input<float, 1>("b.bias", t.uniform({hidden}, 1e14, 4e14));
    p.update(on, false);
    CHECK(t.matches(p.y, p.expected()));
  }
}

HEDDLE_TYPED_TEST("triangle_update in 16 bits adds its residual", "[triangle_update]", HEDDLE_16_BIT_PATHS) {
  in_16_bits<T>([&](auto... options) { check_residual<T>(on, options...); });
}

HEDDLE_TYPED_TEST("triangle_update adds its residual", "[triangle_update]", float, double) { check_residual<T>(on); }

HEDDLE_TYPED_TEST("triangle_update in 16 bits keeps a masked node's NaN to itself", "[triangle_update]",
                  HEDDLE_16_BIT_PATHS) {
  constexpr index_t n = 13;
  constexpr index_t channels = 16;
  const auto is_masked = [](index_t pair) { return pair / n == 4 || pair % n == 4; };
  in_16_bits<T>([&](auto... options) {
    trial t(on);
    triangle_problem<T> p(t, {1, n, channels, 8});
    const auto value = [&](index_t i) { return is_masked(i / channels) ? not_a_number : t.real(-1, 1); };
    p.z = t.input<T, 4>("z with NaN", tabulate({1, n, n, channels}, value));
    const auto m = t.input<T, 3>("mask", tabulate({1, n, n}, [&](index_t pair) { return is_masked(pair) ? 0 : 1; }));
    p.update(on, true, heddle::mask{m}, options...);
    CHECK(t.matches(p.y, p.template expected<decltype(options)...>({true, false, t.given(m)})));
  });
}

HEDDLE_TEST("triangle_update gives float from 16 bits", "[triangle_update]") {
  in_16_bits<bfloat16>([&](auto... options) {
    check_both_directions<bfloat16, true, float>(on, {2, 11, 72, 16}, storage::packed, options...);
  });
}

HEDDLE_TEST("triangle_update rounds float to TF32 on request", "[triangle_update]") {
  check_both_directions<float>(on, {2, 19, 24, 16}, storage::packed, heddle::precision::tf32);
}

HEDDLE_TEST("triangle_update keeps float's accuracy where it splits the contraction", "[triangle_update]") {
  check_both_directions<float>(on, {1, 259, 4, 5}, storage::packed);
}

HEDDLE_TEST("triangle_update in f16 takes Cauchy-distributed input", "[triangle_update]") {
  for (const index_t channels : {128, 384}) {
    trial t(on);
    triangle_problem<float> p(t, {1, 12, channels, 128});
    const double quarter_turn = std::acos(0.0);
    tensor values =
        tabulate({1, 12, 12, channels}, [&](index_t) { return 2 * std::tan(quarter_turn * t.real(-1, 1)); });
    values[1000] = 1e7;  // past half's range, as some values of a large sample are
    p.z = t.input<float, 4>("Cauchy z", values);
    p.update(on, true, heddle::precision::f16);
    CHECK(t.matches(p.y, p.expected({true, false, {}}), {2e-2, 2e-2}));
  }
}

}  // namespace test
