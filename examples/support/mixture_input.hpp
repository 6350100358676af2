// What the programs that fit a mixture start from.
#pragma once

#include <vector>

#include "support/clusters.hpp"
#include "support/point_input.hpp"

namespace example {

struct mixture_flags : point_flags {
  int components = 3;
  int iterations = 1000;
  int seed = 0;

  explicit mixture_flags(command_line& flags);
};

/// Throws unless so many components can be fitted to the points.
void require_fittable(const matrix& points, int components);

/// Factors so narrow that the first step gives each point to its nearest centre.
std::vector<double> narrow_factors(const clusters& start);

}  // namespace example
