#include "support/promises.cuh"
#include "triangle_update_backward/problem.cuh"

namespace test {
namespace {

template <class T>
scenario triangle_backward_scenario(const triangle_sizes& sizes) {
  const auto bind = [=](trial& t) {
    const triangle_backward_problem<T> p(t, sizes);
    return [=](const auto& on, const relocation& at) {
      heddle::triangle_update_backward(on, heddle::incoming, at(p.z), p.weights.argument(at), at(p.dy), at(p.y),
                                       p.gradients(at), heddle::mask{at(p.mask)});
    };
  };
  return {scratch::some, bind, /*warm_up_before_capture=*/true};
}

const scenarios triangle_backward_scenarios{triangle_backward_scenario<float>({2, 5, 8, 4}),
                                            triangle_backward_scenario<bfloat16>({1, 40, 16, 16})};

}  // namespace

HEDDLE_TEST_PROMISES("triangle_update_backward", triangle_backward_scenarios)

HEDDLE_TEST("triangle_update_backward refuses wrong arguments", "[triangle_update_backward][errors]") {
  trial t(on);
  const triangle_backward_problem<float> right(t, {2, 3, 4, 6});
  const auto five = t.output<float, 1>("five", {5});
  const auto square = t.output<float, 2>("square", {5, 5});
  const auto oblong = t.output<float, 4>("oblong", {2, 3, 5, 4});
  const auto refuses_with = [&](const auto& spoil, const phrases& message) {
    triangle_backward_problem<float> p = right;
    spoil(p);
    return t.refuses([&] { p.differentiate(on, false); }, message);
  };
  const std::string call = "heddle::triangle_update_backward: ";
  CHECK(refuses_with([&](auto& p) { p.dy = oblong; }, {call + "dy", "[2, 3, 5, 4]", "[2, 3, 3, 4]"}));
  CHECK(refuses_with([&](auto& p) { p.y = oblong; }, {call + "dz", "[2, 3, 5, 4]", "[2, 3, 3, 4]"}));
  CHECK(refuses_with([&](auto& p) { p.dy = p.y; }, {call + "dz", "overlaps dy"}));
  CHECK(refuses_with([&](auto& p) { p.norm_out.b = five; }, {call + "dweights.norm_out.beta", "[5]", "[6]"}));
  CHECK(refuses_with([&](auto& p) { p.b_gate.w = square; }, {call + "dweights.b_gate.weight", "[5, 5]", "[6, 4]"}));
  CHECK(refuses_with([&](auto& p) { p.out.b = five; }, {call + "dweights.out.bias", "[5]", "[4]"}));
  CHECK(refuses_with([&](auto& p) { p.a.w = p.b.w; }, {call + "dweights.b.weight", "overlaps dweights.a.weight"}));

  const auto bytes = static_cast<index_t>(heddle::triangle_update_saved_bytes(right.z, right.weights.argument()));
  auto* const memory = reinterpret_cast<char*>(t.output<float, 1>("saved", {bytes}).data_handle());
  const heddle::saved_planes too_small{heddle::view(memory, bytes - 1)};
  const heddle::saved_planes shifted{heddle::view(memory + 4, bytes)};
  CHECK(t.refuses([&] { right.update(on, false, too_small); }, {"saved_planes", "at least " + std::to_string(bytes)}));
  CHECK(t.refuses([&] { right.differentiate(on, false, too_small); }, {call + "saved_planes", "at least"}));
  CHECK(t.refuses([&] { right.differentiate(on, false, shifted); }, {call + "saved_planes", "16 bytes"}));
}

}  // namespace test
