// For libFuzzer: whatever a file holds, each reader gives a consistent result or an error that names the file.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "support/memory.hpp"
#include "support/node_data.hpp"
#include "support/table_columns.hpp"

/// In place of memory.cpp: a machine with a megabyte, so that taking more without asking exceeds libFuzzer's limit.
void example::require_memory(double bytes, const std::string& what) {
  if (bytes > 1e6) throw std::runtime_error(what + " would take too much");
}

namespace {

void expect(bool condition) {
  if (!condition) std::abort();
}

template <class Read>
void attempt(const std::string& path, Read read) {
  try {
    read();
  } catch (const std::runtime_error& error) {
    expect(absl::StartsWith(error.what(), path + ":"));
  }
}

void check_graph(const example::graph& links) {
  expect(links.offsets.size() == links.nodes + std::size_t{1} &&
         links.offsets.back() == static_cast<int>(links.columns.size()));
  expect(links.ids.empty() || links.ids.size() == links.degrees.size());
  for (const int column : links.columns) expect(0 <= column && column < links.nodes);
}

void check_table(const example::table& cells) {
  for (const auto& row : cells.rows) expect(row.cells.size() == cells.header.size());
  attempt(cells.path, [&] {
    for (const std::size_t column : example::select_columns(cells, cells.rows[0].cells[0]))
      expect(column < cells.header.size());
  });
  for (const double value : example::read_numbers(cells, example::numeric_columns(cells)).values)
    expect(std::isfinite(value));
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the name is libFuzzer's
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const int file = memfd_create("input", 0);
  static const std::string path = "/proc/self/fd/" + std::to_string(file);
  expect(ftruncate(file, 0) == 0 && pwrite(file, bytes, size, 0) == static_cast<ssize_t>(size));
  const char* const layouts[] = {"", "", "", "edges", "edge-index", "matrix"};
  const example::graph_format format{layouts[size % 6], "", size % 5 == 0, size % 7 == 0};
  attempt(path, [&] { check_graph(example::read_graph(path, format)); });
  attempt(path, [] { check_table(example::parse_table(example::read_text(path))); });
  example::graph three = example::make_graph(3, {});
  three.ids = {"1", "2", "3"};
  attempt(path, [&] { expect(example::read_features(path, three).rows == 3); });
  attempt(path, [&] { expect(example::read_labels(path, three).size() == 3); });
  return 0;
}
