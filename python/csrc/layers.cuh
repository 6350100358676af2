#pragma once

// The layers' operators choose among norms, masks and parameter types at run time, as the kernels do. So they build
// the calls' type-erased arguments, where the public wrappers would need compiling for each combination.

#include <heddle/gated_linear.cuh>

#include "glue.cuh"

namespace heddle_torch {

using heddle::detail::argument;

/// Makes the arguments of a call on data of type T, and keeps alive what it has to convert.
template <class T>
class layers {
  using real = heddle::accumulator_t<T>;

 public:
  explicit layers(const Tensor& x) : device_(x.device()), excess_axes_(std::max<index_t>(x.dim() - max_rank, 0)) {}

  /// A tensor with x's leading axes. One that is undefined was left out.
  template <class Element = T>
  argument data(const Tensor& x, const char* name) {
    if (!x.defined()) return {};
    return erased<Element>(excess_axes_ == 0 ? x : kept_.emplace_back(x.flatten(0, excess_axes_)), name);
  }

  argument mask(const optional_tensor& m) {
    if (!m) return {};
    if (m->scalar_type() == at::kBool) return data<bool>(*m, "mask");
    return m->scalar_type() == dtype<T> ? data(*m, "mask") : data<real>(kept_.emplace_back(m->to(dtype<real>)), "mask");
  }

  heddle::detail::norm_arguments<T> norm(std::string_view name, const optional_tensor& gamma,
                                         const optional_tensor& beta, double eps) {
    using heddle::detail::norm_kind;
    if (name == "none") return {norm_kind::none, {}, {}, 0};
    TORCH_CHECK(name == "layer" || name == "rms", "heddle: a norm is '", name,
                "' but must be 'layer', 'rms' or 'none'");
    TORCH_CHECK(name == "layer" || !beta, "heddle: an RMSNorm has no bias");
    TORCH_CHECK(eps >= 0, "heddle: a norm's eps must not be negative or NaN");
    return {name == "rms" ? norm_kind::rms : norm_kind::layer, vector(gamma, "a norm's weight"),
            vector(beta, "a norm's bias"), eps};
  }

  heddle::detail::layer_arguments<T> linear(const Tensor& weight, const optional_tensor& bias) {
    TORCH_CHECK(weight.dim() == 2, "heddle: a weight is ", weight.sizes(), " but must have 2 axes");
    return {erased<T>(weight, "a weight"), vector(bias, "a bias")};
  }

  /// The gradient of a parameter, likewise.
  [[nodiscard]] argument gradient(const Tensor& x) const {
    if (!x.defined()) return {};
    return x.scalar_type() == dtype<T> ? erased<T>(x, "a gradient") : erased<real>(x, "a gradient");
  }

 private:
  template <class Element>
  argument erased(const Tensor& x, const char* name) const {
    TORCH_CHECK(x.device() == device_, "heddle: tensors must share a device, but are on ", device_, " and ",
                x.device());
    argument result;
    with_rank<0>(x, [&](auto rank) { result = {name, view<const Element, decltype(rank)::value>(x, name)}; });
    return result;
  }

  argument vector(const optional_tensor& x, const char* name) {
    if (!x) return {};
    return x->scalar_type() == dtype<T> ? erased<T>(*x, name)
                                        : erased<real>(kept_.emplace_back(x->to(dtype<real>)), name);
  }

  at::Device device_;
  index_t excess_axes_;
  std::vector<Tensor> kept_;
};

/// Makes the results of a backward pass on x: the gradients of those arguments whose bits are set, from the lowest.
template <class T>
class wanted_gradients {
 public:
  wanted_gradients(const Tensor& x, index_t bits, std::vector<Tensor>& results)
      : x_(x), bits_(bits), results_(results) {}

  /// Undefined if it is not wanted. It has x's type if the argument has, and else that of the sums.
  Tensor next(const optional_tensor& of) {
    const bool is_wanted = bits_ % 2 != 0;
    bits_ /= 2;
    if (!is_wanted) return {};
    TORCH_CHECK(of, "heddle: an argument that is None has no gradient");
    const auto type = of->scalar_type() == dtype<T> ? dtype<T> : dtype<heddle::accumulator_t<T>>;
    return results_.emplace_back(x_.new_empty(of->sizes(), type));
  }

 private:
  const Tensor& x_;
  index_t bits_;
  std::vector<Tensor>& results_;
};

/// Calls run(call, Arithmetic{}) with a context of the executor, and throws its failure.
template <class T, class Executor, class Run>
void call_in_precision(const Executor& on, const char* name, std::string_view precision, Run run) {
  heddle::detail::context_t<Executor> call(on, name);
  TORCH_CHECK(precision.empty() || precision == "tf32" || precision == "f16" || precision == "bf16", "heddle::", name,
              ": the precision is '", precision, "' but must be 'tf32', 'f16' or 'bf16'");
  // Only the GPU rounds operands, and only float ones.
  if constexpr (std::is_same_v<T, float> && std::is_same_v<Executor, heddle::gpu>) {
    if (precision == "tf32") run(call, heddle::precision::tf32);
    if (precision == "f16") run(call, __half{});
    if (precision == "bf16") run(call, __nv_bfloat16{});
    if (precision.empty()) run(call, T{});
  } else {
    run(call, T{});
  }
  heddle::detail::conclude<>(call.outcome());
}

}  // namespace heddle_torch
