#pragma once

#include <cstdint>

#include <heddle/functors/sparse_problems.cuh>

namespace heddle {

/// Option of graph_attention: an edge's score is the dot product of `p[row]` and `q[column]`, times `scale`.
///
/// With no score among the options, this one is used with a scale of `1 / sqrt(features)`.
struct dot_product_score {
  double scale;  ///< Multiplies the dot product, before any `edge_bias` is added.
};

/// Option of graph_attention: an edge's score is `LeakyReLU(p[row] + q[column])`, as in GAT.
struct gat_score {
  double negative_slope = 0.2;  ///< LeakyReLU's slope below 0.
};

/// Option of graph_attention: an edge's score is the sum over the features of `weights * LeakyReLU(p[row] +
/// q[column])`, as in GATv2.
template <class View>
struct gatv2_score {
  View weights;                 ///< The attention vector: floating point, with the shape of one row of `p`.
  double negative_slope = 0.2;  ///< LeakyReLU's slope below 0.
};
template <class View, class... Slope>
gatv2_score(View, Slope...) -> gatv2_score<View>;

/// Option of graph_attention: an edge's score is the sum over the features of your own function.
///
/// For the backward pass, the function also needs a member `gradient`, which takes the same arguments and returns a
/// term_gradient.
template <class Function>
struct score {
  Function function;  ///< Called as `function(p, q, edge_place)` on one feature, perhaps more than once.
};
template <class Function>
score(Function) -> score<Function>;

/// The partial derivatives of one feature's term of a `score`, as its member `gradient` returns them.
template <class Real>
struct term_gradient {
  Real p;  ///< With respect to the element of `p`.
  Real q;  ///< With respect to the element of `q`.
};

/// Option of graph_attention: a number that is added to each edge's score. A bias of -inf masks its edge.
template <class View>
struct edge_bias {
  View values;  ///< `[edges]`, or with heads `[edges, heads]`; of `v`'s type, or float for 16 bits.
};
template <class View>
edge_bias(View) -> edge_bias<View>;

/// Option of graph_attention: drops attention weights at random, after the softmax, and divides the others by
/// `1 - probability`. The same seed drops the same weights.
template <class Seed>
struct dropout {
  double probability;  ///< The chance that a weight is dropped, from 0 to 1.
  Seed seed;           ///< An integer, or a view of rank 0 of a 64-bit one, which is read when the call runs.
};
template <class Seed>
dropout(double, Seed) -> dropout<Seed>;

/// Option of graph_attention: a further output with the logsumexp of each row's scores, which the backward pass needs.
template <class View>
struct score_logsumexp {
  View values;  ///< `[rows]`, or with heads `[rows, heads]`; float, or double if `v` is.
};
template <class View>
score_logsumexp(View) -> score_logsumexp<View>;

/// Option of graph_attention_backward: a further output with the gradient of `edge_bias`.
template <class View>
struct bias_gradient {
  View values;  ///< Has the shape and type of the bias.
};
template <class View>
bias_gradient(View) -> bias_gradient<View>;

/// Option of graph_attention_backward: a further output with the gradient of gatv2_score::weights.
template <class View>
struct score_weight_gradient {
  View values;  ///< Has the shape of the weights, and `v`'s type or float for 16 bits.
};
template <class View>
score_weight_gradient(View) -> score_weight_gradient<View>;

}  // namespace heddle
