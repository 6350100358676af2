// The rows of a table, as points.
#pragma once

#include <string>

#include "support/command_line.hpp"
#include "support/matrix.hpp"

namespace example {

struct point_flags {
  std::string path;
  std::string columns;
  bool has_header = false;

  explicit point_flags(command_line& flags);
};

/// The chosen columns of the file's complete rows, or three blobs without one. Prints what it chose and left out.
matrix read_points(const point_flags& chosen);

}  // namespace example
