#include "support/clusters.hpp"

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <set>
#include <stdexcept>

namespace example {

void require_clusterable(const matrix& points, int count, const std::string& noun) {
  const auto refuse = [&](const std::string& what, std::size_t found) {
    throw std::runtime_error(std::to_string(count) + " " + noun + " need as many " + what + ", and there are " +
                             std::to_string(found));
  };
  if (count > points.rows) refuse("points", points.rows);
  const auto wanted = static_cast<std::size_t>(count);
  std::set<std::vector<double>> distinct;
  double squares = 0;
  for (std::int64_t i = 0; i < points.rows; ++i) {
    const auto row = points.values.begin() + i * points.columns;
    if (distinct.size() < wanted) distinct.emplace(row, row + points.columns);
    for (std::int64_t j = 0; j < points.columns; ++j) squares += (row[j] - points(0, j)) * (row[j] - points(0, j));
  }
  if (!std::isfinite(squares)) throw std::runtime_error("the values are too large to square");
  if (distinct.size() < wanted) refuse("distinct points", distinct.size());
}

void print(const clusters& found) {
  std::vector<long long> sizes(found.centres.rows);
  for (const int label : found.labels) ++sizes[label];
  std::vector<int> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](int a, int b) { return sizes[a] != sizes[b] ? sizes[a] > sizes[b] : a < b; });

  std::printf("inertia: %.9g\n", found.variance * static_cast<double>(found.labels.size()));
  int number = 0;
  for (const int cluster : order) {
    ++number;
    std::printf("size %d: %lld\ncentre %d:", number, sizes[cluster], number);
    for (std::int64_t j = 0; j < found.centres.columns; ++j) std::printf(" %.6g", found.centres(cluster, j));
    std::printf("\n");
  }
}

}  // namespace example
