#pragma once

#include <heddle/spmm.cuh>

#include "reference/primitives.hpp"
#include "support/cases.cuh"

namespace test {

/// Up to this many edges the GPU gives each row a team of lanes; above it, it balances the edges among blocks.
inline constexpr index_t most_unbalanced_edges = 16384;

struct graph {
  tensor offsets;
  tensor columns;
  index_t nodes;  ///< rows of x
};

/// Columns are unsorted and may repeat. `unused` columns that are out of range lie before and after those in use.
inline graph random_graph(trial& t, const tensor& degrees, index_t nodes, index_t unused = 0) {
  std::vector<double> offsets{static_cast<double>(unused)};
  for (const double degree : degrees.values) offsets.push_back(offsets.back() + degree);
  const auto end = static_cast<index_t>(offsets.back());
  const auto column = [&](index_t edge) { return edge < unused || edge >= end ? -7 : t.integer(0, nodes - 1); };
  return {list(offsets), tabulate({end + unused}, column), nodes};
}

/// Degrees that add up to about `edges`: short rows, two hubs, and runs of empty rows first, last and in between.
inline tensor skewed_degrees(trial& t, index_t edges) {
  const index_t run = edges / 8;
  std::vector<double> degrees;
  for (const index_t hub : {edges / 2, edges / 8}) {
    degrees.resize(degrees.size() + run);
    for (index_t row = 0; row < edges / 64; ++row) degrees.push_back(static_cast<double>(t.integer(0, 24)));
    degrees.push_back(static_cast<double>(hub));
  }
  degrees.resize(degrees.size() + run);
  return list(degrees);
}

/// The arrays of one product, but for its scale.
template <class T, class Out = T, class Offset = std::int32_t, class Column = std::int32_t>
struct spmm_problem {
  spmm_problem(trial& t, const graph& g, index_t features) : spmm_problem(t, g, t.uniform({g.nodes, features})) {}

  spmm_problem(trial& t, const graph& g, const tensor& values)
      : t(t),
        offsets(t.input<Offset, 1>("offsets", g.offsets, 0)),
        columns(t.input<Column, 1>("columns", g.columns, 0)),
        x(t.input<T, 2>("x", values)),
        y(t.output<Out, 2>("y", {g.offsets.size() - 1, values.extents[1]})) {}

  template <class Executor, class... Rest>
  void multiply(const Executor& on, const Rest&... scale_and_options) const {
    heddle::spmm(on, heddle::csr{offsets, columns}, x, y, scale_and_options...);
  }

  [[nodiscard]] tensor expected(const reference::edge_scale& scale = reference::unit_scale()) const {
    return reference::spmm(t.given(offsets), t.given(columns), t.given(x), scale, roundoff<wide<T>>);
  }

  [[nodiscard]] verdict matches(const reference::edge_scale& scale = reference::unit_scale()) const {
    return t.matches(y, expected(scale));
  }

  trial& t;
  input_view<Offset, 1> offsets;
  input_view<Column, 1> columns;
  input_view<T, 2> x;
  output_view<Out, 2> y;
};

}  // namespace test
