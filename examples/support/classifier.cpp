#include "support/classifier.hpp"

#include <algorithm>
#include <numeric>

namespace example {

score classify_by_nearest_mean(const matrix& features, const std::vector<int>& labels) {
  constexpr int known_per_class = 20;
  const int classes = *std::max_element(labels.begin(), labels.end()) + 1;
  std::vector<std::vector<double>> directions(classes, std::vector<double>(features.columns));
  std::vector<int> known(classes);
  std::vector<std::int64_t> unknown;
  for (std::int64_t node = 0; node < features.rows; ++node) {
    if (labels[node] < 0) continue;
    if (++known[labels[node]] > known_per_class) {
      unknown.push_back(node);
      continue;
    }
    for (std::int64_t j = 0; j < features.columns; ++j) directions[labels[node]][j] += features(node, j);
  }
  for (std::vector<double>& direction : directions) {
    const double length = norm(direction);
    for (double& value : direction) value = length > 0 ? value / length : 0;
  }

  score result;
  std::vector<double> similarity(classes);
  for (const std::int64_t node : unknown) {
    const double* row = features.values.data() + node * features.columns;
    for (int k = 0; k < classes; ++k) {
      similarity[k] = std::inner_product(directions[k].begin(), directions[k].end(), row, 0.0);
    }
    if (std::max_element(similarity.begin(), similarity.end()) - similarity.begin() == labels[node]) ++result.correct;
    ++result.tested;
  }
  return result;
}

}  // namespace example
