#pragma once

#include <string>
#include <utility>
#include <vector>

namespace example {

/// An undirected, unweighted graph with one self-loop on every node, in compressed sparse rows.
struct graph {
  int nodes = 0;
  std::vector<int> offsets;      ///< [nodes + 1]
  std::vector<int> columns;      ///< [entries], ascending within a row
  std::vector<int> degrees;      ///< [nodes], the self-loop included
  std::vector<std::string> ids;  ///< [nodes], ascending, if the graph came from a list of edges
};

using edge_list = std::vector<std::pair<int, int>>;

/// Edges may repeat, and come in either direction or both.
graph make_graph(int nodes, edge_list edges);

/// What the user says of a table. The reader infers the rest, and notes what it could have read in another way.
struct graph_format {
  std::string layout;   ///< "edges", one to a row; "edge-index", one to a column; or "matrix"
  std::string columns;  ///< the two that hold an edge's ends, as select_columns takes them
  bool has_header = false;
  bool has_names = false;  ///< ids are compared as text, even those that are numbers
};

/// Reads a square matrix, whose non-zeros are the edges, or a list of edges, whose nodes are the ids that occur.
graph read_graph(const std::string& path, const graph_format& format = {});

}  // namespace example
