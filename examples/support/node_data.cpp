#include "support/node_data.hpp"

#include <map>

#include "support/matrix_market.hpp"
#include "support/memory.hpp"
#include "support/table_columns.hpp"

namespace example {
namespace {

/// One spelling for 7, 07 and 7.0.
std::string plain(const std::string& cell) {
  const auto number = parse_integer(cell);
  return number ? StrCat(*number) : cell;
}

/// Sorts the rows by node and returns true, if the column holds exactly the ids.
bool sort_by_id(table& cells, std::size_t column, const std::vector<std::string>& ids) {
  std::map<std::string, table::row*> by_id;
  for (table::row& row : cells.rows) by_id[plain(row.cells[column])] = &row;
  std::vector<table::row> sorted;
  for (const std::string& id : ids) {
    if (const auto found = by_id.extract(plain(id))) sorted.push_back(*found.mapped());
  }
  if (sorted.size() != cells.rows.size()) return false;
  cells.rows = std::move(sorted);
  return true;
}

/// Leaves one row for each node, in their order. Returns how many columns at the left hold row names or ids.
std::size_t match_rows(table& cells, const graph& links, const char* role) {
  const std::size_t nodes = links.nodes;
  const std::vector<std::string> first = cells.rows[0].cells;
  const auto ends_alike = [&](const table::row& row) { return row.cells.back() == first.back(); };
  if (!cells.has_header() && cells.rows.size() == nodes + 1 &&
      (is_pandas_header(first) || (!looks_numeric(first.back()) && absl::c_count_if(cells.rows, ends_alike) == 1))) {
    note(cells.path, "has one row more than there are nodes, so line ", cells.rows[0].line, " is read as a header");
    cells.take_header();
  }
  if (cells.rows.size() != nodes) fail(cells.path, "has ", cells.rows.size(), " rows for ", nodes, " nodes");
  const std::size_t width = cells.header.size();
  // Ids in a column of their own come before a count of the rows, which can be the same numbers in another order.
  std::size_t keys = width > 2 && cells.has_row_names() ? 2 : std::min<std::size_t>(1, width - 1);
  while (keys > 0 && !sort_by_id(cells, keys - 1, links.ids)) --keys;
  std::printf("%s: matched by %s\n", role, keys > 0 ? "id" : "position");
  return keys;
}

}  // namespace

matrix read_features(const std::string& path, const graph& links) {
  const text_file file = read_text(path);
  if (!is_matrix_market(file)) {
    table cells = parse_table(file);
    const std::size_t keys = match_rows(cells, links, "features");
    column_list columns = numeric_columns(cells);
    columns.erase(columns.begin(), absl::c_lower_bound(columns, keys));
    note_counters(cells, columns, "delete it if it is no feature");
    return read_numbers(cells, columns);
  }
  const sparse_matrix sparse = parse_matrix_market(file);
  if (sparse.rows != links.nodes) fail(path, "has ", sparse.rows, " rows for ", links.nodes, " nodes");
  require_memory(8.0 * sparse.rows * sparse.columns, at(path, sparse.size_line) + ": a dense matrix of this size");
  matrix dense(sparse.rows, sparse.columns);
  for (const auto& [row, column, value] : sparse.entries) dense(row, column) += value;
  std::printf("features: matched by position\n");
  return dense;
}

std::vector<int> read_labels(const std::string& path, const graph& links, const std::string& column) {
  table cells = parse_table(read_text(path));
  const std::size_t keys = match_rows(cells, links, "labels");
  const std::size_t width = cells.header.size();
  const bool has_both = width > 2 && cells.has_row_names() && (keys == 2 || is_one_of(cells.header[1], "id node"));
  const std::size_t usual = std::min<std::size_t>(has_both ? 2 : 1, width - 1);
  const column_list chosen = column.empty() ? column_list{usual} : select_columns(cells, column);
  if (chosen.size() != 1) fail(path, "the class must be in one column");
  std::map<std::string, int> classes;
  std::vector<int> labels;
  for (const table::row& row : cells.rows) {
    const std::string name = absl::AsciiStrToLower(plain(row.cells[chosen[0]]));
    labels.push_back(is_missing(name) ? -1 : classes.try_emplace(name, static_cast<int>(classes.size())).first->second);
  }
  if (classes.empty()) fail(path, "column ", chosen[0] + 1, " holds no class");
  if (column.empty() && width > 1 && (usual + 1 < width || classes.size() == labels.size())) {
    note(path, "the class is read from column ", usual + 1, " of ", width, "; --label-column picks another");
  }
  if (const auto n = absl::c_count(labels, -1); n > 0) std::printf("nodes left out: %td, for missing classes\n", n);
  return labels;
}

}  // namespace example
