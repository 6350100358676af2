#include "layers.cuh"

namespace heddle_torch {
namespace {

/// An activation that is chosen at run time, which spares two sets of kernels.
struct named_activation {
  bool is_gelu, is_silu;

  explicit named_activation(std::string_view name) : is_gelu(name == "gelu"), is_silu(name == "silu") {
    TORCH_CHECK(is_gelu || is_silu || name == "sigmoid", "heddle::gated_linear: the activation is '", name,
                "' but must be 'sigmoid', 'silu' or 'gelu'");
  }

  template <class Real>
  HEDDLE_HOST_DEVICE Real operator()(Real x) const {
    return is_gelu ? heddle::gelu{}(x) : heddle::sigmoid{}(x) * (is_silu ? x : Real{1});
  }
};

Tensor gated_linear(const Tensor& x, const optional_tensor& gamma, const optional_tensor& beta, const Tensor& w,
                    const optional_tensor& b, const Tensor& w_gate, const optional_tensor& b_gate,
                    const optional_tensor& mask, double eps, std::string_view norm, std::string_view activation,
                    std::string_view precision) {
  Tensor y = x.new_empty(shape_with(x, -1, w.size(0)));
  dispatch({x}, [&](auto on, auto element) {
    using T = decltype(element);
    layers<T> make(x);
    const heddle::detail::gated_arguments<T> given{make.data(x, "x"), make.norm(norm, gamma, beta, eps),
                                                   make.linear(w, b), make.linear(w_gate, b_gate),
                                                   make.mask(mask),   make.data(y, "y")};
    call_in_precision<T>(on, "gated_linear", precision, [&](auto& call, auto arithmetic) {
      heddle::detail::check_and_run<decltype(arithmetic), T, -1>(call, given, named_activation(activation),
                                                                 heddle::detail::absent{});
    });
  });
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         "gated_linear(Tensor x, Tensor? gamma, Tensor? beta, Tensor w, Tensor? b, Tensor w_gate, Tensor? b_gate, "
         "Tensor? mask, float eps, str norm='layer', str activation='sigmoid', str precision='') -> Tensor",
         gated_linear);
}

}  // namespace heddle_torch
