#include <heddle/scatter_add.cuh>

#include "support/cases.cuh"
#include "support/large_matrix.cuh"

namespace test {

HEDDLE_GPU_TEST("scatter_add reads and writes slices past 2^31 elements", "[scatter_add][large]") {
  constexpr index_t rows = 262150;
  const large_matrix<float> x(rows, 8192);
  const large_matrix<float> y(rows, 8192);
  x.randomize();
  cuda_check(cudaMemset(y.data(), 0, y.view().size() * sizeof(float)));
  trial t(on);
  const auto reversal = t.input<std::int64_t, 1>("index", tabulate({rows}, [](index_t j) { return rows - 1 - j; }));
  heddle::scatter_add(on, x.view(), reversal, y.view(), 0);
  for (const index_t row : y.telling_rows()) CHECK(compare(y.rows({row}), x.rows({rows - 1 - row}), exactly));
}

HEDDLE_GPU_TEST("scatter_add reaches targets past 2^32", "[scatter_add][large]") {
  constexpr index_t targets = (index_t{1} << 32) + 5;
  const large_matrix<half> y(targets, 1);
  cuda_check(cudaMemset(y.data(), 0, targets * sizeof(half)));
  trial t(on);
  const shape places{0, 3, targets - 7, targets - 6, targets - 1};
  const auto index = t.input<std::int64_t, 1>("index", tabulate({10}, [&](index_t j) { return places[j % 5]; }));
  const auto x = t.input<half, 2>("x", tabulate({10, 1}, [](index_t j) { return j; }));
  heddle::scatter_add(on, x, index, y.view(), 0);
  CHECK(compare(y.rows(places), tensor({5, 1}, {5, 7, 9, 11, 13}), exactly));
  CHECK(compare(y.rows({1, 4, targets - 2}), tensor({3, 1}), exactly));
}

}  // namespace test
