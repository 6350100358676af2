#include <heddle/sddmm.cuh>

#include "sparse/graphs.cuh"

// A graph that gathers each row many times runs on padded copies of rows that are not whole packets.

namespace test {

HEDDLE_TYPED_TEST("spmm and sddmm take odd rows of a dense graph", "[spmm][sddmm]", float, half) {
  for (const index_t features : {3, 13, 24, 47}) {
    for (const storage kind : {storage::packed, storage::sliced}) {
      trial t(on, kind);
      const graph g = random_graph(t, t.integers({1200}, 40, 90), 300);
      const spmm_problem<T> product(t, g, features);
      product.multiply(on);
      CHECK(product.matches());
      const auto p = t.input<T, 2>("p", t.uniform({rows_of(g), features}));
      const auto scores = t.output<T, 1>("scores", {g.columns.size()});
      heddle::sddmm(on, heddle::csr{product.offsets, product.columns}, p, product.x, scores);
      CHECK(t.matches(scores, reference::sddmm(g.offsets, g.columns, t.given(p), t.given(product.x),
                                               tensor({g.columns.size()}), reference::dot_term, roundoff<wide<T>>)));
    }
  }
}

HEDDLE_GPU_TEST("spmm does without padded copies if they are refused", "[spmm]") {
  trial t(on);
  const spmm_problem<float> product(t, random_graph(t, t.integers({1200}, 40, 90), 300), 13);
  audited_allocator allocator(on.stream());
  allocator.fail_request(0, /*by_throwing=*/false);
  product.multiply(on.with_allocator(allocator));
  CHECK(product.matches());
  CHECK(allocator.balanced());
}

}  // namespace test
