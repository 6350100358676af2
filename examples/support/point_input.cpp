#include "support/point_input.hpp"

#include "support/synthetic.hpp"
#include "support/table_columns.hpp"

namespace example {

point_flags::point_flags(command_line& flags) {
  flags.add("FILE", path, "A CSV file or other delimited text (default: three blobs in the plane)");
  flags.add("--columns", columns, "Numbers from 1, ranges and names, as in 1-4,6 (default: every numeric column)");
  flags.add("--header", has_header, "The first row names the columns, even if with numbers");
  for (const char* flag : {"--columns", "--header"}) flags.needs(flag, "FILE");
}

matrix read_points(const point_flags& chosen) {
  if (chosen.path.empty()) return make_blobs();
  table cells = parse_table(read_text(chosen.path));
  if (chosen.has_header) cells.take_header();
  if (cells.rows.size() > 2 && is_one_of(cells.rows.back().cells[0], "total totals total: sum")) {
    note(cells.path, "line ", cells.rows.back().line, " is left out as a row of totals");
    cells.rows.pop_back();
  }
  const auto columns = chosen.columns.empty() ? numeric_columns(cells) : select_columns(cells, chosen.columns);
  if (chosen.columns.empty()) note_counters(cells, columns, "--columns can leave it out");
  const auto starts_whole = [&](auto column) { return parse_integer(cells.rows[0].cells[column]).has_value(); };
  if (!cells.has_header() && !columns.empty() && absl::c_all_of(columns, starts_whole)) {
    note(cells.path, "line ", cells.rows[0].line, " is read as a point; if it is a header, give --header");
  }
  const std::size_t rows = cells.rows.size();
  for (const std::size_t j : columns) cells.erase_rows([&](const table::row& row) { return is_missing(row.cells[j]); });
  if (cells.rows.empty()) fail(cells.path, "every row misses a value in columns " + describe(columns));
  if (rows < columns.size()) note(cells.path, "has more columns than rows; each row is read as a point");
  matrix points = read_numbers(cells, columns);
  std::printf("columns: %s\n", describe(columns).c_str());
  if (cells.rows.size() < rows) std::printf("rows left out: %zu, for missing values\n", rows - cells.rows.size());
  return points;
}

}  // namespace example
