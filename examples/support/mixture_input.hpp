// What the programs that fit a mixture start from.
#pragma once

#include <string>
#include <vector>

#include "support/command_line.hpp"
#include "support/k_means.hpp"

namespace example {

struct mixture_flags {
  std::string path;
  std::string columns;
  bool has_header = false;
  int components = 3;
  int iterations = 1000;
  int seed = 0;

  explicit mixture_flags(command_line& flags);
};

/// The chosen columns of the file's complete rows, or three blobs without one. Prints what it chose and left out.
matrix read_points(const mixture_flags& chosen);

/// Factors so narrow that the first step gives each point to its nearest centre.
std::vector<double> narrow_factors(const clusters& start);

}  // namespace example
