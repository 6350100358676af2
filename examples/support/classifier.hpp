#pragma once

#include <vector>

#include "support/matrix.hpp"

namespace example {

struct score {
  int correct = 0;
  int tested = 0;
};

/// Takes the first 20 nodes of each class as known, and gives every other node the class whose known nodes' mean is
/// nearest to its features by cosine. Nodes whose label is negative take no part.
score classify_by_nearest_mean(const matrix& features, const std::vector<int>& labels);

}  // namespace example
