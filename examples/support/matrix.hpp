#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

namespace example {

/// A dense, row-major matrix in host memory.
struct matrix {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::vector<double> values;

  matrix() = default;
  matrix(std::int64_t rows, std::int64_t columns, double fill = 0)
      : rows(rows), columns(columns), values(rows * columns, fill) {}

  double& operator()(std::int64_t row, std::int64_t column) { return values[row * columns + column]; }
  double operator()(std::int64_t row, std::int64_t column) const { return values[row * columns + column]; }
};

/// Writes Matrix Market if `path` ends in .mtx, and else CSV with no header. Reading it back gives the same bits.
void write_matrix(const std::string& path, const matrix& values);

/// The Euclidean norm, summed in double.
template <class Real>
double norm(const std::vector<Real>& values) {
  double squares = 0;
  for (const double value : values) squares += value * value;
  return std::sqrt(squares);
}

}  // namespace example
