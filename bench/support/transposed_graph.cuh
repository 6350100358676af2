#pragma once

#include <heddle/csr_format.cuh>
#include <heddle/functors/sparse_problems.cuh>

#include "support/graph_problem.cuh"

namespace bench {

/// What a backward pass is given of a problem's graph. It counts among the problem's bytes.
class transposed_graph {
 public:
  explicit transposed_graph(graph_problem& of)
      : nodes_(of.nodes),
        edges_(of.edges),
        offsets_(of.add_array(allocate<int>(nodes_ + 1), nodes_ + 1)),
        columns_(of.add_array(allocate<int>(edges_), edges_)),
        order_(of.add_array(allocate<int>(edges_), edges_)) {
    heddle::csr_transpose(heddle::gpu{}, of.adjacency(of.pattern.columns.get()), option().pattern,
                          heddle::edge_order{option().order});
  }

  using index_view = decltype(heddle::view(std::declval<int*>(), index_t{}));

  heddle::with_transpose<index_view, index_view, index_view> option() const {
    return {{heddle::view(offsets_, nodes_ + 1), heddle::view(columns_, edges_)}, heddle::view(order_, edges_)};
  }

  /// The graph's edges whose column is that node.
  std::vector<index_t> edges_to(index_t node) const {
    const std::vector<int> range = download(offsets_ + node, 2);
    const std::vector<int> found = download(order_ + range[0], range[1] - range[0]);
    return {found.begin(), found.end()};
  }

 private:
  index_t nodes_, edges_;
  int *offsets_, *columns_, *order_;
};

}  // namespace bench
