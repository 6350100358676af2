#include <heddle/triangle_update.cuh>

#include "layers.cuh"

namespace heddle_torch {
namespace {

/// `weights` has the eight of heddle::triangle_weights in order, with a norm's gamma as its weight. `biases` has the
/// biases and betas that `has_bias` announces.
Tensor triangle_update(const Tensor& z, at::TensorList weights, at::TensorList biases, at::IntArrayRef has_bias,
                       const optional_tensor& mask, bool incoming, bool gate_on_raw_input, double eps_in,
                       double eps_out, std::string_view norm_in, std::string_view norm_out, bool add_residual,
                       std::string_view precision) {
  constexpr std::size_t count = 8;
  TORCH_CHECK(z.dim() >= 3, "heddle::triangle_update: z is ", z.sizes(), " but must be [..., n, n, channels]");
  TORCH_CHECK(weights.size() == count && has_bias.size() == count &&
                  count - std::count(has_bias.begin(), has_bias.end(), 0) == biases.size(),
              "heddle::triangle_update: there must be 8 weights and flags, and a bias for each flag that is set");
  std::array<optional_tensor, count> bias;
  for (std::size_t layer = 0, next = 0; layer < count; ++layer) {
    if (has_bias[layer] != 0) bias[layer] = biases[next++];
  }
  Tensor y = z.new_empty(z.sizes());
  dispatch({z}, [&](auto on, auto element) {
    using T = decltype(element);
    layers<T> make(z);
    const auto linear = [&](int i) { return make.linear(weights[i], bias[i]); };
    const heddle::detail::triangle_arguments<T> given{incoming ? heddle::incoming : heddle::outgoing,
                                                      make.data(z, "z"),
                                                      make.norm(norm_in, weights[0], bias[0], eps_in),
                                                      linear(1),
                                                      linear(2),
                                                      linear(3),
                                                      linear(4),
                                                      make.norm(norm_out, weights[5], bias[5], eps_out),
                                                      linear(6),
                                                      linear(7),
                                                      make.mask(mask),
                                                      make.data(y, "y"),
                                                      gate_on_raw_input,
                                                      add_residual};
    call_in_precision<T>(on, "triangle_update", precision, [&](auto& call, auto arithmetic) {
      heddle::detail::check_and_run<decltype(arithmetic), T, -1>(call, given, heddle::detail::absent{});
    });
  });
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         "triangle_update(Tensor z, Tensor[] weights, Tensor[] biases, int[] has_bias, Tensor? mask, bool incoming, "
         "bool gate_on_raw_input, float eps_in, float eps_out, str norm_in='layer', str norm_out='layer', "
         "bool add_residual=False, str precision='') -> Tensor",
         triangle_update);
}

}  // namespace heddle_torch
