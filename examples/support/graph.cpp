#include "support/graph.hpp"

#include <climits>

#include "support/matrix_market.hpp"
#include "support/memory.hpp"
#include "support/table_columns.hpp"

namespace example {
namespace {

template <class T>
void sort_unique(std::vector<T>& values) {
  absl::c_sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

graph from_matrix(const std::string& place, std::int64_t rows, std::int64_t columns, edge_list edges) {
  if (rows != columns) fail(place, "a graph's matrix must be square, and this one is ", rows, " x ", columns);
  constexpr double bytes_per_node = 64;  // its self-loop, its row of the graph, and a few copies of one feature
  require_memory(bytes_per_node * static_cast<double>(rows), StrCat(place, ": a graph of ", rows, " nodes"));
  return make_graph(static_cast<int>(rows), std::move(edges));
}

graph from_edges(const table& cells, const column_list& columns, bool must_be_names) {
  const bool are_names = must_be_names || !cells.is_numeric(columns[0]) || !cells.is_numeric(columns[1]);
  if (!cells.has_header() && (are_names || (cells.delimiter != ' ' && is_pandas_header(cells.rows[0].cells)))) {
    note(cells.path, "line ", cells.rows[0].line, " is read as an edge; if it is a header, give --header");
  }
  std::vector<std::pair<std::int64_t, string_view>> ends;  // a number, or a name
  for (const table::row& row : cells.rows) {
    for (const std::size_t column : columns) {
      const string_view id = row.cells[column];
      const std::optional<std::int64_t> number = are_names ? 0 : parse_integer(id);
      if (id.empty()) fail(at(cells.path, row.line), "a node id is missing");
      if (!number || (is_missing(id) && !must_be_names)) {
        const char* fault = number ? " is a missing value" : " is not a whole number";
        fail(at(cells.path, row.line), "node id ", quote(id), fault, "; if it is a name, give --names");
      }
      ends.emplace_back(*number, are_names ? id : "");
    }
  }
  auto ids = ends;
  sort_unique(ids);
  const auto node = [&](std::size_t end) { return absl::c_lower_bound(ids, ends[end]) - ids.begin(); };
  edge_list edges;
  for (std::size_t end = 0; end < ends.size(); end += 2) edges.emplace_back(node(end), node(end + 1));
  graph result = make_graph(static_cast<int>(ids.size()), std::move(edges));
  for (const auto& [number, name] : ids) result.ids.push_back(are_names ? StrCat(name) : StrCat(number));
  return result;
}

/// The columns that a header names as an edge's ends, if it names just two.
column_list named_ends(const std::vector<std::string>& header) {
  column_list ends;
  for (std::size_t column = 0; column < header.size(); ++column) {
    if (is_one_of(header[column], "source target src dst from to #source")) ends.push_back(column);
  }
  return ends.size() == 2 ? ends : column_list{};
}

/// A few edges with weights can make a square too, but hardly one with a diagonal of zeros; nor are they all 0 and 1.
std::string infer_layout(const table& cells, const column_list& numeric) {
  const std::size_t rows = cells.rows.size();
  if (rows < 3 || numeric.size() < 3 || numeric[0] > 1) return rows == 2 && numeric.size() > 3 ? "edge-index" : "edges";
  bool is_binary = true;
  bool is_hollow = rows == numeric.size();
  for (std::size_t i = 0; i < rows; ++i) {
    const auto value = [&](std::size_t column) { return parse_real(cells.rows[i].cells[column]).value_or(0); };
    is_binary = is_binary && absl::c_all_of(numeric, [&](auto j) { return value(j) == 0 || value(j) == 1; });
    is_hollow = is_hollow && value(numeric[i]) == 0;
  }
  return is_binary || is_hollow || (rows == numeric.size() && rows > 8) ? "matrix" : "edges";
}

graph from_table(table cells, graph_format format) {
  const bool is_numbered = cells.header.size() > 3 && cells.rows.size() > 2 && is_pandas_header(cells.rows[0].cells);
  if (format.has_header || is_numbered || !named_ends(cells.rows[0].cells).empty()) cells.take_header();
  const column_list numeric = numeric_columns(cells);
  column_list ends = format.columns.empty() ? named_ends(cells.header) : select_columns(cells, format.columns);
  const std::size_t first = cells.header.size() > 2 && cells.has_row_names() ? 1 : 0;
  if (format.layout.empty() && ends.empty() && (cells.header.size() > first + 2 || cells.rows.size() == 2)) {
    format.layout = infer_layout(cells, numeric);
    const std::string where = format.layout == "edges" ? " --columns " + describe({first, first + 1}) : "";
    note(cells.path, "is read from line ", cells.rows[0].line, " with --layout ", format.layout, where);
  }
  if (format.layout == "matrix") {
    const matrix dense = read_numbers(cells, numeric);
    edge_list edges;
    for (std::int64_t i = 0; i < dense.rows * dense.columns; ++i) {
      if (dense.values[i] != 0) edges.emplace_back(i / dense.columns, i % dense.columns);
    }
    return from_matrix(cells.path, dense.rows, dense.columns, std::move(edges));
  }
  if (format.layout == "edge-index") {
    if (cells.rows.size() != 2 || numeric.empty()) fail(cells.path, "an edge index is two rows of numbers");
    const table::row& top = cells.rows[0];
    table turned{cells.path, ' ', {"source", "target"}, {}};
    for (const std::size_t j : numeric) turned.rows.push_back({top.line, {top.cells[j], cells.rows[1].cells[j]}});
    return from_edges(turned, {0, 1}, format.has_names);
  }
  if (ends.empty() && cells.header.size() > 1) ends = {first, first + 1};
  if (ends.size() != 2) fail(at(cells.path, cells.rows[0].line), "an edge needs two node ids");
  return from_edges(cells, ends, format.has_names);
}

}  // namespace

graph make_graph(int nodes, edge_list edges) {
  const std::size_t given = edges.size();
  if (2 * given + nodes > INT_MAX) throw std::length_error("too many edges for 32-bit offsets");
  edges.reserve(2 * given + nodes);
  for (std::size_t edge = 0; edge < given; ++edge) edges.emplace_back(edges[edge].second, edges[edge].first);
  for (int node = 0; node < nodes; ++node) edges.emplace_back(node, node);
  sort_unique(edges);

  graph result{nodes, {0}, {}, std::vector<int>(nodes), {}};
  for (const auto& [row, column] : edges) {
    ++result.degrees[row];
    result.columns.push_back(column);
  }
  absl::c_partial_sum(result.degrees, std::back_inserter(result.offsets));
  return result;
}

graph read_graph(const std::string& path, const graph_format& format) {
  text_file file = read_text(path);
  if (is_matrix_market(file)) {
    const sparse_matrix adjacency = parse_matrix_market(file);
    edge_list edges;
    for (const auto& [row, column, value] : adjacency.entries) edges.emplace_back(row, column);
    return from_matrix(at(path, adjacency.size_line), adjacency.rows, adjacency.columns, std::move(edges));
  }
  for (const char* start : {"<?xml", "<graphml", "<gexf", "{\"", "{\n", "graph [", "graph\n[", "*vertices"}) {
    if (absl::StartsWithIgnoreCase(file.text, start)) fail(path, "is XML, JSON, GML or Pajek; save an edge list");
  }
  if (absl::StrContains(file.text.substr(0, 999), "\n# GMT ")) fail(path, "is an adjacency list; save an edge list");
  // NetworkX ends each edge with a Python dictionary, which holds any number of spaces and commas.
  if (absl::EndsWith(absl::StripAsciiWhitespace(file.text), "}")) {
    for (const string_view line : absl::StrSplit(std::exchange(file.text, ""), '\n')) {
      absl::StrAppend(&file.text, line.substr(0, std::min(line.find("{'"), line.find("{}")) - 1), "\n");
    }
  }
  return from_table(parse_table(file), format);
}

}  // namespace example
