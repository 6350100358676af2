#pragma once

#include <heddle/triangle_update.cuh>

#include "layers.cuh"

namespace heddle_torch {

/// The arguments that both directions of triangle_update start with.
inline constexpr const char* triangle_schema =
    "Tensor z, Tensor[] weights, Tensor[] biases, int[] has_bias, Tensor? mask, bool incoming, bool gate_on_raw_input, "
    "float eps_in, float eps_out";

/// The eight layers of heddle::triangle_weights in order, with a norm's gamma as its weight and its beta as its bias.
struct triangle_parameters {
  static constexpr std::size_t count = 8;

  /// `given_biases` are those that `has_bias` announces.
  triangle_parameters(at::TensorList weights, at::TensorList given_biases, at::IntArrayRef has_bias)
      : weights(weights) {
    TORCH_CHECK(weights.size() == count && has_bias.size() == count &&
                    count - std::count(has_bias.begin(), has_bias.end(), 0) == given_biases.size(),
                "heddle::triangle_update: there must be 8 weights and flags, and a bias for each flag that is set");
    for (std::size_t layer = 0, next = 0; layer < count; ++layer) {
      if (has_bias[layer] != 0) biases[layer] = given_biases[next++];
    }
  }

  at::TensorList weights;
  std::array<optional_tensor, count> biases;
};

/// What else both directions take.
struct triangle_settings {
  bool incoming, gate_on_raw_input;
  double eps_in, eps_out;
  std::string_view norm_in, norm_out;
  bool add_residual;
};

/// All the arguments but y and the saved planes.
template <class T>
heddle::detail::triangle_arguments<T> erased_triangle(layers<T>& make, const Tensor& z,
                                                      const triangle_parameters& given, const optional_tensor& mask,
                                                      const triangle_settings& settings) {
  TORCH_CHECK(z.dim() >= 3, "heddle::triangle_update: z is ", z.sizes(), " but must be [..., n, n, channels]");
  const auto linear = [&](int i) { return make.linear(given.weights[i], given.biases[i]); };
  return {settings.incoming ? heddle::incoming : heddle::outgoing,
          make.data(z, "z"),
          make.norm(settings.norm_in, given.weights[0], given.biases[0], settings.eps_in),
          linear(1),
          linear(2),
          linear(3),
          linear(4),
          make.norm(settings.norm_out, given.weights[5], given.biases[5], settings.eps_out),
          linear(6),
          linear(7),
          make.mask(mask),
          {},
          settings.gate_on_raw_input,
          settings.add_residual,
          {}};
}

inline argument erased_planes(const Tensor& saved) {
  return {"the saved planes", view<std::uint8_t, 1>(saved, "the saved planes")};
}

}  // namespace heddle_torch
