#include "support/mixture_input.hpp"

#include "support/memory.hpp"

namespace example {

mixture_flags::mixture_flags(command_line& flags) : point_flags(flags) {
  flags.add("--components", components, 1, "How many Gaussians to fit; needed with FILE");
  flags.add("--iterations", iterations, 1, "The most steps to take");
  flags.add("--seed", seed, 0, "Seeds the k-means runs that give the start");
  flags.needs("FILE", "--components");
}

void require_fittable(const matrix& points, int components) {
  require_clusterable(points, components, "components");
  const auto columns = static_cast<double>(points.columns);
  require_memory(columns * columns * components * sizeof(double), "so many components and columns");
}

std::vector<double> narrow_factors(const clusters& start) {
  const std::int64_t d = start.centres.columns;
  matrix factors(start.centres.rows * d, d);
  for (std::int64_t row = 0; row < factors.rows; ++row) factors(row, row % d) = 1e-3 * std::sqrt(start.variance + 1e-6);
  return factors.values;
}

}  // namespace example
