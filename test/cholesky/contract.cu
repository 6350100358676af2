#include "cholesky/problem.cuh"
#include "support/promises.cuh"

namespace test {
namespace {

scenario cholesky_scenario(index_t order) {
  return {scratch::none, [=](trial& t) {
            const cholesky_problem<float> p(t, random_lower_triangles(t, {batch_for(order)}, order));
            return [=](const auto& on, const relocation& at) { heddle::cholesky(on, at(p.a), at(p.l), at(p.info)); };
          }};
}

const scenarios cholesky_scenarios{cholesky_scenario(4), cholesky_scenario(20), cholesky_scenario(128)};

}  // namespace

HEDDLE_TEST_PROMISES("cholesky", cholesky_scenarios)

HEDDLE_TEST("cholesky refuses wrong arguments", "[cholesky][errors]") {
  trial t(on);
  const auto a = t.in_out<float, 3>("a", random_lower_triangles(t, {2}, 3));
  const auto l = t.output<float, 3>("l", {2, 3, 3});
  const auto info = t.output<int, 1>("info", {2});
  const auto oblong = t.output<float, 3>("oblong", {2, 3, 4});
  const auto long_info = t.output<int, 1>("long_info", {5});
  const auto transposed = heddle::strided_view(a.data_handle(), {2, 3, 3}, {9, 1, 3});
  const auto info_in_l = heddle::view(reinterpret_cast<int*>(l.data_handle()), 2);
  CHECK(t.refuses([&] { heddle::cholesky(on, oblong, oblong, info); }, {"heddle::cholesky: a", "[2, 3, 4]"}));
  CHECK(t.refuses([&] { heddle::cholesky(on, a, oblong, info); }, {"heddle::cholesky: l", "[2, 3, 4]", "[2, 3, 3]"}));
  CHECK(t.refuses([&] { heddle::cholesky(on, a, l, long_info); }, {"heddle::cholesky: info", "[5]", "[2, 3, 3]"}));
  CHECK(t.refuses([&] { heddle::cholesky(on, a, transposed, info); }, {"heddle::cholesky: l", "overlaps a"}));
  CHECK(t.refuses([&] { heddle::cholesky(on, a, l, info_in_l); }, {"heddle::cholesky: info", "overlaps l"}));
}

HEDDLE_GPU_TEST("cholesky refuses an order above that of a warp's tile", "[cholesky][errors]") {
  trial t(on);
  const cholesky_problem<float> p(t, random_lower_triangles(t, {1}, 9));
  CHECK(t.refuses([&] { heddle::cholesky(on, p.a, p.l, p.info, heddle::tile<8, 1>{}); }, {"cholesky: ", "9", "8"}));
}

HEDDLE_TYPED_TEST("cholesky has no limit on the order", "[cholesky]", float, double) {
  trial t(on);
  for (const index_t order : {129, 256, 300, 350}) check_cholesky<T>(on, t, random_lower_triangles(t, {2}, order));
}

}  // namespace test
