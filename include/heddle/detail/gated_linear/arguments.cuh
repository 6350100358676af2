#pragma once

#include <heddle/core/call.cuh>
#include <heddle/detail/gated_linear/problem.cuh>
#include <heddle/functors/layers.cuh>

// Checks the layers that a caller passes, and turns them into what problem.cuh describes.

namespace heddle::detail {

template <class View, class T>
inline constexpr bool is_parameter_vector = rank_of<View> == 1 && goes_with<value_t<View>, T>;

template <class View, class T, int Rank>
inline constexpr bool is_row_mask =
    is_absent<View> || (rank_of<View> == Rank && (goes_with<value_t<View>, T> || std::is_same_v<value_t<View>, bool>));

template <class Function, class Real, class = void>
inline constexpr bool has_derivative = false;
template <class Function, class Real>
inline constexpr bool
    has_derivative<Function, Real, std::void_t<decltype(std::declval<Function>().derivative(Real{}))>> = true;

/// A norm as arguments.
template <class T>
struct norm_arguments {
  norm_kind kind = norm_kind::none;
  argument gamma, beta;
  double eps = 0;

  norm_arguments(norm_kind kind, const argument& gamma, const argument& beta, double eps)
      : kind(kind), gamma(gamma), beta(beta), eps(eps) {}

  template <class Gamma, class Beta>
  norm_arguments(const char* gamma_name, const char* beta_name, const layer_norm<Gamma, Beta>& norm)
      : kind(norm_kind::layer), gamma(gamma_name, norm.gamma), beta(beta_name, norm.beta), eps(norm.eps) {
    static_assert(is_parameter_vector<Gamma, T> && is_parameter_vector<Beta, T>,
                  "heddle::layer_norm: gamma and beta must have rank 1 and the data's type, or float for 16-bit data");
  }

  template <class Gamma>
  norm_arguments(const char* gamma_name, const char* /*beta_name*/, const rms_norm<Gamma>& norm)
      : kind(norm_kind::rms), gamma(gamma_name, norm.gamma), eps(norm.eps) {
    static_assert(is_parameter_vector<Gamma, T>,
                  "heddle::rms_norm: gamma must have rank 1 and the data's type, or float for 16-bit data");
  }

  template <class Other>
  norm_arguments(const char* /*gamma_name*/, const char* /*beta_name*/, const Other& /*norm*/) {
    static_assert(std::is_same_v<Other, no_norm_t>, "heddle: a norm must be layer_norm, rms_norm or no_norm");
  }

  void require_width(call& call, index_t width, const argument& source) const {
    call.require_shape(gamma, {width}, source);
    call.require_shape(beta, {width}, source);
    if (kind != norm_kind::none)
      call.require(eps >= 0, "the eps that goes with ", gamma, " must not be negative or NaN");
  }

  [[nodiscard]] row_norm<T> fold() const { return {kind, gamma, beta, eps}; }
};

/// A linear or a gate as arguments.
template <class T>
struct layer_arguments {
  argument weight, bias;

  layer_arguments(const argument& weight, const argument& bias) : weight(weight), bias(bias) {}

  template <template <class, class> class Layer, class Weight, class Bias>
  layer_arguments(const char* weight_name, const char* bias_name, const Layer<Weight, Bias>& layer)
      : weight(weight_name, layer.weight), bias(bias_name, layer.bias) {
    static_assert(rank_of<Weight> == 2 && std::is_same_v<value_t<Weight>, T>,
                  "heddle: a weight must have rank 2 and the data's element type");
    static_assert(is_absent<Bias> || is_parameter_vector<Bias, T>,
                  "heddle: a bias must have rank 1 and the data's type, or float for 16-bit data");
  }

  template <class... Sources>
  void require_shape(call& call, index_t out, index_t in, const Sources&... sources) const {
    call.require_shape(weight, {out, in}, sources...);
    call.require_shape(bias, {out}, weight);
  }

  [[nodiscard]] projection<T> fold() const { return {as_matrices<const T>(weight).first, parameter_vector<T>(bias)}; }
};

/// Whether Gradients is `not_wanted`, or the same kind of layer as Layer.
template <class Gradients, class Layer>
inline constexpr bool is_gradient_of = is_absent<Gradients> || has_key<typename option_key<Layer>::type, Gradients>;

/// The gradients of a linear layer's two arrays, or of a norm's gamma and beta.
struct layer_gradients {
  argument weight, bias;
};

template <class T, int Rank, class View>
argument gradient_of(const char* name, const View& view) {
  static_assert(is_absent<View> || (is_writable<View> && rank_of<View> == Rank && goes_with<value_t<View>, T>),
                "heddle: a parameter's gradient must be a writable view of its rank and the data's type, or float for "
                "16-bit data");
  return {name, view};
}

template <class T, int WeightRank, class Layer>
layer_gradients gradients_of([[maybe_unused]] const char* weight_name, [[maybe_unused]] const char* bias_name,
                             [[maybe_unused]] const Layer& layer) {
  if constexpr (std::is_empty_v<Layer>) {
    return {};
  } else if constexpr (has_key<rms_norm<absent>, Layer>) {
    return {gradient_of<T, 1>(weight_name, layer.gamma), {}};
  } else if constexpr (WeightRank == 1) {
    return {gradient_of<T, 1>(weight_name, layer.gamma), gradient_of<T, 1>(bias_name, layer.beta)};
  } else {
    return {gradient_of<T, 2>(weight_name, layer.weight), gradient_of<T, 1>(bias_name, layer.bias)};
  }
}

}  // namespace heddle::detail
