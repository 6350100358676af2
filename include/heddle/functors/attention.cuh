#pragma once

#include <cstdint>

#include <heddle/functors/sparse_problems.cuh>

// Options of graph_attention. An edge's score comes from p[row] and q[column].

namespace heddle {

/// The score p . q times `scale`. With no score among the options, the scale is 1 / sqrt(features).
struct dot_product_score {
  double scale;
};

/// GAT's score, LeakyReLU(p + q).
struct gat_score {
  double negative_slope = 0.2;
};

/// GATv2's score, the sum of weights * LeakyReLU(p + q). `weights` has the shape of one row of p.
template <class View>
struct gatv2_score {
  View weights;
  double negative_slope = 0.2;
};
template <class View, class... Slope>
gatv2_score(View, Slope...) -> gatv2_score<View>;

/// Your own score: the sum over the features of function(p, q, edge_place). For the backward pass, it also needs a
/// member gradient(p, q, edge_place) that returns a term_gradient.
template <class Function>
struct score {
  Function function;
};
template <class Function>
score(Function) -> score<Function>;

/// The derivatives of a term of a score.
template <class Real>
struct term_gradient {
  Real p, q;
};

/// A number that is added to each score: [edges], or with heads [edges, heads]. One of -inf masks its edge.
template <class View>
struct edge_bias {
  View values;
};
template <class View>
edge_bias(View) -> edge_bias<View>;

/// Drops each weight with that probability, after the softmax, and scales the others up to keep their mean. `seed` is
/// an integer, or a view of rank 0 of a 64-bit one. The same seed drops the same weights.
template <class Seed>
struct dropout {
  double probability;
  Seed seed;
};
template <class Seed>
dropout(double, Seed) -> dropout<Seed>;

/// A further output, for the backward pass: the logsumexp of the scores of each row and head, in accumulators.
template <class View>
struct score_logsumexp {
  View values;
};
template <class View>
score_logsumexp(View) -> score_logsumexp<View>;

/// Option of the backward pass: where the gradient of `edge_bias` goes.
template <class View>
struct bias_gradient {
  View values;
};
template <class View>
bias_gradient(View) -> bias_gradient<View>;

/// Option of the backward pass: where the gradient of gatv2_score's weights goes.
template <class View>
struct score_weight_gradient {
  View values;
};
template <class View>
score_weight_gradient(View) -> score_weight_gradient<View>;

}  // namespace heddle
