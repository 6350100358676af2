#pragma once

#include <heddle/core/config.cuh>

namespace heddle {

/// (x - mean) / sqrt(variance + eps) * gamma + beta along the last axis, with the biased variance.
template <class Gamma, class Beta>
struct layer_norm {
  Gamma gamma;
  Beta beta;
  double eps = 1e-5;
};
template <class Gamma, class Beta, class... Eps>
layer_norm(Gamma, Beta, Eps...) -> layer_norm<Gamma, Beta>;

/// x / sqrt(mean of x^2 + eps) * gamma along the last axis.
template <class Gamma>
struct rms_norm {
  Gamma gamma;
  double eps = 1e-5;
};
template <class Gamma, class... Eps>
rms_norm(Gamma, Eps...) -> rms_norm<Gamma>;

/// In place of a norm: x as it is.
inline constexpr struct no_norm_t {
} no_norm;

/// x * weight^T + bias. The weight is [out, in]; the bias may be left out.
template <class Weight, class Bias = detail::absent>
struct linear {
  Weight weight;
  Bias bias = {};
};
template <class Weight, class... Bias>
linear(Weight, Bias...) -> linear<Weight, Bias...>;

/// sigmoid(x * weight^T + bias), or another activation of it. The weight is [out, in]; the bias may be left out.
template <class Weight, class Bias = detail::absent>
struct gate {
  Weight weight;
  Bias bias = {};
};
template <class Weight, class... Bias>
gate(Weight, Bias...) -> gate<Weight, Bias...>;

/// Option: the two linear layers' results, biases included. gated_linear writes them, and gated_linear_backward reads
/// them in place of working them out again.
template <class Value, class Gate>
struct pre_activations {
  Value value;
  Gate gate;
};
template <class Value, class Gate>
pre_activations(Value, Gate) -> pre_activations<Value, Gate>;

}  // namespace heddle
