#include "gated_linear.cuh"

namespace heddle_torch {
namespace {

/// Gives those of the gradients of x, gamma, beta, w, b, w_gate and b_gate whose bits are set in `wanted`, from the
/// lowest.
std::vector<Tensor> gated_linear_backward(const Tensor& x, const optional_tensor& gamma, const optional_tensor& beta,
                                          const Tensor& w, const optional_tensor& b, const Tensor& w_gate,
                                          const optional_tensor& b_gate, const optional_tensor& mask, double eps,
                                          std::string_view norm, std::string_view activation,
                                          std::string_view precision, const Tensor& grad, const optional_tensor& value,
                                          const optional_tensor& gate, index_t wanted) {
  TORCH_CHECK(value.has_value() == gate.has_value(),
              "heddle::gated_linear_backward: pass both pre-activations or neither");
  std::vector<Tensor> gradients;
  dispatch({x}, [&](auto on, auto element) {
    using T = decltype(element);
    layers<T> make(x);
    wanted_gradients<T> room(x, wanted, gradients);
    const heddle::detail::gated_arguments<T> given{make.data(x, "x"),
                                                   make.norm(norm, gamma, beta, eps),
                                                   make.linear(w, b),
                                                   make.linear(w_gate, b_gate),
                                                   make.mask(mask),
                                                   make.data(grad, "grad"),
                                                   make.data(value.value_or(Tensor()), "the saved value"),
                                                   make.data(gate.value_or(Tensor()), "the saved gate")};
    const auto of = [&](const optional_tensor& parameter) { return make.gradient(room.next(parameter)); };
    const heddle::detail::gradient_arguments results{
        make.data(room.next(x), "dx"), {of(gamma), of(beta)}, {of(w), of(b)}, {of(w_gate), of(b_gate)}};
    call_in_precision<T>(on, "gated_linear_backward", precision, [&](auto& call, auto arithmetic) {
      heddle::detail::check_and_run<decltype(arithmetic), T, true>(call, given, results, named_activation(activation),
                                                                   heddle::detail::absent{});
    });
  });
  return gradients;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         std::string("gated_linear_backward(") + gated_layer_schema +
             ", str norm, str activation, str precision, Tensor grad, Tensor? value, Tensor? gate, int wanted) -> "
             "Tensor[]",
         gated_linear_backward);
}

}  // namespace heddle_torch
