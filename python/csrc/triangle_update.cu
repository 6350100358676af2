#include "triangle_update.cuh"

namespace heddle_torch {
namespace {

/// Gives y, and the planes if it `saves` them.
std::tuple<Tensor, Tensor> run_triangle(const Tensor& z, const triangle_parameters& parameters,
                                        const optional_tensor& mask, const triangle_settings& settings,
                                        std::string_view precision, bool saves) {
  Tensor y = z.new_empty(z.sizes());
  Tensor saved;
  dispatch({z}, [&](auto on, auto element) {
    using T = decltype(element);
    layers<T> make(z);
    auto given = erased_triangle(make, z, parameters, mask, settings);
    given.y = make.data(y, "y");
    call_in_precision<T>(on, "triangle_update", precision, [&](auto& call, auto arithmetic) {
      if (saves) {
        // With n rounded up, the size is a plain formula, which the package repeats for torch.compile.
        const auto padded = given.z.extents.with(-2, heddle::detail::round_up<index_t>(z.size(-2), 8));
        const index_t bytes =
            heddle::detail::triangle_saved_bytes<decltype(arithmetic)>(padded, given.a.weight.extents[0]);
        // An operator's results must not depend on what their memory held.
        const bool writes_all = z.is_cuda() && z.numel() > 0 && !heddle::detail::planes_of(given.z.extents).is_small();
        saved = writes_all ? z.new_empty({bytes}, at::kByte) : z.new_zeros({bytes}, at::kByte);
        given.saved = erased_planes(saved);
      }
      heddle::detail::check_and_run<decltype(arithmetic), T>(call, given, heddle::detail::absent{});
    });
  });
  return {y, saved};
}

template <bool Saves>
auto triangle_update(const Tensor& z, at::TensorList weights, at::TensorList biases, at::IntArrayRef has_bias,
                     const optional_tensor& mask, bool incoming, bool gate_on_raw_input, double eps_in, double eps_out,
                     std::string_view norm_in, std::string_view norm_out, bool add_residual,
                     std::string_view precision) {
  auto results =
      run_triangle(z, {weights, biases, has_bias}, mask,
                   {incoming, gate_on_raw_input, eps_in, eps_out, norm_in, norm_out, add_residual}, precision, Saves);
  if constexpr (Saves) {
    return results;
  } else {
    return std::get<0>(results);
  }
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  const std::string arguments =
      std::string("(") + triangle_schema +
      ", str norm_in='layer', str norm_out='layer', bool add_residual=False, str precision='')";
  define(library, "triangle_update" + arguments + " -> Tensor", triangle_update<false>);
  define(library, "triangle_update_saving" + arguments + " -> (Tensor, Tensor)", triangle_update<true>);
}

}  // namespace heddle_torch
