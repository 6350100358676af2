#include "reference/radius.hpp"

#include <algorithm>
#include <cmath>

namespace test::reference {
namespace {

/// An edge with no row or column for each image of a set's cell.
std::vector<edge> images_of(const space& given, index_t set) {
  const index_t k = given.p.extents[1];
  std::vector<edge> images{{0, 0, {}, std::vector<double>(k), 0}};
  for (index_t axis = 0; axis < k && given.cells.size() > 0; ++axis) {
    const auto side = given.cells.values.begin() + (set * k + axis) * k;
    if (std::count(side, side + k, 0.) == k) continue;
    std::vector<edge> more;
    for (const edge& before : images) {
      for (int steps = -given.reach; steps <= given.reach; ++steps) {
        edge& next = more.emplace_back(before);
        next.shift[axis] = steps;
        for (index_t c = 0; c < k; ++c) next.displacement[c] += steps * side[c];
      }
    }
    images = more;
  }
  return images;
}

}  // namespace

std::vector<edge> edges_within(const space& given) {
  const index_t k = given.p.extents[1];
  std::vector<edge> found;
  for (index_t set = 0; set + 1 < given.p_offsets.size(); ++set) {
    const auto at = [&](const tensor& offsets, index_t step) { return static_cast<index_t>(offsets[set + step]); };
    for (const edge& image : images_of(given, set)) {
      for (index_t i = at(given.p_offsets, 0); i < at(given.p_offsets, 1); ++i) {
        for (index_t j = at(given.q_offsets, 0); j < at(given.q_offsets, 1); ++j) {
          const auto gap = [&](index_t c) { return given.q[j * k + c] - given.p[i * k + c] + image.displacement[c]; };
          double squares = 0;
          for (index_t c = 0; c < k; ++c) squares += gap(c) * gap(c);
          const bool is_near =
              given.cutoffs[i] >= 0 && squares <= given.cutoffs[i] * given.cutoffs[i] && squares < infinity;
          if (!is_near) continue;
          found.push_back({i, j, image.shift, tabulate({k}, gap).values, std::sqrt(squares)});
        }
      }
    }
  }
  std::sort(found.begin(), found.end());
  return found;
}

}  // namespace test::reference
