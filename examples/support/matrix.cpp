#include "support/matrix.hpp"

#include <charconv>

#include "support/text.hpp"

namespace example {

void write_matrix(const std::string& path, const matrix& values) {
  std::string text;
  const auto append = [&](double value, char ending) {
    char digits[32];
    text.append(digits, std::to_chars(digits, digits + sizeof digits, value).ptr) += ending;
  };
  if (absl::EndsWithIgnoreCase(path, ".mtx")) {
    text = StrCat("%%MatrixMarket matrix array real general\n", values.rows, " ", values.columns, "\n");
    for (std::int64_t column = 0; column < values.columns; ++column) {
      for (std::int64_t row = 0; row < values.rows; ++row) append(values(row, column), '\n');
    }
  } else {
    std::int64_t written = 0;
    for (const double value : values.values) append(value, ++written % values.columns == 0 ? '\n' : ',');
  }
  write_file(path, text);
}

}  // namespace example
