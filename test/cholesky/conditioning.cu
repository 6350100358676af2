#include <tuple>

#include "cholesky/problem.cuh"

namespace test {
namespace {

/// Q D Q^T, where D falls geometrically from 1 to 1 / condition and Q is a product of random rotations.
tensor conditioned_matrix(trial& t, index_t order, double condition) {
  tensor a({order, order});
  for (index_t i = 0; i < order; ++i) {
    a[i * order + i] = std::pow(condition, -static_cast<double>(i) / static_cast<double>(order - 1));
  }
  for (index_t turn = 0; turn < 8 * order; ++turn) {
    const index_t i = turn % order;
    const index_t j = (i + t.integer(1, order - 1)) % order;
    const double angle = t.real(-3, 3);
    const auto rotate = [cos = std::cos(angle), sin = std::sin(angle)](double& x, double& y) {
      std::tie(x, y) = std::pair{cos * x - sin * y, sin * x + cos * y};
    };
    for (index_t k = 0; k < order; ++k) rotate(a[i * order + k], a[j * order + k]);
    for (index_t k = 0; k < order; ++k) rotate(a[k * order + i], a[k * order + j]);
  }
  return tabulate(a.extents, [&](index_t at) { return a[std::max(at, at % order * order + at / order)]; });
}

tensor with_shifted_diagonals(tensor a, const tensor& shifts) {
  const index_t order = a.extents.back();
  for (index_t row = 0; row < a.size() / order; ++row) a[row * order + row % order] += shifts[row / order];
  return a;
}

}  // namespace

HEDDLE_TYPED_TEST("cholesky leaves a small residual on ill-conditioned matrices", "[cholesky]", float, double) {
  const double condition = std::is_same_v<T, float> ? 1e6 : 1e13;
  for (const index_t order : {3, 6, 12, 17, 33, 100, 200}) {
    trial t(on);
    const cholesky_problem<T, 2> p(t, conditioned_matrix(t, order, condition));
    heddle::cholesky(on, p.a, p.l, p.info);
    CHECK(t.matches(p.info, tensor(shape{})));
    // The matrix has norm 1.
    const tolerance residual{2 * static_cast<double>(order) * roundoff<T>};
    CHECK(compare(reference::cholesky_product(t.result(p.l), 0), t.given(p.a), residual));
  }
}

HEDDLE_TYPED_TEST("cholesky shifts the diagonals by one value, or by one each", "[cholesky]", float, double) {
  for (const index_t order : {3, 8, 20, 64, 100, 150}) {
    trial t(on, storage::mixed);
    const index_t batch = batch_for(order);
    const cholesky_problem<T> p(t, random_lower_triangles(t, {batch}, order));
    const auto shifts = t.input<T, 1>("shifts", t.uniform({batch}, 0, 5));
    const auto check = [&](auto shift, const tensor& values) {
      heddle::cholesky(on, p.a, p.l, p.info, heddle::diagonal_shift{shift});
      const auto expected = reference::cholesky(with_shifted_diagonals(t.given(p.a), values), roundoff<T>);
      CHECK(t.matches(p.l, expected.l));
      CHECK(t.matches(p.info, expected.info));
    };
    check(shifts, t.given(shifts));
    check(0.5, tensor({batch}, 0.5));
    check(-4, tensor({batch}, -4));
  }
}

HEDDLE_TEST("cholesky names a bad minor in any panel of a large matrix", "[cholesky]") {
  constexpr index_t order = 270;
  trial t(on);
  tensor a = random_lower_triangles(t, {4}, order);
  for (const auto& [matrix, k] : {std::pair{0, 5}, {0, 200}, {1, 128}, {3, 269}}) {
    a[(matrix * order + k) * order + k] = -1;
  }
  check_cholesky<float>(on, t, a);
  check_cholesky<double>(on, t, a);
}

}  // namespace test
