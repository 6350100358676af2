#include "cholesky/problem.cuh"
#include "reference/solves.hpp"
#include "support/promises.cuh"

namespace test {
namespace {

using reference::sweep;

/// For gradients whose entries are about 1 at most.
template <class T>
constexpr tolerance gradient_tolerance{32 * roundoff<T>, 32 * roundoff<T>};

const shape gradient_orders{1, 3, 4, 5, 8, 9, 16, 17, 32, 33, 70, 129, 235};

template <class Executor, class... Arguments>
void solve_backward_by(sweep which, const Executor& on, const Arguments&... arguments) {
  if (which == sweep::forward) heddle::triangular_solve_backward(on, arguments...);
  if (which == sweep::backward) heddle::triangular_solve_backward(on, arguments..., heddle::transposed);
  if (which == sweep::both) heddle::cholesky_solve_backward(on, arguments...);
}

template <class T, std::size_t RankOfX, class Executor>
void check_solve_gradients(const Executor& on, trial& t, const shape& of_x) {
  const auto l = t.input<T, 3>("l", random_lower_triangles(t, {of_x[0]}, of_x[1]), 1);
  const auto x = t.input<T, RankOfX>("x", t.uniform(of_x));
  const auto dx = t.input<T, RankOfX>("dx", t.uniform(of_x));
  for (const sweep which : {sweep::forward, sweep::backward, sweep::both}) {
    const auto dl = t.output<T, 3>("dl", {of_x[0], of_x[1], of_x[1]});
    const auto db = t.output<T, RankOfX>("db", of_x);
    if (t.one_in(3)) {
      solve_backward_by(which, on, l, x, dx, dl, heddle::not_wanted);
      solve_backward_by(which, on, l, x, dx, heddle::not_wanted, db);
    } else {
      solve_backward_by(which, on, l, x, dx, dl, db);
    }
    const auto expected = reference::solve_gradient(t.given(l), t.given(x), t.given(dx), which);
    CHECK(t.matches(dl, expected.dl, gradient_tolerance<T>));
    CHECK(t.matches(db, expected.db, gradient_tolerance<T>));
  }
}

scenario factor_gradient_scenario(index_t order) {
  return {scratch::none, [=](trial& t) {
            const auto l = t.input<float, 3>("l", random_lower_triangles(t, {3}, order));
            const auto dl = t.input<float, 3>("dl", t.uniform({3, order, order}));
            const auto da = t.output<float, 3>("da", {3, order, order});
            return [=](const auto& on, const relocation& at) { heddle::cholesky_backward(on, at(l), at(dl), at(da)); };
          }};
}

bound_call bind_solve_gradient(trial& t) {
  const auto l = t.input<float, 3>("l", random_lower_triangles(t, {3}, 20));
  const auto x = t.input<float, 2>("x", t.uniform({3, 20}));
  const auto dx = t.input<float, 2>("dx", t.uniform({3, 20}));
  const auto dl = t.output<float, 3>("dl", {3, 20, 20});
  const auto db = t.output<float, 2>("db", {3, 20});
  return [=](const auto& on, const relocation& at) {
    heddle::cholesky_solve_backward(on, at(l), at(x), at(dx), at(dl), at(db));
  };
}

const scenarios factor_gradient_scenarios{factor_gradient_scenario(4), factor_gradient_scenario(70)};
const scenarios solve_gradient_scenarios{{scratch::some, bind_solve_gradient}};

}  // namespace

HEDDLE_TEST_PROMISES("cholesky_backward", factor_gradient_scenarios)
HEDDLE_TEST_PROMISES("cholesky_solve_backward", solve_gradient_scenarios)

HEDDLE_TYPED_TEST("cholesky_backward reads only the lower triangles", "[cholesky]", float, double) {
  for (const index_t order : gradient_orders) {
    for (const storage kind : main_storages) {
      trial t(on, kind);
      const index_t batch = batch_for(order);
      const auto l = t.input<T, 3>("l", random_lower_triangles(t, {batch}, order), 1);
      const auto dl = t.input<T, 3>("dl", random_lower_triangles(t, {batch}, order), 1);
      const auto da = t.output<T, 3>("da", {batch, order, order});
      heddle::cholesky_backward(on, l, dl, da);
      CHECK(t.matches(da, reference::factor_gradient(t.given(l), t.given(dl)), gradient_tolerance<T>));
    }
  }
}

HEDDLE_TYPED_TEST("the solves have gradients, with vectors or matrices", "[cholesky]", float, double) {
  for (const index_t order : {1, 5, 9, 16, 33, 70}) {
    for (const storage kind : {storage::packed, storage::mixed}) {
      trial t(on, kind);
      check_solve_gradients<T, 2>(on, t, {batch_for(order), order});
      check_solve_gradients<T, 3>(on, t, {batch_for(order), order, t.extent(40)});
    }
  }
  trial t(on);
  check_solve_gradients<T, 3>(on, t, {2, 20, 0});
}

HEDDLE_TEST("the log-determinant's gradient is diagonal", "[cholesky]") {
  trial t(on, storage::mixed);
  const auto l = t.input<float, 3>("l", random_lower_triangles(t, {40}, 7), 1);
  const auto dy = t.input<float, 1>("dy", t.uniform({40}));
  const auto dl = t.output<float, 3>("dl", {40, 7, 7});
  heddle::cholesky_log_determinant_backward(on, l, dy, dl);
  const tensor factors = t.given(l);
  const tensor given = t.given(dy);
  const auto entry = [&](index_t at) { return at % 49 % 8 == 0 ? 2 * given[at / 49] / factors[at] : 0; };
  CHECK(t.matches(dl, tabulate(factors.extents, entry)));
}

HEDDLE_TEST("the gradients of the factor and the solves refuse wrong arguments", "[cholesky][errors]") {
  trial t(on);
  const auto l = t.in_out<float, 3>("l", random_lower_triangles(t, {2}, 3));
  const auto square = t.in_out<float, 3>("square", t.uniform({2, 3, 3}));
  const auto x = t.in_out<float, 3>("x", t.uniform({2, 3, 4}));
  const auto dy = t.input<float, 1>("dy", t.uniform({3}));
  CHECK(t.refuses([&] { heddle::cholesky_backward(on, l, x, square); }, {"cholesky_backward: dl", "[2, 3, 4]"}));
  CHECK(t.refuses([&] { heddle::cholesky_backward(on, l, square, square); }, {"da", "overlaps dl"}));
  CHECK(t.refuses([&] { heddle::cholesky_solve_backward(on, l, x, l, square, heddle::not_wanted); }, {": dx"}));
  CHECK(t.refuses([&] { heddle::triangular_solve_backward(on, l, x, x, square, x); }, {"db", "overlaps"}));
  CHECK(t.refuses([&] { heddle::cholesky_log_determinant_backward(on, l, dy, square); }, {"dy is [3]", "[2]"}));
}

}  // namespace test
