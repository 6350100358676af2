#include "support/table.hpp"

#include <absl/strings/str_replace.h>
#include <csv.h>

#include <map>
#include <memory>

#include "support/memory.hpp"

namespace example {
namespace {

bool is_word(string_view cell) { return !is_missing(cell) && !looks_numeric(cell); }
bool is_filled(string_view cell) { return !cell.empty(); }

/// Does the row start like a comment? It may yet be data, as a colour or a hashtag is.
bool is_marked(const table::row& row) { return (row.start == '#' || row.start == '%') && !is_missing(row.cells[0]); }

void add_cell(void* text, std::size_t size, void* row) {
  const string_view cell = absl::StripAsciiWhitespace({static_cast<char*>(text), size});
  if (text != nullptr) static_cast<table::row*>(row)->cells.emplace_back(cell);
}

/// The rows that hold something, less plain comments. If a quote is never closed, the last row has no cells.
std::vector<table::row> split_rows(string_view text, char delimiter) {
  csv_parser parser{};
  csv_init(&parser, delimiter == ' ' ? CSV_EMPTY_IS_NULL : 0);  // padding then makes no cells
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
  csv_set_delim(&parser, delimiter);
  std::vector<table::row> rows;
  std::int64_t number = 0;
  for (const string_view piece : absl::StrSplit(text, '\n')) {
    ++number;
    std::string line = StrCat(piece, "\n");
    if (delimiter == ' ') absl::c_replace(line, '\t', ' ');
    const char* start = &line[line.find_first_not_of(delimiter == '\t' ? " " : " \t")];
    const bool has_mark = *start == '#' || *start == '%';
    if (parser.quoted == 0 && has_mark && (absl::ascii_isspace(start[1]) || start[1] == *start)) continue;
    if (parser.quoted == 0) rows.push_back({number, {}, *start});
    csv_parse(&parser, line.data(), line.size(), add_cell, nullptr, &rows.back());
    if (parser.quoted != 0 && rows.back().line == number && (has_mark || absl::c_count(line, '"') % 2 == 0)) {
      // Paired quotes that leave a cell open, as in `"Heroes" live`, must not swallow the next rows.
      csv_fini(&parser, nullptr, nullptr, nullptr);
      rows.back().cells.clear();
      absl::StrReplaceAll({{"\"", ""}}, &line);
      csv_parse(&parser, line.data(), line.size(), add_cell, nullptr, &rows.back());
    }
    if (parser.quoted == 0 && absl::c_none_of(rows.back().cells, is_filled)) rows.pop_back();
  }
  if (parser.quoted != 0) rows.back() = {rows.back().line, {}};
  return rows;
}

/// The commonest width, or the widest of several, and its votes. What may be comments has next to no vote.
std::pair<std::size_t, double> usual_width(const std::vector<table::row>& rows) {
  std::map<std::size_t, double> votes{{0, 0}};
  for (const table::row& row : rows) votes[row.cells.size()] += is_marked(row) ? 1e-9 : 1;
  return *std::max_element(votes.rbegin(), votes.rend(), [](auto a, auto b) { return a.second < b.second; });
}

/// The one that cuts the most rows into the same several cells. Commas and spaces, which occur within cells, come last.
char find_delimiter(string_view sample) {
  std::pair<char, double> best{',', 0};
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    const auto [width, votes] = usual_width(split_rows(sample, delimiter));
    if (width > 1 && votes > best.second + (best.second < 1 ? 0 : 0.5)) best = {delimiter, votes};
  }
  return best.first;
}

/// A marked row is data if it is like the rest, unless those start with numbers, so that it was commented out.
void set_aside_comments(table& cells) {
  const auto has_number = [](const table::row& row) { return absl::c_any_of(row.cells, looks_numeric); };
  const auto starts_with_number = [](auto& row) { return !is_marked(row) && looks_numeric(row.cells[0]); };
  const bool needs_number = absl::c_any_of(cells.rows, [&](auto& row) { return !is_marked(row) && has_number(row); });
  const auto is_full = [&](auto& row) { return row.cells.size() == cells.header.size() && row.cells.size() > 1; };
  cells.erase_rows([&](auto& row) { return is_marked(row) && (!is_full(row) || (needs_number && !has_number(row))); });
  if (absl::c_none_of(cells.rows, is_marked)) return;
  const bool are_comments = absl::c_any_of(cells.rows, starts_with_number);
  note(cells.path, "full rows that start with # or % are read as ", are_comments ? "comments" : "data");
  if (are_comments) cells.erase_rows(is_marked);
}

/// Takes the titles, header and units off the top of the rows.
void set_aside_heading(table& cells) {
  const std::size_t width = cells.header.size();
  std::vector<bool> is_numeric(width);
  for (std::size_t column = 0; column < width; ++column) is_numeric[column] = cells.is_numeric(column);
  auto row = cells.rows.begin();
  for (; row != cells.rows.end(); ++row) {
    const std::vector<std::string>& names = row->cells;
    const auto words = absl::c_count_if(names, is_word);
    const bool is_padded = width > 1 && is_word(names[0]) && absl::c_count_if(names, is_filled) == 1;
    if (names.size() == width ? is_padded : words > 0) continue;  // a title
    // Words must outnumber numbers where numbers belong, or a mistyped first row would pass for a header.
    int balance = 0;
    for (std::size_t column = 0; names.size() == width && column < width; ++column) {
      if (is_numeric[column] && !is_missing(names[column])) balance += is_word(names[column]) ? 1 : -1;
    }
    if (balance <= 0) break;
    if (words > absl::c_count_if(cells.header, is_word)) cells.header = names;
  }
  const std::vector<table::row> heading(cells.rows.begin(), row);
  cells.rows.erase(cells.rows.begin(), row);
  if (cells.rows.empty()) fail(cells.path, "has no rows of data");
  const table::row& first = cells.rows[0];

  // R's write.table gives its row names no place in the header. It quotes both, or else counts the rows from 1.
  const auto is_short_header = [&](const table::row& above) {
    if (above.cells.size() + 1 != width || above.line + 1 != first.line || first.cells.back().empty()) return false;
    if (above.start == '"' && first.start == '"') return width > 2 || cells.delimiter == ' ';
    return width > 2 && first.cells[0] == "1" && cells.is_counter(0);
  };
  if (!cells.has_header() && !heading.empty() && is_short_header(heading.back())) {
    absl::c_copy(heading.back().cells, cells.header.begin() + 1);
    note(cells.path, "the header is one cell short, so column 1 is read as the names of the rows");
  }
  if (heading.size() > (cells.has_header() ? 1 : 0)) note(cells.path, "the data is read from line ", first.line, " on");
}

/// Does an empty corner mark the first row as a header: of words, of pandas' numbers, or of a matrix's own row names?
bool has_empty_corner(const std::vector<table::row>& rows) {
  const std::vector<std::string>& first = rows[0].cells;
  if (rows.size() < 2 || first.size() < 2 || is_filled(first[0]) || rows[1].cells[0].empty()) return false;
  return std::all_of(first.begin() + 1, first.end(), is_word) || is_pandas_header(first) ||
         (first.size() == rows.size() && first[1] == rows[1].cells[0] && absl::c_count(first, first.back()) == 1);
}

}  // namespace

bool table::is_numeric(std::size_t column) const {
  const auto cell = [&](const row& in) { return in.cells.size() == header.size() ? in.cells[column].c_str() : ""; };
  const std::size_t numbers = absl::c_count_if(rows, [&](const row& each) { return looks_numeric(cell(each)); });
  const std::size_t missing = absl::c_count_if(rows, [&](const row& each) { return is_missing(cell(each)); });
  return numbers > 0 && 2 * numbers + missing >= rows.size();
}

bool table::is_counter(std::size_t column) const {
  double next = parse_real(rows[0].cells[column]).value_or(0);
  return rows.size() > 1 && absl::c_all_of(rows, [&](auto& row) { return parse_real(row.cells[column]) == next++; });
}

void table::take_header() {
  if (has_header()) return;
  if (rows.size() < 2) fail(path, "has no rows of data");
  header = rows[0].cells;
  rows.erase(rows.begin());
}

bool is_missing(string_view cell) {
  constexpr string_view spellings = "NA N/A NaN null <NA> ? . #N/A #DIV/0! #VALUE! #REF! #NUM! #NAME? #NULL!";
  return cell.empty() || (!absl::ascii_isdigit(cell.back()) && is_one_of(cell, spellings));
}

bool looks_numeric(string_view cell) {
  return parse_real(cell) ||
         parse_real(absl::StrReplaceAll(cell, {{".", ""}, {",", ""}, {"'", ""}, {" ", ""}, {"%", ""}, {"$", ""}}));
}

bool is_pandas_header(const std::vector<std::string>& cells) {
  const auto first = cells.begin() + (cells.size() > 1 && !looks_numeric(cells[0]) ? 1 : 0);
  return std::all_of(first, cells.end(), [next = 0](auto& cell) mutable { return cell == StrCat(next++); });
}

table parse_table(const text_file& file) {
  table result{file.path, find_delimiter(string_view(file.text).substr(0, 1 << 18)), {}, {}};
  const auto bytes = 128 * absl::c_count(file.text, '\n') + 32 * absl::c_count(file.text, result.delimiter);
  require_memory(static_cast<double>(bytes), file.path + ": a table of this size");
  result.rows = split_rows(file.text, result.delimiter);
  if (result.rows.empty()) fail(file.path, "has no rows of data");
  if (result.rows.back().cells.empty()) fail(at(file.path, result.rows.back().line), "a quote is never closed");
  const std::size_t width = usual_width(result.rows).first;
  result.header.resize(width);
  set_aside_comments(result);
  set_aside_heading(result);
  for (const auto& [line, cells, start] : result.rows) {
    if (cells.size() != width) fail(at(file.path, line), "has ", cells.size(), " fields, where most have ", width);
  }
  if (has_empty_corner(result.rows)) result.take_header();
  return result;
}

}  // namespace example
