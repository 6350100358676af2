#pragma once

#include "layers.cuh"

namespace heddle_torch {

/// The arguments that both directions of gated_linear start with.
inline constexpr const char* gated_layer_schema =
    "Tensor x, Tensor? gamma, Tensor? beta, Tensor w, Tensor? b, Tensor w_gate, Tensor? b_gate, Tensor? mask, float "
    "eps";

/// An activation that is chosen at run time, which spares two sets of kernels.
struct named_activation {
  bool is_gelu, is_silu;

  explicit named_activation(std::string_view name) : is_gelu(name == "gelu"), is_silu(name == "silu") {
    TORCH_CHECK(is_gelu || is_silu || name == "sigmoid", "heddle::gated_linear: the activation is '", name,
                "' but must be 'sigmoid', 'silu' or 'gelu'");
  }

  /// The sigmoid and the SiLU differ by so little that they share their code.
  struct sigmoid_or_silu {
    bool is_silu;

    template <class Real>
    HEDDLE_HOST_DEVICE Real operator()(Real x) const {
      return heddle::sigmoid{}(x) * (is_silu ? x : Real{1});
    }

    template <class Real>
    [[nodiscard]] HEDDLE_HOST_DEVICE Real derivative(Real x) const {
      return is_silu ? heddle::silu{}.derivative(x) : heddle::sigmoid{}.derivative(x);
    }
  };

  template <class Real>
  HEDDLE_HOST_DEVICE Real operator()(Real x) const {
    return is_gelu ? heddle::gelu{}(x) : sigmoid_or_silu{is_silu}(x);
  }

  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real derivative(Real x) const {
    return is_gelu ? heddle::gelu{}.derivative(x) : sigmoid_or_silu{is_silu}.derivative(x);
  }
};

/// The kernels find this overload, and so branch once for many elements.
template <class Run>
HEDDLE_DEVICE void with_function(const named_activation& function, const Run& run) {
  if (function.is_gelu) {
    run(heddle::gelu{});
  } else {
    run(named_activation::sigmoid_or_silu{function.is_silu});
  }
}

}  // namespace heddle_torch
