// Delimited text as people and spreadsheets save it: CSV, TSV, and columns between spaces.
#pragma once

#include "support/text.hpp"

namespace example {

struct table {
  struct row {
    std::int64_t line;
    std::vector<std::string> cells;  ///< unquoted and trimmed
    char start = 0;                  ///< the first character of the line
  };

  std::string path;
  char delimiter = ',';             ///< ' ' stands for any run of spaces and tabs
  std::vector<std::string> header;  ///< a name for each column; empty where the file gives none
  std::vector<row> rows;            ///< at least one, each as wide as the header

  bool has_header() const { return absl::c_count(header, "") < static_cast<std::int64_t>(header.size()); }

  /// Is the first column the unnamed one in which pandas and R name or count the rows?
  bool has_row_names() const { return header.size() > 1 && header[0].empty() && !header[1].empty(); }

  /// Do most of the column's cells, missing values aside, look numeric?
  bool is_numeric(std::size_t column) const;

  /// Does the column go up by one from each row to the next?
  bool is_counter(std::size_t column) const;

  /// Makes the first row the header, unless there is one.
  void take_header();

  template <class Test>
  void erase_rows(Test test) {
    rows.erase(std::remove_if(rows.begin(), rows.end(), test), rows.end());
  }
};

/// Finds the delimiter, and sets aside blank rows, comments, titles and the header. A row of another width is an error.
table parse_table(const text_file& file);

/// Is the cell empty, or what R, pandas or a spreadsheet writes for a value that it lacks?
bool is_missing(string_view cell);

/// Was the cell meant as a number? So are 1,234.5 and 12%, which must end in an error rather than pass for text.
bool looks_numeric(string_view cell);

/// Is this 0, 1, 2 and so on, as pandas names columns by default, perhaps after the name of an index?
bool is_pandas_header(const std::vector<std::string>& cells);

}  // namespace example
