#pragma once

#include <heddle/core/config.cuh>

namespace heddle {

/// The parameters of a LayerNorm along the last axis: (x - mean) / sqrt(variance + eps) * gamma + beta.
///
/// The variance is the biased one. The views have the data's type, or float for 16-bit data.
template <class Gamma, class Beta>
struct layer_norm {
  Gamma gamma;        ///< the scales, [width]
  Beta beta;          ///< the offsets, [width]
  double eps = 1e-5;  ///< added to the variance; at least 0
};
template <class Gamma, class Beta, class... Eps>
layer_norm(Gamma, Beta, Eps...) -> layer_norm<Gamma, Beta>;

/// The parameters of an RMSNorm along the last axis: x / sqrt(mean of x^2 + eps) * gamma.
template <class Gamma>
struct rms_norm {
  Gamma gamma;        ///< the scales, [width], of the data's type, or float for 16-bit data
  double eps = 1e-5;  ///< added to the mean square; at least 0
};
template <class Gamma, class... Eps>
rms_norm(Gamma, Eps...) -> rms_norm<Gamma>;

/// The type of `no_norm`.
struct no_norm_t {};
/// Stands in place of a norm, and leaves x as it is.
inline constexpr no_norm_t no_norm;

/// The parameters of a linear layer: x * weight^T + bias.
template <class Weight, class Bias = detail::absent>
struct linear {
  Weight weight;   ///< [out, in], of the data's type
  Bias bias = {};  ///< [out], of the data's type, or float for 16-bit data; it may be left out
};
template <class Weight, class... Bias>
linear(Weight, Bias...) -> linear<Weight, Bias...>;

/// The parameters of a gate: sigmoid(x * weight^T + bias), or another `activation` in place of the sigmoid.
template <class Weight, class Bias = detail::absent>
struct gate {
  Weight weight;   ///< [out, in], of the data's type
  Bias bias = {};  ///< [out], of the data's type, or float for 16-bit data; it may be left out
};
template <class Weight, class... Bias>
gate(Weight, Bias...) -> gate<Weight, Bias...>;

/// Option: the results of gated_linear's two linear layers, before the activation and the mask.
///
/// gated_linear writes them, and gated_linear_backward reads them in place of computing them again. Both views have
/// y's shape and x's type.
template <class Value, class Gate>
struct pre_activations {
  Value value;  ///< norm(x) * w^T + b
  Gate gate;    ///< norm(x) * w_gate^T + b_gate
};
template <class Value, class Gate>
pre_activations(Value, Gate) -> pre_activations<Value, Gate>;

}  // namespace heddle
