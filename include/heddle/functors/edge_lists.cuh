#pragma once

#include <heddle/functors/graph.cuh>

namespace heddle {

/// Option of coo_to_csr and csr_transpose: a further output, with the input's edge that each of the output's came from.
/// Gathering values by it puts them in the new order. As an option of spmm it is an input: the number by which the
/// scale knows each edge, so that the values need no gathering.
template <class View>
struct edge_order {
  View edges;
};
template <class View>
edge_order(View) -> edge_order<View>;

}  // namespace heddle
