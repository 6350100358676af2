#include "cholesky/problem.cuh"
#include "reference/solves.hpp"
#include "support/promises.cuh"

namespace test {
namespace {

using reference::sweep;

template <class Executor, class L, class B, class X, class... Options>
void solve_by(sweep which, const Executor& on, const L& l, const B& b, const X& x, Options... options) {
  if (which == sweep::forward) heddle::triangular_solve(on, l, b, x, options...);
  if (which == sweep::backward) heddle::triangular_solve(on, l, b, x, heddle::transposed, options...);
  if (which == sweep::both) heddle::cholesky_solve(on, l, b, x, options...);
}

template <class T, std::size_t Rank, std::size_t RankOfB, class Executor, class... Options>
void check_solves(const Executor& on, trial& t, const tensor& factors, const shape& of_b, Options... options) {
  const auto l = t.input<T, Rank>("l", factors, Rank - 2);
  const auto b = t.input<T, RankOfB>("b", t.uniform(of_b));
  for (const sweep which : {sweep::forward, sweep::backward, sweep::both}) {
    const auto x = t.output<T, RankOfB>("x", of_b);
    solve_by(which, on, l, b, x, options...);
    CHECK(t.matches(x, reference::solve(t.given(l), t.given(b), which, roundoff<T>)));
  }
}

const shape solve_orders{1, 3, 4, 5, 8, 13, 16, 17, 32, 33, 64, 65, 128, 129, 270};

scenario solve_scenario(index_t order) {
  return {scratch::none, [=](trial& t) {
            const auto l = t.input<float, 3>("l", random_lower_triangles(t, {3}, order));
            const auto b = t.input<float, 3>("b", t.uniform({3, order, 5}));
            const auto x = t.output<float, 3>("x", {3, order, 5});
            return [=](const auto& on, const relocation& at) { heddle::cholesky_solve(on, at(l), at(b), at(x)); };
          }};
}

const scenarios solve_scenarios{solve_scenario(4), solve_scenario(50), solve_scenario(140)};

}  // namespace

HEDDLE_TEST_PROMISES("cholesky_solve", solve_scenarios)

HEDDLE_TYPED_TEST("the solves take each class of orders, with vectors or matrices", "[cholesky]", float, double) {
  for (const index_t order : solve_orders) {
    for (const storage kind : {storage::packed, storage::mixed}) {
      trial t(on, kind);
      const index_t batch = batch_for(order);
      check_solves<T, 3, 2>(on, t, random_lower_triangles(t, {batch}, order), {batch, order});
      check_solves<T, 3, 3>(on, t, random_lower_triangles(t, {batch}, order), {batch, order, t.extent(40)});
    }
  }
}

HEDDLE_TEST("the solves take any number of right-hand sides", "[cholesky]") {
  for (const index_t order : {0, 6, 40}) {
    for (const index_t columns : {0, 1, 33, 700}) {
      trial t(on);
      check_solves<float, 2, 2>(on, t, random_lower_triangles(t, {}, order), {order, columns});
    }
  }
}

HEDDLE_TYPED_TEST("the solves share a factor along any batch axis", "[cholesky]", float, double) {
  for (const index_t order : {3, 17, 64}) {
    for (const auto& [members, columns] : {std::pair<index_t, index_t>{3, 1}, {150, 1}, {20, 3}, {5, 20}}) {
      trial t(on);
      const auto l = t.input<T, 3>("l", random_lower_triangles(t, {2}, order));
      const auto b = t.input<T, 4>("b", t.uniform({members, 2, order, columns}));
      const auto x = t.output<T, 4>("x", {members, 2, order, columns});
      const auto shared =
          heddle::strided_view(l.data_handle(), {members, 2, order, order}, {0, order * order, order, 1});
      heddle::cholesky_solve(on, shared, b, x);
      const tensor two = t.given(l);
      const tensor all = tabulate({members, 2, order, order}, [&](index_t at) { return two[at % two.size()]; });
      CHECK(t.matches(x, reference::solve(all, t.given(b), sweep::both, roundoff<T>)));
    }
  }
}

HEDDLE_GPU_TEST("the solves and the inverse take orders that do not fit on chip", "[cholesky]") {
  constexpr index_t order = 620;
  trial t(on);
  const tensor factor = random_lower_triangles(t, {}, order);
  check_solves<double, 2, 2>(on, t, factor, {order, 3});
  const auto l = t.input<double, 2>("l", factor);
  const auto inverse = t.output<double, 2>("inverse", {order, order});
  heddle::cholesky_inverse(on, l, inverse);
  CHECK(t.matches(inverse, reference::inverse(t.given(l), roundoff<double>)));
}

HEDDLE_TEST("the solves take several batch axes and an explicit tile", "[cholesky]") {
  for (const storage kind : all_storages) {
    trial t(on, kind);
    check_solves<float, 4, 4>(on, t, random_lower_triangles(t, {3, 5}, 7), {3, 5, 7, 9}, heddle::tile<8, 8>{});
    check_solves<float, 4, 3>(on, t, random_lower_triangles(t, {2, 2}, 70), {2, 2, 70}, heddle::tile<32, 64>{});
  }
}

HEDDLE_TEST("the solves run in place, and keep a failed factor to its own results", "[cholesky]") {
  for (const index_t order : solve_orders) {
    for (const sweep which : {sweep::forward, sweep::backward, sweep::both}) {
      trial t(on);
      tensor factors = random_lower_triangles(t, {3}, order);
      std::fill_n(&factors[order * order], order * order, not_a_number);
      const auto l = t.input<float, 3>("l", factors);
      const auto b = t.in_out<float, 3>("b", t.uniform({3, order, 4}));
      solve_by(which, on, l, b, b);
      CHECK(t.matches(b, reference::solve(t.given(l), t.given(b), which, roundoff<float>)));
    }
  }
}

HEDDLE_TYPED_TEST("cholesky_inverse is right and exactly symmetric", "[cholesky]", float, double) {
  for (const index_t order : solve_orders) {
    trial t(on, storage::mixed);
    const index_t batch = batch_for(order);
    const auto l = t.input<T, 3>("l", random_lower_triangles(t, {batch}, order), 1);
    const auto inverse = t.output<T, 3>("inverse", {batch, order, order});
    heddle::cholesky_inverse(on, l, inverse);
    CHECK(t.matches(inverse, reference::inverse(t.given(l), roundoff<T>)));
    const tensor got = t.result(inverse);
    const auto mirrored = [&](index_t at) { return got[at + (at % order - at / order % order) * (order - 1)]; };
    CHECK(compare(got, tabulate(got.extents, mirrored), exactly));
  }
}

HEDDLE_TYPED_TEST("cholesky_log_determinant holds where the determinant overflows", "[cholesky]", float, double) {
  for (const index_t order : {0, 1, 4, 5, 9, 33, 130}) {
    for (const double scale : {1.0, 1e30, 1e-30}) {
      trial t(on, storage::mixed);
      const auto l = t.input<T, 3>("l", random_lower_triangles(t, {batch_for(order)}, order, scale), 1);
      const auto y = t.output<T, 1>("y", {batch_for(order)});
      heddle::cholesky_log_determinant(on, l, y);
      CHECK(t.matches(y, reference::log_determinant(t.given(l), roundoff<T>)));
    }
  }
}

HEDDLE_TEST("the solves refuse wrong arguments", "[cholesky][errors]") {
  trial t(on);
  const auto l = t.in_out<float, 3>("l", random_lower_triangles(t, {2}, 3));
  const auto b = t.in_out<float, 3>("b", t.uniform({2, 3, 4}));
  const auto tall = t.output<float, 3>("tall", {2, 5, 4});
  const auto y = t.output<float, 1>("y", {3});
  CHECK(t.refuses([&] { heddle::cholesky_solve(on, b, b, b); }, {"heddle::cholesky_solve: l", "square"}));
  CHECK(t.refuses([&] { heddle::cholesky_solve(on, l, tall, tall); }, {": b is [2, 5, 4]", "[2, 3, 3]"}));
  CHECK(t.refuses([&] { heddle::triangular_solve(on, l, b, tall); }, {"heddle::triangular_solve: x", "[2, 3, 4]"}));
  CHECK(t.refuses([&] { heddle::triangular_solve(on, l, l, l); }, {"x", "overlaps l"}));
  CHECK(t.refuses([&] { heddle::cholesky_inverse(on, l, l); }, {"heddle::cholesky_inverse: inverse", "overlaps l"}));
  CHECK(t.refuses([&] { heddle::cholesky_log_determinant(on, l, y); }, {"y is [3]", "[2]"}));
}

}  // namespace test
