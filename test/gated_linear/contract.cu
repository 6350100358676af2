#include "gated_linear/problem.cuh"
#include "support/audited_allocator.hpp"
#include "support/graph.hpp"
#include "support/promises.cuh"

namespace test {
namespace {

template <class T>
scenario gated_scenario(scratch need, const shape& extents, index_t outputs) {
  return {need, [=](trial& t) {
            const gated_problem<T> p(t, t.uniform(extents), outputs);
            const auto m = random_mask<bool, 1>(t, {extents[0]});
            return [=](const auto& on, const relocation& at) {
              heddle::gated_linear(on, at(p.x), p.norm.argument(at), p.linear.argument(at), p.gate.argument(at),
                                   at(p.y), heddle::mask{at(m)});
            };
          }};
}

const scenarios gated_scenarios{gated_scenario<float>(scratch::none, {10, 16}, 8),
                                gated_scenario<bfloat16>(scratch::optional, {400, 101}, 64),
                                gated_scenario<bfloat16>(scratch::none, {200, 128}, 64)};

/// Refuses each request in turn, and then all of them. The sizes are {rows, inputs, outputs}.
template <class T, class... Options>
void check_refusals(const heddle::gpu& on, storage kind, const shape& sizes, Options... options) {
  trial t(on, kind);
  const gated_problem<T> p(t, t.uniform({sizes[0], sizes[1]}), sizes[2]);
  const tensor expected = p.template expected<Options...>(t.given(p.x));
  const auto check = [&](auto& allocator) {
    const auto y = t.output<T, 2>("y", expected.extents);
    p.apply(on.with_allocator(allocator), p.x, y, options...);
    CHECK(t.matches(y, expected));
  };
  for (int request = 0;; ++request) {
    audited_allocator stingy(on.stream());
    stingy.fail_request(request, false);
    check(stingy);
    CHECK(stingy.balanced());
    if (request >= stingy.requests()) break;
  }
  heddle::fixed_buffer nothing(nullptr, 0);
  check(nothing);
}

}  // namespace

HEDDLE_TEST_PROMISES("gated_linear", gated_scenarios)

HEDDLE_GPU_TEST("gated_linear is right when any request for scratch is refused", "[gated_linear]") {
  for (const storage kind : {storage::packed, storage::transposed}) {
    for (const shape& sizes : {shape{20, 2000, 8}, {390, 701, 130}}) {
      check_refusals<bfloat16>(on, kind, sizes);
      check_refusals<float>(on, kind, sizes);
      check_refusals<float>(on, kind, sizes, heddle::precision::f16);
    }
  }
}

HEDDLE_GPU_TEST("gated_linear adds no memory nodes to a graph", "[gated_linear][graph]") {
  trial t(on);
  const gated_problem<bfloat16> p(t, t.uniform({20, 2001}), 8);
  const side_stream stream;
  const captured_graph graph(stream.get(), [&] { p.apply(heddle::gpu{stream.get()}, p.x, p.y); });
  graph.launch_derived([] {}, [&] { CHECK(p.matches()); });
}

HEDDLE_TEST("gated_linear refuses wrong arguments", "[gated_linear][errors]") {
  trial t(on);
  const gated_problem<float> right(t, t.uniform({3, 4}), 4);
  const auto five = t.input<float, 1>("five", t.uniform({5}));
  const auto four_by_five = t.in_out<float, 2>("four_by_five", t.uniform({4, 5}));
  const auto refuses_with = [&](const auto& spoil, const phrases& message) {
    gated_problem<float> p = right;
    spoil(p);
    return t.refuses([&] { p.apply(on, p.x, p.y); }, message);
  };
  const auto oblong = t.input<float, 2>("oblong", t.uniform({4, 5}));
  CHECK(refuses_with([&](auto& p) { p.norm.gamma = five; }, {"heddle::gated_linear: ", "gamma", "[5]", "[4]"}));
  CHECK(refuses_with([&](auto& p) { p.norm.beta = five; }, {"beta", "[5]", "[4]"}));
  CHECK(refuses_with([&](auto& p) { p.linear.w = oblong; }, {": w is [4, 5]"}));
  CHECK(refuses_with([&](auto& p) { p.linear.b = five; }, {": b is [5]", "[4]"}));
  CHECK(refuses_with([&](auto& p) { p.gate.w = oblong; }, {"w_gate is [4, 5]"}));
  CHECK(refuses_with([&](auto& p) { p.gate.b = five; }, {"b_gate is [5]", "[4]"}));
  CHECK(refuses_with([&](auto& p) { p.y = four_by_five; }, {"y is [4, 5]", "[3, 4]"}));
  CHECK(t.refuses([&] { right.apply(on, right.x, right.y, heddle::mask{five}); }, {"mask", "[5]", "[3]"}));
  CHECK(t.refuses([&] { right.apply(on, right.y, right.y); }, {"heddle::gated_linear: y", "overlaps x"}));
}

}  // namespace test
