#pragma once

#include <cmath>
#include <heddle/functors/graph.cuh>
#include <string>
#include <vector>

#include "support/indices.cuh"
#include "support/problem.cuh"

namespace bench {

/// A problem on the rows of a graph. One that reads the columns too adds them, so that they count among its bytes.
struct graph_problem : problem {
  graph_problem(const graph& links, const std::string& data)
      : problem(concatenate(links.description, "; ", data)), pattern(links) {}

  const int* add_columns() { return add_array(pattern.columns, edges); }

  using index_view = decltype(heddle::view(std::declval<const int*>(), index_t{}));

  heddle::csr<index_view, index_view> adjacency(const int* columns) const {
    return {heddle::view(offsets, nodes + 1), heddle::view(columns, edges)};
  }

  index_t row_of(index_t edge) const { return row_finder{host_offsets.data(), nodes}(edge); }

  /// A copy of a row's part of a device array that has an element for each edge.
  template <class T>
  std::vector<T> download_row(const T* per_edge, index_t row) const {
    return download(per_edge + host_offsets[row], host_offsets[row + 1] - host_offsets[row]);
  }

  /// An output of [nodes, width], for which `reference(position)` gives an expectation. Most rows of a skewed graph are
  /// short or empty, so every other sample goes to the row of a random edge.
  template <class T, class Reference>
  T* add_node_output(index_t width, Reference reference) {
    std::vector<index_t> positions = sample_positions(nodes * width);
    for (index_t i = 1; i + 1 < static_cast<index_t>(positions.size()); i += 2) {
      positions[i] = row_of(random_bits{0}.below(edges, i)) * width + positions[i] % width;
    }
    return add_output<T>(nodes * width, parallel_map(positions, reference));
  }

  graph pattern;
  index_t nodes = pattern.nodes;
  index_t edges = pattern.edges;
  const int* offsets = add_array(pattern.offsets, nodes + 1);
  std::vector<int> host_offsets = download(offsets, nodes + 1);
};

inline constexpr double float_sum_tolerance = 4e-6;

/// Expects the sum of term(i) for i < count, to within `tolerance` times the sum of the terms' magnitudes.
template <class Term>
expectation sum_of_terms(index_t position, std::size_t count, Term term, double tolerance = float_sum_tolerance) {
  double sum = 0;
  double magnitude = 0;
  for (index_t i = 0; i < static_cast<index_t>(count); ++i) {
    const double value = term(i);
    sum += value;
    magnitude += std::abs(value);
  }
  return {position, sum, tolerance * magnitude};
}

}  // namespace bench
