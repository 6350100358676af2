#pragma once

#include <numeric>

#include "sparse/graphs.cuh"
#include "support/large_matrix.cuh"

// Small problems, moved to the rows of large matrices that lie around element 2^31. The references solve the small
// ones.
namespace test {

inline constexpr index_t far_width = 1024;

/// The last rows of a matrix of far_width columns. Half of them lie past 2^31 elements.
///
/// Several inputs can share one matrix, each starting `shift` rows into it.
struct far_rows {
  explicit far_rows(index_t count) : first((index_t{1} << 31) / far_width - count / 2), end(first + count) {}

  /// All rows up to the end of these.
  [[nodiscard]] auto view(const large_matrix<float>& matrix, index_t shift = 0) const {
    return heddle::strided_view(matrix.data() + shift * far_width, {end, far_width}, {far_width, 1});
  }

  /// The values of these rows.
  [[nodiscard]] tensor of(const large_matrix<float>& matrix, index_t shift = 0) const {
    shape which(end - first);
    std::iota(which.begin(), which.end(), first + shift);
    return matrix.rows(which);
  }

  /// Numbers among these rows, as numbers among all. Negative ones stay.
  [[nodiscard]] tensor numbers(tensor own) const {
    for (double& each : own.values) each += each < 0 ? 0 : static_cast<double>(first);
    return own;
  }

  /// The offsets of these rows, after those of the earlier ones, which are empty.
  [[nodiscard]] tensor offsets(const tensor& own) const {
    return tabulate({end + 1}, [&](index_t row) { return own[std::max<index_t>(row - first, 0)]; });
  }

  /// A square graph among these rows, as one among all.
  [[nodiscard]] graph whole(const graph& own) const { return {offsets(own.offsets), numbers(own.columns), end}; }

  index_t first, end;
};

/// Calls check(trial, graph, its far rows) for a square graph that goes by rows, and for one whose unused edges make it
/// go by tiles.
inline void for_each_far_graph(const heddle::gpu& on,
                               const std::function<void(trial&, const graph&, const far_rows&)>& check) {
  constexpr index_t nodes = 64;
  for (const index_t unused : {index_t{0}, most_unbalanced_edges / 2}) {
    trial t(on);
    check(t, random_graph(t, t.integers({nodes}, 1, 80), nodes, unused), far_rows(nodes));
  }
}

}  // namespace test
