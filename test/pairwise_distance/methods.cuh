#pragma once

#include <algorithm>

#include "pairwise_distance/problem.cuh"

// Which method an H100 takes for sizes {batch, n, m, k}. The tests of a method check that their sizes still reach it,
// since a change to the tuning table would otherwise turn them silently into tests of another.

namespace test {

template <class T>
heddle::detail::pair_costs costs_on_h100(const shape& sizes) {
  heddle::detail::device_state h100;
  h100.generation = 9;
  h100.multiprocessors = 132;
  h100.shared_bytes_per_block = 227 * 1024;
  const auto points = [&](index_t count) {
    return heddle::detail::dense_matrices<const T>(nullptr, sizes[0], count, sizes[3]);
  };
  return {h100, heddle::detail::point_pairs<T, heddle::euclidean>{points(sizes[1]), points(sizes[2]), {}}};
}

template <class T = float>
bool takes_product(const shape& sizes) {
  return costs_on_h100<T>(sizes).best() == heddle::detail::distance_method::product;
}

/// The size of the screen's groups for so many neighbours, or 0 for another method.
template <class T = float>
int screen_group(const shape& sizes, index_t count) {
  const heddle::detail::pair_costs costs = costs_on_h100<T>(sizes);
  const double other =
      std::min({costs.for_neighbors(costs.best_for_neighbors()), costs.tiles(/*walks_rows=*/true), costs.by_pairs(1)});
  return costs.screen(count) < other ? costs.best_group(count) : 0;
}

inline bool selects_from_product(const shape& sizes, index_t count) {
  return screen_group(sizes, count) == 0 &&
         costs_on_h100<float>(sizes).best_for_neighbors() == heddle::detail::distance_method::product;
}

}  // namespace test
