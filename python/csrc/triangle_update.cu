#include <heddle/triangle_update.cuh>

#include "layers.cuh"

namespace heddle_torch {
namespace {

/// `weights` has the eight of heddle::triangle_weights in order, with a norm's gamma as its weight. `biases` has the
/// biases and betas that `has_bias` announces.
Tensor triangle_update(const Tensor& z, at::TensorList weights, at::TensorList biases, at::IntArrayRef has_bias,
                       const optional_tensor& mask, bool incoming, bool gate_on_raw_input, double eps_in,
                       double eps_out) {
  constexpr std::size_t count = 8;
  TORCH_CHECK(weights.size() == count && has_bias.size() == count &&
                  count - std::count(has_bias.begin(), has_bias.end(), 0) == biases.size(),
              "heddle::triangle_update: there must be 8 weights and flags, and a bias for each flag that is set");
  std::array<optional_tensor, count> bias;
  for (std::size_t layer = 0, next = 0; layer < count; ++layer) {
    if (has_bias[layer] != 0) bias[layer] = biases[next++];
    TORCH_CHECK(weights[layer].device() == z.device() && bias[layer].value_or(z).device() == z.device(),
                "heddle::triangle_update: the layers must be on z's device, which is ", z.device());
  }
  Tensor y = z.new_empty(z.sizes());
  dispatch({z, mask}, [&](auto on, auto element) {
    using T = decltype(element);
    with_layers<T>(weights[0], [&](auto make) {
      const auto norm = [&](int i, double eps) {
        return make.norm(weights[i], bias[i] ? *bias[i] : weights[i].new_zeros(weights[i].sizes()), eps);
      };
      const auto linear = [&](int i) { return make.linear(weights[i], bias[i]); };
      const auto gate = [&](int i) { return make.gate(weights[i], bias[i]); };
      const heddle::triangle_weights all{norm(0, eps_in), linear(1),        gate(2),   linear(3),
                                         gate(4),         norm(5, eps_out), linear(6), gate(7)};
      const auto run = [&](auto... options) {
        heddle::triangle_update(on, incoming ? heddle::incoming : heddle::outgoing, view<const T, 4>(z, "z"), all,
                                view<T, 4>(y, "z"), options...);
      };
      make.template with_mask<3>(mask, [&](auto... masked) {
        gate_on_raw_input ? run(masked..., heddle::gate_on_raw_input) : run(masked...);
      });
    });
  });
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         "triangle_update(Tensor z, Tensor[] weights, Tensor[] biases, int[] has_bias, Tensor? mask, bool incoming, "
         "bool gate_on_raw_input, float eps_in, float eps_out) -> Tensor",
         triangle_update);
}

}  // namespace heddle_torch
