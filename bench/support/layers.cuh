// Layers with random parameters: on the device for Heddle, and in double on the host for the reference.
#pragma once

#include <cmath>
#include <heddle/gated_linear.cuh>
#include <numeric>
#include <string>
#include <type_traits>
#include <vector>

#include "support/problem.cuh"

namespace bench {

using activations = std::vector<double>;

/// The share of rows that a mask keeps.
inline constexpr float mask_density = 0.9f;

/// The type that a call on data of type T with these options rounds its operands to.
template <class T, class... Options>
using arithmetic = heddle::detail::arithmetic_t<T, Options...>;

template <>
inline constexpr const char* type_name<heddle::precision::tf32_t> = "tf32";

template <class T, class Arithmetic>
std::string precision_name() {
  return std::is_same_v<T, Arithmetic> ? type_name<T> : concatenate(type_name<T>, " as ", type_name<Arithmetic>);
}

/// For one gated layer: a few roundings, of the normalised row, the weights and the result, to 11 significant bits in
/// half and tf32 and to 8 in bf16. In float the rounding of the sums matters most.
template <class Arithmetic>
inline constexpr double layer_tolerance = 2e-3;
template <>
inline constexpr double layer_tolerance<bf16> = 1e-2;
template <>
inline constexpr double layer_tolerance<float> = 1e-5;

template <class T, class Generator>
activations host_row(const input<T, Generator>& values, index_t row, index_t width) {
  activations result(width);
  for (index_t i = 0; i < width; ++i) result[i] = values[row * width + i];
  return result;
}

inline double gated(double value, double gate) { return value / (1 + std::exp(-gate)); }

/// A LayerNorm, or if it is not `Centred` an RMSNorm, which has no beta.
template <class T, bool Centred = true>
class norm_layer {
 public:
  norm_layer(problem& owner, index_t width)
      : width_(width),
        gamma_(owner.add_random<T>(width, 0.5f, 1.5f)),
        beta_(owner.add_random<T>(Centred ? width : 0, -0.1f, 0.1f)) {}

  const T* gamma() const { return gamma_.data; }
  const T* beta() const { return Centred ? beta_.data : nullptr; }

  auto as_norm() const {
    if constexpr (Centred) {
      return heddle::layer_norm{heddle::view(gamma(), width_), heddle::view(beta(), width_)};
    } else {
      return heddle::rms_norm{heddle::view(gamma(), width_)};
    }
  }

  activations operator()(activations x) const {
    const auto count = static_cast<double>(width_);
    const double mean = Centred ? std::accumulate(x.begin(), x.end(), 0.0) / count : 0;
    for (double& each : x) each -= mean;
    const double deviation = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / count + 1e-5);
    for (index_t i = 0; i < width_; ++i) x[i] = x[i] / deviation * gamma_[i] + (Centred ? beta_[i] : 0);
    return x;
  }

 private:
  index_t width_;
  input<T> gamma_;
  input<T> beta_;
};

template <class T>
class linear_layer {
 public:
  linear_layer(problem& owner, index_t in, index_t out)
      : in_(in),
        out_(out),
        weights_(owner.add_random<T>(out * in, -weight_bound(in), weight_bound(in))),
        bias_(owner.add_random<T>(out, -0.1f, 0.1f)),
        host_weights_(host_row(weights_, 0, out * in)) {}

  auto weights() const { return heddle::view(weights_.data, out_, in_); }
  auto bias() const { return heddle::view(bias_.data, out_); }
  auto as_linear() const { return heddle::linear{weights(), bias()}; }
  auto as_gate() const { return heddle::gate{weights(), bias()}; }

  /// One channel of the layer's output.
  double operator()(const activations& x, index_t channel) const {
    return std::inner_product(x.begin(), x.end(), host_weights_.begin() + channel * in_, bias_[channel]);
  }

 private:
  /// Keeps the variance of the activations.
  static float weight_bound(index_t in) { return std::sqrt(3.0f / static_cast<float>(in)); }

  index_t in_;
  index_t out_;
  input<T> weights_;
  input<T> bias_;
  std::vector<double> host_weights_;
};

}  // namespace bench
