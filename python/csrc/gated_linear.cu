#include "gated_linear.cuh"

namespace heddle_torch {
namespace {

/// Gives y, and with `saves` the two pre-activations, which are otherwise undefined.
std::tuple<Tensor, Tensor, Tensor> gated_linear(const Tensor& x, const optional_tensor& gamma,
                                                const optional_tensor& beta, const Tensor& w, const optional_tensor& b,
                                                const Tensor& w_gate, const optional_tensor& b_gate,
                                                const optional_tensor& mask, double eps, std::string_view norm,
                                                std::string_view activation, std::string_view precision, bool saves) {
  const auto shape = shape_with(x, -1, w.size(0));
  const Tensor y = x.new_empty(shape);
  const Tensor value = saves ? x.new_empty(shape) : Tensor();
  const Tensor gate = saves ? x.new_empty(shape) : Tensor();
  dispatch({x}, [&](auto on, auto element) {
    using T = decltype(element);
    layers<T> make(x);
    const heddle::detail::gated_arguments<T> given{make.data(x, "x"),
                                                   make.norm(norm, gamma, beta, eps),
                                                   make.linear(w, b),
                                                   make.linear(w_gate, b_gate),
                                                   make.mask(mask),
                                                   make.data(y, "y"),
                                                   make.data(value, "the saved value"),
                                                   make.data(gate, "the saved gate")};
    call_in_precision<T>(on, "gated_linear", precision, [&](auto& call, auto arithmetic) {
      heddle::detail::check_and_run<decltype(arithmetic), T, true>(call, given, named_activation(activation),
                                                                   heddle::detail::absent{});
    });
  });
  return {y, value, gate};
}

template <class... Arguments>
struct with_arguments {
  static Tensor recomputed(Arguments... arguments) { return std::get<0>(gated_linear(arguments..., false)); }
  static auto saved(Arguments... arguments) { return gated_linear(arguments..., true); }
};

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  using optional = const optional_tensor&;
  using name = std::string_view;
  using operators = with_arguments<const Tensor&, optional, optional, const Tensor&, optional, const Tensor&, optional,
                                   optional, double, name, name, name>;
  const std::string arguments =
      std::string("(") + gated_layer_schema + ", str norm='layer', str activation='sigmoid', str precision='')";
  define(library, "gated_linear" + arguments + " -> Tensor", operators::recomputed);
  define(library, "gated_linear_saving" + arguments + " -> (Tensor, Tensor, Tensor)", operators::saved);
}

}  // namespace heddle_torch
