#include "layers.cuh"

namespace heddle_torch {
namespace {

Tensor gated_linear(const Tensor& x, const Tensor& gamma, const Tensor& beta, const Tensor& w, const optional_tensor& b,
                    const Tensor& w_gate, const optional_tensor& b_gate, const optional_tensor& mask, double eps) {
  Tensor y = x.new_empty(shape_with(x, -1, w.size(0)));
  dispatch({x, gamma, beta, w, b, w_gate, b_gate, mask}, [&](auto on, auto element) {
    using T = decltype(element);
    with_layers<T>(gamma, [&](auto make) {
      const auto norm = make.norm(gamma, beta, eps);
      const auto value = make.linear(w, b);
      const auto gate = make.gate(w_gate, b_gate);
      with_rank<1>(x, [&](auto rank) {
        constexpr int axes = decltype(rank)::value;
        make.template with_mask<axes - 1>(mask, [&](auto... options) {
          heddle::gated_linear(on, view<const T, axes>(x, "x"), norm, value, gate, view<T, axes>(y), options...);
        });
      });
    });
  });
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         "gated_linear(Tensor x, Tensor gamma, Tensor beta, Tensor w, Tensor? b, Tensor w_gate, Tensor? b_gate, "
         "Tensor? mask, float eps) -> Tensor",
         gated_linear);
}

}  // namespace heddle_torch
