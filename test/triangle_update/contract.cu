#include "support/audited_allocator.hpp"
#include "support/promises.cuh"
#include "triangle_update/problem.cuh"

namespace test {
namespace {

template <class T>
scenario triangle_scenario(const triangle_sizes& sizes) {
  const auto bind = [=](trial& t) {
    const triangle_problem<T> p(t, sizes);
    const auto m = random_mask<bool, 3>(t, {sizes.batch, sizes.n, sizes.n});
    return [=](const auto& on, const relocation& at) {
      heddle::triangle_update(on, heddle::incoming, at(p.z), p.weights.argument(at), at(p.y), heddle::mask{at(m)});
    };
  };
  return {scratch::some, bind, /*warm_up_before_capture=*/true};
}

const scenarios triangle_scenarios{triangle_scenario<float>({2, 5, 8, 4}),
                                   triangle_scenario<bfloat16>({1, 40, 16, 16})};

template <class T, class... Options>
void check_scratch_query(const heddle::gpu& on, Options... options) {
  for (const triangle_sizes& sizes : {triangle_sizes{0, 4, 8, 8}, {2, 5, 7, 9}, {1, 3, 384, 2}, {1, 259, 8, 8}}) {
    trial t(on);
    const triangle_problem<T> p(t, sizes);
    audited_allocator counter(on.stream());
    p.update(on.with_allocator(counter), true, options...);
    CHECK(counter.bytes_handed_out() == heddle::triangle_update_scratch_bytes(p.z, p.weights.argument(), options...));
    CHECK(counter.balanced());
  }
}

}  // namespace

HEDDLE_TEST_PROMISES("triangle_update", triangle_scenarios)

HEDDLE_GPU_TEST("triangle_update takes the scratch that it announces", "[triangle_update]") {
  check_scratch_query<float>(on);
  check_scratch_query<float>(on, heddle::precision::tf32);
  check_scratch_query<float>(on, heddle::precision::f16);
  check_scratch_query<double>(on);
  check_scratch_query<half>(on);
  check_scratch_query<bfloat16>(on);
}

TEMPLATE_TEST_CASE("triangle_update in 16 bits needs three planes per channel", "[triangle_update][cpu]",
                   HEDDLE_16_BIT_PATHS) {
  constexpr index_t workspace = (index_t{4} << 20) + 1024;
  for (const triangle_sizes& sizes : {triangle_sizes{1, 1024, 128, 128}, {3, 250, 384, 72}, {1, 3072, 128, 128}}) {
    trial t(heddle::cpu{});
    const random_triangle_weights<TestType> weights(t, sizes.channels, sizes.hidden);
    const auto z = heddle::view(static_cast<const TestType*>(nullptr), sizes.batch, sizes.n, sizes.n, sizes.channels);
    const index_t padded = (sizes.n + 15) / 16 * 16;
    const auto most = static_cast<std::size_t>(3 * sizes.batch * sizes.hidden * padded * padded * 2 + workspace);
    in_16_bits<TestType>([&](auto... options) {
      CHECK(heddle::triangle_update_scratch_bytes(z, weights.argument(), options...) <= most);
    });
  }
}

HEDDLE_TEST("triangle_update refuses wrong arguments", "[triangle_update][errors]") {
  trial t(on);
  const triangle_problem<float> right(t, {2, 3, 4, 6});
  const auto five = t.input<float, 1>("five", t.uniform({5}));
  const auto square = t.input<float, 2>("square", t.uniform({5, 5}));
  const auto oblong = t.output<float, 4>("oblong", {2, 3, 5, 4});
  const auto refuses_with = [&](const auto& spoil, const phrases& message) {
    triangle_problem<float> p = right;
    spoil(p);
    return t.refuses([&] { p.update(on, false); }, message);
  };
  const std::string call = "heddle::triangle_update: ";
  CHECK(refuses_with([&](auto& p) { p.weights.norm_in.gamma = five; }, {call, "norm_in", "[5]", "[4]"}));
  CHECK(refuses_with([&](auto& p) { p.weights.a.w = square; }, {call, "a.", "[5, 5]"}));
  CHECK(refuses_with([&](auto& p) { p.weights.a_gate.b = five; }, {call, "a_gate", "[5]", "[6]"}));
  CHECK(refuses_with([&](auto& p) { p.weights.b.w = square; }, {call, "b.", "[5, 5]", "[6, 4]"}));
  CHECK(refuses_with([&](auto& p) { p.weights.b_gate.w = square; }, {call, "b_gate", "[5, 5]", "[6, 4]"}));
  CHECK(refuses_with([&](auto& p) { p.weights.norm_out.beta = five; }, {call, "norm_out", "[5]", "[6]"}));
  CHECK(refuses_with([&](auto& p) { p.weights.out.w = square; }, {call, "out.", "[5, 5]", "[4, 6]"}));
  CHECK(refuses_with([&](auto& p) { p.weights.out_gate.w = square; }, {call, "out_gate", "[5, 5]", "[4, 4]"}));
  CHECK(refuses_with([&](auto& p) { p.y = oblong; }, {call + "y", "[2, 3, 5, 4]", "[2, 3, 3, 4]"}));

  const auto weights = right.weights.argument();
  const auto update = [&](const auto& z, const auto& y) {
    heddle::triangle_update(on, heddle::incoming, z, weights, y);
  };
  const auto transposed = heddle::strided_view(right.y.data_handle(), {2, 3, 3, 4}, {36, 4, 12, 1});
  const auto short_mask = random_mask<bool, 3>(t, {2, 3, 2});
  CHECK(t.refuses([&] { update(oblong, oblong); }, {call + "z", "[2, 3, 5, 4]"}));
  CHECK(t.refuses([&] { update(transposed, right.y); }, {call + "y", "overlaps z"}));
  CHECK(
      t.refuses([&] { right.update(on, false, heddle::mask{short_mask}); }, {call + "mask", "[2, 3, 2]", "[2, 3, 3]"}));
}

}  // namespace test
