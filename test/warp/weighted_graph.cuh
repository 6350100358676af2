#pragma once

#include <cuda/std/array>

#include "sparse/spmm_problem.cuh"
#include "thread/kernel_view.cuh"

namespace test {

/// A CSR product as a kernel sees it. An edge's weight depends on its row, its column and its number, so that a piece
/// must pass all three rightly.
template <class Real, class Column>
struct weighted_graph {
  static __host__ __device__ Real weight(index_t row, index_t column, index_t edge) {
    return static_cast<Real>(1 + row % 3 + column % 5 + edge % 7) / 8;
  }

  template <int Items>
  [[nodiscard]] __device__ cuda::std::array<Real, Items> features(index_t column, index_t first) const {
    cuda::std::array<Real, Items> items{};
    for (int i = 0; i < Items; ++i) items[i] = x(column, first + i);
    return items;
  }

  kernel_view<const int, 1> offsets;
  kernel_view<const Column, 1> columns;
  kernel_view<const Real, 2> x;
  kernel_view<Real, 2> y;
};

/// Has `multiply(weighted_graph)` work on random rows of these degrees. One column in ten is negative, to be skipped,
/// and no edge names the first row of x, which is NaN.
template <class Real, class Column, class Multiply>
void check_weighted_sums(trial& t, const tensor& degrees, index_t features, Multiply multiply) {
  using arrays = weighted_graph<Real, Column>;
  graph pattern = random_graph(t, degrees, 10);
  for (double& column : pattern.columns.values) column = column == 0 ? -1 : column;
  const tensor x =
      tabulate({pattern.nodes, features}, [&](index_t i) { return i < features ? not_a_number : t.real(-1, 1); });
  const spmm_problem<Real, Real, int, Column> p(t, pattern, x);
  multiply(arrays{p.offsets, p.columns, p.x, p.y});
  CHECK(p.matches([](index_t row, index_t column, index_t edge) { return arrays::weight(row, column, edge); }));
}

}  // namespace test
