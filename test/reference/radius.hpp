#pragma once

#include <array>
#include <tuple>
#include <vector>

#include "support/tensor.hpp"

namespace test::reference {

struct edge {
  index_t row, column;
  std::array<int, 3> shift;
  std::vector<double> displacement;
  double distance;

  [[nodiscard]] auto key() const { return std::tie(row, column, shift); }
  bool operator<(const edge& other) const { return key() < other.key(); }
};

/// Points in sets, each of which has a cell.
struct space {
  tensor p, q;
  tensor cutoffs;               ///< of each row
  tensor p_offsets, q_offsets;  ///< [sets + 1]
  tensor cells;                 ///< [sets, k, k], or empty
  int reach = 0;                ///< the most steps along an edge that may give a neighbour
};

/// Tries every pair and every image. The result is sorted.
std::vector<edge> edges_within(const space& given);

}  // namespace test::reference
