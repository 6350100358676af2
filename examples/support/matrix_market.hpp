#pragma once

#include "support/text.hpp"

namespace example {

struct sparse_matrix {
  int rows = 0;
  int columns = 0;
  std::vector<std::tuple<int, int, double>> entries;  ///< (row, column, non-zero) of both triangles; repeats add up
  std::int64_t size_line = 0;                         ///< where the file gives its size, for messages about it
};

/// Does the file start with a Matrix Market banner, or its name say that it should?
bool is_matrix_market(const text_file& file);

/// Reads the coordinate and array formats; real, integer and pattern fields; and every symmetry.
sparse_matrix parse_matrix_market(const text_file& file);

}  // namespace example
