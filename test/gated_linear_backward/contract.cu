#include "gated_linear_backward/problem.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

template <class T>
scenario backward_scenario(const shape& extents, index_t outputs) {
  return {scratch::some, [=](trial& t) {
            const backward_problem<T> p(t, t.uniform(extents), outputs);
            return [=](const auto& on, const relocation& at) {
              heddle::gated_linear_backward(
                  on, at(p.x), p.norm.argument(at), p.linear.argument(at), p.gate.argument(at), at(p.dy), at(p.dx),
                  heddle::layer_norm{at(p.dgamma), at(p.dbeta)}, heddle::linear{at(p.dw), at(p.db)},
                  heddle::gate{at(p.dw_gate), at(p.db_gate)}, heddle::mask{at(p.mask)});
            };
          }};
}

const scenarios backward_scenarios{backward_scenario<float>({10, 16}, 8), backward_scenario<bfloat16>({4, 2000}, 8),
                                   backward_scenario<bfloat16>({2000, 33}, 20)};

}  // namespace

HEDDLE_TEST_PROMISES("gated_linear_backward", backward_scenarios)

HEDDLE_TEST("gated_linear_backward refuses wrong arguments", "[gated_linear_backward][errors]") {
  trial t(on);
  const backward_problem<float> right(t, t.uniform({3, 4}), 4);
  const auto five = t.output<float, 1>("five", {5});
  const auto oblong = t.output<float, 2>("oblong", {4, 5});
  const auto refuses_with = [&](const auto& spoil, const phrases& message) {
    backward_problem<float> p = right;
    spoil(p);
    return t.refuses([&] { p.differentiate(on, p.norm.argument(), heddle::layer_norm{p.dgamma, p.dbeta}); }, message);
  };
  CHECK(refuses_with([&](auto& p) { p.dx = oblong; }, {"heddle::gated_linear_backward: ", "dx is [4, 5]", "[3, 4]"}));
  CHECK(refuses_with([&](auto& p) { p.dy = oblong; }, {"dy is [4, 5]", "[3, 4]"}));
  CHECK(refuses_with([&](auto& p) { p.dgamma = five; }, {"dgamma is [5]", "[4]"}));
  CHECK(refuses_with([&](auto& p) { p.dbeta = five; }, {"dbeta is [5]", "[4]"}));
  CHECK(refuses_with([&](auto& p) { p.dw = oblong; }, {"dw is [4, 5]", "[4, 4]"}));
  CHECK(refuses_with([&](auto& p) { p.db_gate = five; }, {"db_gate is [5]", "[4]"}));
  CHECK(refuses_with([&](auto& p) { p.dw_gate = p.dw; }, {"dw_gate", "overlaps dw"}));
  CHECK(refuses_with([&](auto& p) { p.dy = p.dx; }, {"dx", "overlaps dy"}));
}

}  // namespace test
