#pragma once

#include <string>
#include <vector>

#include "support/matrix.hpp"

namespace example {

/// What k-means found, in host memory.
struct clusters {
  matrix centres;
  std::vector<int> labels;  ///< each point's centre
  double variance = 0;      ///< the mean squared distance from a point to its centre
};

/// Throws unless the rows of `points` can make `count` clusters, which the message calls `noun`.
void require_clusterable(const matrix& points, int count, const std::string& noun);

/// Prints `key: value` lines, the largest cluster first.
void print(const clusters& found);

}  // namespace example
