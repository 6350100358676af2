#include "triangle_update.cuh"

namespace heddle_torch {
namespace {

/// Gives those of the gradients of z, the weights and the biases whose bits are set in `wanted`, from the lowest.
std::vector<Tensor> triangle_update_backward(const Tensor& z, at::TensorList weights, at::TensorList biases,
                                             at::IntArrayRef has_bias, const optional_tensor& mask, bool incoming,
                                             bool gate_on_raw_input, double eps_in, double eps_out,
                                             std::string_view norm_in, std::string_view norm_out, bool add_residual,
                                             std::string_view precision, const Tensor& grad,
                                             const optional_tensor& saved, index_t wanted) {
  const triangle_parameters parameters(weights, biases, has_bias);
  std::vector<Tensor> gradients;
  dispatch({z}, [&](auto on, auto element) {
    using T = decltype(element);
    layers<T> make(z);
    auto given = erased_triangle(make, z, parameters, mask,
                                 {incoming, gate_on_raw_input, eps_in, eps_out, norm_in, norm_out, add_residual});
    given.y = make.data(grad, "grad");
    if (saved) given.saved = erased_planes(*saved);

    heddle::detail::triangle_gradient_arguments of;
    const std::array each{&of.norm_in, &of.a, &of.a_gate, &of.b, &of.b_gate, &of.norm_out, &of.out, &of.out_gate};
    wanted_gradients<T> room(z, wanted, gradients);
    of.z = make.data(room.next(z), "dz");
    for (std::size_t i = 0; i < each.size(); ++i) each[i]->weight = make.gradient(room.next(weights[i]));
    for (std::size_t i = 0; i < each.size(); ++i) {
      if (parameters.biases[i]) each[i]->bias = make.gradient(room.next(parameters.biases[i]));
    }
    call_in_precision<T>(on, "triangle_update_backward", precision, [&](auto& call, auto arithmetic) {
      heddle::detail::check_and_run<decltype(arithmetic)>(call, given, of, heddle::detail::absent{});
    });
  });
  return gradients;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         std::string("triangle_update_backward(") + triangle_schema +
             ", str norm_in, str norm_out, bool add_residual, str precision, Tensor grad, Tensor? saved, int wanted) "
             "-> Tensor[]",
         triangle_update_backward);
}

}  // namespace heddle_torch
