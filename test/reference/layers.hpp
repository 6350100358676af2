#pragma once

#include <cstdint>

#include "reference/rounding.hpp"

namespace test::reference {

/// The unit roundoffs of a network layer.
struct arithmetic {
  double sums;
  double operands;     ///< of the type to which the operands of a matrix product may be rounded
  double weights = 0;  ///< the same for the weights, if they are not of that type already
};

template <class T>
inline constexpr arithmetic arithmetic_of{roundoff<wide<T>>, roundoff<T>};

enum class norm_kind : std::uint8_t { layer, rms, none };

struct norm_weights {
  tensor gamma;
  tensor beta;
  double eps = 1e-5;
  norm_kind kind = norm_kind::layer;
};

struct linear_weights {
  tensor w;  ///< [out, in]
  tensor b;  ///< empty for none
};

tensor layer_norm(const tensor& x, const norm_weights& norm, double roundoff);

using activation = double (*)(double);

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
inline double silu(double x) { return x * sigmoid(x); }
inline double gelu(double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; }

/// `mask` has a value per row, or is empty for none.
tensor gated_linear(const tensor& x, const norm_weights& norm, const linear_weights& linear, const linear_weights& gate,
                    const tensor& mask, arithmetic precision, activation function = sigmoid);

inline double sigmoid_slope(double x) { return sigmoid(x) * sigmoid(-x); }
inline double silu_slope(double x) { return sigmoid(x) * (1 + x * sigmoid(-x)); }
inline double gelu_slope(double x) {
  return std::erfc(-x / std::sqrt(2.0)) / 2 + x * std::exp(-x * x / 2) / std::sqrt(2 * std::acos(-1.0));
}

/// The result of a norm and one linear layer.
tensor pre_activation(const tensor& x, const norm_weights& norm, const linear_weights& layer, arithmetic precision);

struct gated_gradients {
  tensor x, gamma, beta;
  linear_weights linear, gate;
};

/// The gate's function and its derivative, and the roundoff of the pre-activations if they were saved.
struct gate_derivative {
  activation function = sigmoid;
  activation slope = sigmoid_slope;
  double saved_roundoff = 0;
};

/// Masked rows of x and dy may hold anything.
gated_gradients gated_linear_backward(tensor x, const norm_weights& norm, const linear_weights& linear,
                                      const linear_weights& gate, const tensor& mask, const tensor& dy,
                                      arithmetic precision, const gate_derivative& gating = {});

struct triangle_weights {
  norm_weights norm_in;
  linear_weights a, a_gate, b, b_gate;
  norm_weights norm_out;
  linear_weights out, out_gate;
};

struct triangle_options {
  bool outgoing = false;
  bool gate_on_raw_input = false;
  tensor mask;
  bool add_residual = false;
};

tensor triangle_update(const tensor& z, const triangle_weights& weights, const triangle_options& options,
                       arithmetic precision);

/// The outputs y[S, S] of an update, for a set S of indices, which need only `panel` and `corner` = z[S, S].
/// The panel is z[:, S] if the update is incoming, and z[S, :] if it is outgoing; the mask is the panel's.
tensor triangle_update_corner(const tensor& panel, const tensor& corner, const triangle_weights& weights,
                              const triangle_options& options, arithmetic precision);

struct triangle_gradients {
  tensor z;
  triangle_weights weights;
};

triangle_gradients triangle_update_backward(const tensor& z, const triangle_weights& weights,
                                            const triangle_options& options, const tensor& dy, arithmetic precision);

}  // namespace test::reference
