#include "support/table_columns.hpp"

namespace example {

column_list numeric_columns(const table& cells) {
  const auto is_numbered = [](const table::row& row) { return parse_integer(row.cells[0]).has_value(); };
  const bool counts_rows = cells.has_row_names() && absl::c_all_of(cells.rows, is_numbered);
  column_list columns;
  for (std::size_t column = counts_rows ? 1 : 0; column < cells.header.size(); ++column) {
    if (cells.is_numeric(column)) columns.push_back(column);
  }
  return columns;
}

void note_counters(const table& cells, const column_list& columns, string_view remedy) {
  for (const std::size_t column : columns) {
    if (!cells.is_counter(column) && !is_one_of(cells.header[column], "id index")) continue;
    note(cells.path, "column ", column + 1, " seems to number the rows, but is read as data; ", remedy);
  }
}

column_list select_columns(const table& cells, const std::string& list) {
  const auto width = static_cast<std::int64_t>(cells.header.size());
  column_list columns;
  for (string_view item : absl::StrSplit(absl::StripSuffix(list, ","), ',')) {
    item = absl::StripAsciiWhitespace(item);
    auto first = parse_integer(item.substr(0, item.find('-')));
    auto last = parse_integer(item.substr(item.find('-') + 1));
    if (!first || !last) {
      first = last = absl::c_find(cells.header, item) - cells.header.begin() + 1;
      if (item.empty() || *first > width) fail(cells.path, "has no column named " + quote(item));
    } else if (*first < 1 || *first > *last || *last > width) {
      fail(cells.path, "has columns 1-", width, ", so ", quote(item), " is no range of them");
    }
    for (std::size_t n = *first; n <= static_cast<std::size_t>(*last); ++n) {
      if (absl::c_linear_search(columns, n - 1)) fail(cells.path, "column ", n, " is chosen twice");
      columns.push_back(n - 1);
    }
  }
  return columns;
}

std::string describe(const column_list& columns) {
  std::string list;
  for (std::size_t first = 0, last = 0; first < columns.size(); first = ++last) {
    while (last + 1 < columns.size() && columns[last + 1] == columns[last] + 1) ++last;
    list += StrCat(first > 0 ? "," : "", columns[first] + 1, last > first ? StrCat("-", columns[last] + 1) : "");
  }
  return list;
}

matrix read_numbers(const table& cells, const column_list& columns) {
  if (columns.empty()) fail(cells.path, "has no column of numbers");
  // The decimal mark is a comma if more cells need it than need a point. 1,234 could be a thousand, so it counts only
  // between semicolons, which spreadsheets write just where the comma is the decimal mark.
  std::int64_t balance = 0;
  for (const table::row& row : cells.rows) {
    for (const std::size_t column : columns) {
      const string_view cell = row.cells[column];
      const string_view fraction = absl::ClippedSubstr(cell, cell.find_first_of(".,"));
      if (absl::StartsWith(fraction, ".")) --balance;
      if (absl::StartsWith(fraction, ",") && (cells.delimiter == ';' || fraction.size() != 4)) ++balance;
    }
  }
  const char* const mark = balance > 0 ? "," : ".";
  matrix numbers(static_cast<std::int64_t>(cells.rows.size()), static_cast<std::int64_t>(columns.size()));
  auto next = numbers.values.begin();
  for (const table::row& row : cells.rows) {
    for (const std::size_t column : columns) {
      const std::string& cell = row.cells[column];
      *next = parse_real(cell, *mark).value_or(NAN);
      if (std::isfinite(*next++)) continue;
      if (cell.empty()) fail(at(cells.path, row.line), "column ", column + 1, " is empty");
      fail(at(cells.path, row.line), "column ", column + 1, " holds ", quote(cell), ", which is not a finite number",
           looks_numeric(cell) ? StrCat("; write it like 1234", mark, "5") : "");
    }
  }
  return numbers;
}

}  // namespace example
