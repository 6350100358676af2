#pragma once

#include <heddle/core/options.cuh>
#include <heddle/functors/graph.cuh>

namespace heddle {

/// Option of sddmm: what is summed over the features, in place of `p * q`.
template <class Function>
struct term {
  Function function;  ///< Called as `function(p, q, head, feature)`, on two accumulators and two `index_t`.
};
template <class Function>
term(Function) -> term<Function>;

/// Tells a function of yours which feature of which edge it is called for.
struct edge_place {
  index_t row;      ///< The row that owns the edge.
  index_t column;   ///< The column that it points to.
  index_t edge;     ///< Its position in the graph's array of columns.
  index_t head;     ///< 0 if there is no axis of heads.
  index_t feature;  ///< Counted within the head; 0 if there is no axis of features.
};

/// Option of a backward call: the transpose of its graph, which lets it sum over each column's edges without atomics.
template <class Offsets, class Columns, class Order>
struct with_transpose {
  csr<Offsets, Columns> pattern;  ///< What csr_transpose made of the call's graph.
  Order order;                    ///< The view that csr_transpose filled as its `edge_order`.
};
template <class Offsets, class Columns, class Order>
with_transpose(csr<Offsets, Columns>, Order) -> with_transpose<Offsets, Columns, Order>;

}  // namespace heddle
