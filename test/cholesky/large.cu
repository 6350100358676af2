#include "cholesky/problem.cuh"
#include "reference/solves.hpp"
#include "support/large_matrix.cuh"

namespace test {

HEDDLE_GPU_TEST("cholesky writes factors past 2^31 elements", "[cholesky][large]") {
  for (const index_t order : {8, 32, 128}) {
    const index_t batch = (index_t{1} << 31) / (order * order) + 3;
    const large_matrix<float> l(batch, order * order);
    const large_matrix<int> info(batch, 1);
    trial t(on);
    const auto a = t.input<float, 3>("a", random_lower_triangles(t, {1}, order));
    heddle::cholesky(on, heddle::strided_view(a.data_handle(), {batch, order, order}, {0, order, 1}),
                     heddle::view(l.data(), batch, order, order), heddle::view(info.data(), batch));
    tensor expected = reference::cholesky(t.given(a), roundoff<float>).l;
    expected.extents = {1, order * order};
    for (const index_t matrix : l.telling_rows()) {
      CAPTURE(matrix);
      CHECK(compare(l.rows({matrix}), expected, rounding_of(element_of<float>())));
      CHECK(info.rows({matrix})[0] == 0);
    }
  }
}

HEDDLE_GPU_TEST("cholesky_solve takes right-hand sides past 2^31 elements", "[cholesky][large]") {
  for (const index_t order : {8, 64}) {
    const index_t batch = (index_t{1} << 31) / (order * order) + 3;
    const large_matrix<float> b(batch, order * order);
    b.randomize();
    const tensor last({1, order, order}, b.rows({batch - 1}).values);
    trial t(on);
    const auto l =
        t.input<float, 3>("l", reference::cholesky(random_lower_triangles(t, {1}, order), roundoff<float>).l);
    const auto sides = heddle::view(b.data(), batch, order, order);
    heddle::cholesky_solve(on, heddle::strided_view(l.data_handle(), {batch, order, order}, {0, order, 1}), sides,
                           sides);
    CHECK(compare({last.extents, b.rows({batch - 1}).values},
                  reference::solve(t.given(l), last, reference::sweep::both, roundoff<float>),
                  rounding_of(element_of<float>())));
  }
}

HEDDLE_GPU_TEST("the gradients of the factor and the solves pass 2^31 elements", "[cholesky][large]") {
  constexpr index_t order = 32;
  constexpr index_t batch = (index_t{1} << 31) / (order * order) + 3;
  const large_matrix<float> out(batch, order * order);
  const auto gradients = heddle::view(out.data(), batch, order, order);
  trial t(on);
  const auto l = t.input<float, 3>("l", random_lower_triangles(t, {1}, order));
  const auto x = t.input<float, 2>("x", t.uniform({1, order}));
  const auto factors = heddle::strided_view(l.data_handle(), {batch, order, order}, {0, order, 1});
  const auto vectors = heddle::strided_view(x.data_handle(), {batch, order}, {0, 1});
  const auto last = [&] { return tensor({1, order, order}, out.rows({batch - 1}).values); };
  heddle::cholesky_backward(on, factors, factors, gradients);
  CHECK(compare(last(), reference::factor_gradient(t.given(l), t.given(l)), kernel_bench));
  heddle::cholesky_solve_backward(on, factors, vectors, vectors, gradients, heddle::not_wanted);
  CHECK(compare(last(), reference::solve_gradient(t.given(l), t.given(x), t.given(x), reference::sweep::both).dl,
                kernel_bench));
  heddle::cholesky_log_determinant_backward(on, factors, heddle::strided_view(x.data_handle(), {batch}, {0}),
                                            gradients);
  CHECK(compare(list({last()[0]}), list({2 * t.given(x)[0] / t.given(l)[0]}), kernel_bench));
}

HEDDLE_GPU_TEST("triangular_solve_backward reads and writes past 2^31 elements", "[cholesky][large]") {
  for (const index_t order : {8, 32}) {
    const index_t batch = (index_t{1} << 31) / (order * order) + 3;
    const large_matrix<float> x(batch, order * order);
    const large_matrix<float> dl(batch, order * order);
    const large_matrix<float> db(batch, order * order);
    x.randomize();
    trial t(on);
    const auto l = t.input<float, 3>("l", random_lower_triangles(t, {1}, order));
    const auto factors = heddle::strided_view(l.data_handle(), {batch, order, order}, {0, order, 1});
    const auto matrices = [&](const large_matrix<float>& all) { return heddle::view(all.data(), batch, order, order); };
    const auto check = [&](reference::sweep which) {
      for (const index_t matrix : x.telling_rows()) {
        CAPTURE(order, matrix);
        const auto of = [&](const large_matrix<float>& all) {
          return tensor({1, order, order}, all.rows({matrix}).values);
        };
        const auto expected = reference::solve_gradient(t.given(l), of(x), of(x), which);
        CHECK(compare(of(dl), expected.dl, kernel_bench));
        CHECK(compare(of(db), expected.db, kernel_bench));
      }
    };
    heddle::triangular_solve_backward(on, factors, matrices(x), matrices(x), matrices(dl), matrices(db));
    check(reference::sweep::forward);
    heddle::triangular_solve_backward(on, factors, matrices(x), matrices(x), matrices(dl), matrices(db),
                                      heddle::transposed);
    check(reference::sweep::backward);
  }
}

}  // namespace test
