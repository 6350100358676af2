#pragma once

#include <heddle/core/options.cuh>
#include <heddle/functors/graph.cuh>

namespace heddle {

/// Option of sddmm: what is summed over the features, in place of p * q. It is called as f(p, q, head, feature).
template <class Function>
struct term {
  Function function;
};
template <class Function>
term(Function) -> term<Function>;

/// One feature of one head of an edge. Where there are no heads or no features, they are 0.
struct edge_place {
  index_t row, column, edge, head, feature;
};

/// Option of a backward call: the pattern and the edge order that csr_transpose made of the call's graph.
template <class Offsets, class Columns, class Order>
struct with_transpose {
  csr<Offsets, Columns> pattern;
  Order order;
};
template <class Offsets, class Columns, class Order>
with_transpose(csr<Offsets, Columns>, Order) -> with_transpose<Offsets, Columns, Order>;

}  // namespace heddle
