#pragma once

#include <functional>

#include "reference/rounding.hpp"

// A row with broken offsets counts as empty, and no two rows share an edge. An axis of heads may be left out.
namespace test::reference {

/// The row of each of `edges` edges, or -1.
tensor edge_rows(const tensor& offsets, index_t edges);

/// How often each number below `count` occurs.
tensor histogram(const tensor& numbers, index_t count);

struct extremes {
  tensor values;
  tensor edges;
};

/// Each row's maximum of x[column] if `sign` is 1, or its minimum if -1. A column out of range brings 0.
extremes row_extremes(const tensor& offsets, const tensor& columns, const tensor& x, double sign);

/// Adds weights[edge, head] * x[from[edge], head] to row to[edge] of `rows`, unless either is negative.
tensor scatter(const tensor& to, const tensor& from, const tensor& weights, const tensor& x, index_t rows,
               double roundoff);

using score_term = std::function<double(double p, double q, index_t head, index_t feature)>;

inline double dot_term(double p, double q, index_t /*head*/, index_t /*feature*/) { return p * q; }

// In these three, edges that no row uses keep what `y` holds.
tensor sddmm(const tensor& offsets, const tensor& columns, const tensor& p, const tensor& q, tensor y,
             const score_term& term, double roundoff);
tensor edge_softmax(const tensor& offsets, const tensor& scores, tensor y, double roundoff);
tensor edge_softmax_backward(const tensor& offsets, const tensor& y, const tensor& dy, tensor dscores, double roundoff);

tensor edge_logsumexp(const tensor& offsets, const tensor& scores, double roundoff);

struct sorted_edges {
  tensor offsets;
  tensor columns;
  tensor order;
};

/// Edges whose row is out of range come last, with a column of -1.
sorted_edges coo_to_csr(const tensor& rows, const tensor& columns, index_t row_count);

}  // namespace test::reference
