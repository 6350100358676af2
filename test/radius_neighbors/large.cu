#include "radius_neighbors/problem.cuh"
#include "support/large_matrix.cuh"

namespace test {

HEDDLE_GPU_TEST("radius_neighbors writes displacements past 2^31 elements", "[radius_neighbors][large]") {
  // Every pair is an edge. Three dimensions take the index, and four try all pairs.
  constexpr index_t m = 1000;
  for (const index_t k : {3, 4}) {
    const index_t n = (index_t{1} << 31) / (m * k) + 50;
    const large_matrix<int> columns(n, m);
    const large_matrix<float> displacements(n, m * k);
    trial t(on);
    const tensor left = on_grid(t, {n, k}, 0, 1);
    const tensor right = on_grid(t, {m, k}, 0, 1);
    const auto p = t.input<float, 2>("p", left);
    const auto q = t.input<float, 2>("q", right);
    const auto offsets = t.output<int, 1>("offsets", {n + 1});
    heddle::radius_neighbors(on, p, q, 3.0, heddle::csr{offsets, heddle::view(columns.data(), n * m)},
                             heddle::edge_displacements{heddle::view(displacements.data(), n * m, k)});
    CHECK(t.matches(offsets, tabulate({n + 1}, [](index_t row) { return row * m; }), exactly));
    for (const index_t row : displacements.telling_rows()) {
      CAPTURE(k, row);
      const tensor found = columns.rows({row});
      tensor sorted = found;
      std::sort(sorted.values.begin(), sorted.values.end());
      REQUIRE(compare(sorted, tabulate({1, m}, [](index_t column) { return column; }), exactly));
      const tensor expected = tabulate({1, m * k}, [&](index_t at) {
        return right[static_cast<index_t>(found[at / k]) * k + at % k] - left[row * k + at % k];
      });
      CHECK(compare(displacements.rows({row}), expected, exactly));
    }
  }
}

}  // namespace test
