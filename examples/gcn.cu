// The propagation of a graph convolutional network: features are averaged over neighbours, by one SpMM a hop.

#include <heddle/spmm.cuh>

#include "support/classifier.hpp"
#include "support/command_line.hpp"
#include "support/device.cuh"
#include "support/graph.hpp"
#include "support/node_data.hpp"
#include "support/synthetic.hpp"

/// Replaces the features X with Â^hops X, where Â = D^-½ A D^-½ is applied on the fly and never stored.
template <class Executor>
void propagate(Executor on, const example::graph& graph, example::matrix& features, int hops) {
  const example::array offsets(on, graph.offsets);
  const example::array columns(on, graph.columns);
  const example::array degrees(on, graph.degrees);
  example::array x(on, features.values);
  example::array<double> y(on, x.size());

  for (int hop = 0; hop < hops; ++hop) {
    heddle::spmm(on, heddle::csr{heddle::view(offsets), heddle::view(columns)},
                 heddle::view(x, graph.nodes, features.columns), heddle::view(y, graph.nodes, features.columns),
                 heddle::gcn_norm{heddle::view(degrees)});
    std::swap(x, y);
  }

  features.values = x.to_host(on);
}

int main(int argc, char** argv) try {
  std::string path;
  std::string features_path;
  std::string labels_path;
  std::string label_column;
  std::string output;
  example::graph_format format;
  int hops = 2;
  example::command_line flags("Propagates node features over a graph, as a graph convolutional network does.");
  flags.add("FILE", path, "An edge list or an adjacency matrix (default: four communities, with features and labels)");
  flags.add("--layout", format.layout, {"edges", "edge-index", "matrix"},
            "How a table holds the graph (default: inferred)");
  flags.add("--columns", format.columns, "The two columns of FILE that hold an edge's ends, by number or name");
  flags.add("--header", format.has_header, "The first row of FILE names the columns, even if it looks like an edge");
  flags.add("--names", format.has_names, "Compare node ids as text, even if most are numbers");
  flags.add("--features", features_path, "A row for each node, in Matrix Market or CSV (default: a column of ones)");
  flags.add("--labels", labels_path, "A line for each node, with its class in the second or only column");
  flags.add("--label-column", label_column, "The column that holds the class instead, by number or name");
  flags.add("--hops", hops, 0, "How many times to propagate");
  flags.add("--output", output, "Write the result here: Matrix Market if the name ends in .mtx, else CSV");
  for (const char* flag : {"--layout", "--columns", "--header", "--names"}) flags.needs(flag, "FILE");
  flags.needs("--label-column", "--labels");
  flags.parse(argc, argv);

  example::labelled_graph input;
  if (path.empty()) {
    input = example::make_communities();
  } else {
    input.links = example::read_graph(path, format);
    input.features = example::matrix(input.links.nodes, 1, 1.0);
  }
  if (!features_path.empty()) input.features = example::read_features(features_path, input.links);
  if (!labels_path.empty()) input.labels = example::read_labels(labels_path, input.links, label_column);

  example::run_on_best_device(flags.force_cpu(), [&](auto on) { propagate(on, input.links, input.features, hops); });

  std::printf("nodes: %d\nentries: %zu\n", input.links.nodes, input.links.columns.size());
  std::printf("norm: %.5f\n", example::norm(input.features.values));
  if (!input.labels.empty()) {
    const example::score score = example::classify_by_nearest_mean(input.features, input.labels);
    std::printf("correct: %d\ntested: %d\n", score.correct, score.tested);
  }
  if (!output.empty()) example::write_matrix(output, input.features);
} catch (const std::exception& error) {
  return example::report(error);
}
