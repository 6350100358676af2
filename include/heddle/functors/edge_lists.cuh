#pragma once

#include <heddle/functors/graph.cuh>

namespace heddle {

/// Option: the original number of each edge of a graph whose edges have been reordered.
///
/// For coo_to_csr and csr_transpose it is a further output. Gathering the edges' values by it puts them in the new
/// order. For spmm it is an input: the scale and `winning_edges` then use these numbers, so the values need no
/// gathering.
template <class View>
struct edge_order {
  View edges;  ///< `[edges]`, of signed 32- or 64-bit integers.
};
template <class View>
edge_order(View) -> edge_order<View>;

}  // namespace heddle
