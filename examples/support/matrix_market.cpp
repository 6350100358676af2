#include "support/matrix_market.hpp"

#include <climits>

namespace example {

bool is_matrix_market(const text_file& file) {
  const std::string start = absl::AsciiStrToLower(absl::StripAsciiWhitespace(file.text).substr(0, 14));
  return absl::StrContains(start, "%matrixmarket") ||
         absl::EndsWithIgnoreCase(absl::StripSuffix(file.path, ".gz"), ".mtx");
}

sparse_matrix parse_matrix_market(const text_file& file) {
  const auto lines = absl::StrSplit(file.text, '\n');
  auto next = lines.begin();
  std::int64_t number = 0;
  string_view line;
  std::vector<string_view> fields;
  const auto require = [&](bool condition, const auto&... cause) {
    if (!condition) fail(at(file.path, number), cause...);
  };
  // Moves to the next line that is neither blank nor a comment, if there is one. The banner counts as no comment.
  const auto advance = [&] {
    for (line = ""; next != lines.end() && (line.empty() || (line[0] == '%' && !fields.empty())); ++next, ++number) {
      line = absl::StripAsciiWhitespace(*next);
    }
    if (absl::StartsWith(line, "%") && !fields.empty()) return false;
    fields = absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    return !fields.empty();
  };
  const auto expect = [&](string_view form) {
    require(fields.size() == absl::c_count(form, ' ') + std::size_t{1}, "expected \"", form, "\", found ", quote(line));
  };
  const auto keyword = [&](int field, string_view choices) {
    require(is_one_of(fields[field], choices), "the banner has ", quote(fields[field]), " for one of: ", choices);
    return absl::AsciiStrToLower(fields[field]);
  };
  const auto integer = [&](int field, string_view name, int least, int most = INT_MAX) {
    const std::int64_t value = parse_integer(fields[field]).value_or(-1);
    if (least <= value && value <= most) return static_cast<int>(value);
    fail(at(file.path, number), name, " ", quote(fields[field]), " is not a whole number from ", least, " to ", most);
  };

  advance();
  expect("%%MatrixMarket matrix FORMAT FIELD SYMMETRY");
  keyword(0, "%%MatrixMarket %MatrixMarket");
  keyword(1, "matrix");
  const bool is_array = keyword(2, "coordinate array") == "array";
  const bool is_pattern = keyword(3, "real double integer unsigned-integer pattern") == "pattern";
  const bool is_mirrored = keyword(4, "general symmetric skew-symmetric hermitian") != "general";
  const bool is_skew = is_one_of(fields[4], "skew-symmetric");
  require(!is_array || !is_pattern, "an array cannot be a pattern");
  require(advance(), "the file ends before its size line");
  expect(is_array ? "ROWS COLUMNS" : "ROWS COLUMNS ENTRIES");
  sparse_matrix result{integer(0, "the row count", 1), integer(1, "the column count", 1), {}, number};
  require(!is_mirrored || result.rows == result.columns, "a symmetric matrix must be square");

  // Memory grows with the entries that are there, never with the number that the size line claims.
  const auto store = [&](int i, int j) {
    const std::optional<double> value = is_pattern ? 1 : parse_real(fields.back());
    if (!value) fail(at(file.path, number), "value " + quote(fields.back()) + " is not a finite number");
    if (*value != 0) result.entries.emplace_back(i, j, *value);
    if (*value != 0 && is_mirrored && i != j) result.entries.emplace_back(j, i, is_skew ? -*value : *value);
  };
  for (int read = 0, listed = is_array ? 0 : integer(2, "the entry count", 0); read < listed; ++read) {
    require(advance(), "the file ends after ", read, " of its ", listed, " entries");
    expect(is_pattern ? "ROW COLUMN" : "ROW COLUMN VALUE");
    const int row = integer(0, "row", 1, result.rows);
    store(row - 1, integer(1, "column", 1, result.columns) - 1);
  }
  // Arrays run down the columns: from the diagonal if symmetric, and from below it if skew.
  for (int column = 0; is_array && column < result.columns; ++column) {
    for (int row = is_mirrored ? column + static_cast<int>(is_skew) : 0; row < result.rows; ++row) {
      require(advance(), "the file ends before row ", row + 1, " of column ", column + 1);
      expect("VALUE");
      store(row, column);
    }
  }
  require(!advance(), "more entries than line ", result.size_line, " announces");
  return result;
}

}  // namespace example
