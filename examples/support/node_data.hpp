// Files with a row for each node of a graph. Rows go to nodes by id if the graph has ids and a table's first column
// holds exactly those, and otherwise by position. Each reader prints which.
#pragma once

#include "support/graph.hpp"
#include "support/matrix.hpp"

namespace example {

/// Reads Matrix Market, or the numeric columns of a table other than its ids.
matrix read_features(const std::string& path, const graph& links);

/// Reads a class, a number or a name, from `column`, or by default from the second or only one. Classes are numbered
/// from 0 in the order of the nodes, and a missing one is -1.
std::vector<int> read_labels(const std::string& path, const graph& links, const std::string& column = "");

}  // namespace example
