#pragma once

#include <cstdint>
#include <functional>

#include "reference/rounding.hpp"

namespace test::reference {

struct attention_place {
  index_t row, column, edge, head, feature;
};

/// A term of a score, and its derivatives by p, by q and by the weight of its head and feature.
struct differentiated_term {
  double value, by_p, by_q, by_weight = 0;
};

/// The axis of heads may be left out of all the tensors, and that of features out of p and q.
struct attention_inputs {
  tensor offsets, columns, p, q, v;
  std::function<differentiated_term(double p, double q, const attention_place& at)> term;
  tensor bias;  ///< empty for none
  double dropout = 0;
  std::uint64_t seed = 0;
};

/// The gradients of edges that are unused or bad data are 0.
struct attention_results {
  tensor y, logsumexp, dp, dq, dv, dbias, dweights;
};

attention_results graph_attention(const attention_inputs& in, const tensor& dy, double roundoff);

}  // namespace test::reference
