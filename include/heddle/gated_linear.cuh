#pragma once

#include <heddle/core/precision.cuh>
#include <heddle/core/wrapper.cuh>
#include <heddle/detail/gated_linear/call.cuh>
#include <heddle/functors/activation.cuh>
#include <heddle/functors/layers.cuh>

// Programs may rely on this header to bring these in.
#include <heddle/block/gated_matmul.cuh>
#include <heddle/block/warpgroup_matmul.cuh>
#include <heddle/functors/planes.cuh>

namespace heddle {

namespace detail {

/// Checks the types that both directions share, and erases them.
template <class X, class Norm, class Linear, class Gate, class Y, class... Options>
gated_arguments<value_t<X>> erase_gated_arguments(const X& x, const Norm& norm, const Linear& value, const Gate& gating,
                                                  const char* y_name, const Y& y, const Options&... options) {
  using T = value_t<X>;
  using any_pre_activations = pre_activations<absent, absent>;
  allow_options<mask<absent>, activation<absent>, any_pre_activations, any_precision, any_tile>(options...);
  static_assert(rank_of<X> >= 1 && is_real<T>, "heddle::gated_linear: x must be a floating-point view of rank 1 to 6");
  static_assert(is_row_mask<decltype(find_values<mask>(options...)), T, rank_of<X> - 1>,
                "heddle::gated_linear: the mask must be a view one rank below x, of bool or a type that goes with x's");
  const auto saved = value_or(find_option<any_pre_activations>(options...), any_pre_activations{});
  static_assert(is_absent_or_like<decltype(saved.value), X> &&
                    std::is_same_v<value_t<decltype(saved.value)>, value_t<decltype(saved.gate)>> &&
                    is_absent_or_like<decltype(saved.gate), X>,
                "heddle::gated_linear: the pre_activations must be two views of x's rank and type");
  return {{"x", x},
          {"gamma", "beta", norm},
          {"w", "b", value},
          {"w_gate", "b_gate", gating},
          {"mask", find_values<mask>(options...)},
          {y_name, y},
          {"pre_activations.value", saved.value},
          {"pre_activations.gate", saved.gate}};
}

}  // namespace detail

/// A norm, two linear layers and a gate, fused: the layer known as a GLU, SwiGLU or GeGLU.
///
/// With n = norm(x) over the last axis, y = (n * w^T + b) * sigmoid(n * w_gate^T + b_gate). `value` holds w and b, and
/// `gating` holds w_gate and b_gate.
///
/// x is [..., in], the weights are [out, in] of x's type, and y is [..., out]. `norm` is a `layer_norm`, an `rms_norm`
/// or `no_norm`.
///
/// Options: `mask{m}`, with m [...]; `activation{f}`; `pre_activations{value, gate}`, two more outputs like y; for
/// float data a `precision`; `tile<Rows, Columns>{}`; `std::nothrow`. It needs no scratch, but takes some where that is
/// faster.
template <class Executor, class X, class Norm, class... Linear, class... Gate, class Y, class... Options>
static detail::result_t<Options...> gated_linear(const Executor& on, const X& x, const Norm& norm,
                                                 const linear<Linear...>& value, const gate<Gate...>& gating,
                                                 const Y& y, const Options&... options) {
  using namespace detail;
  using T = value_t<X>;
  const auto given = erase_gated_arguments(x, norm, value, gating, "y", y, options...);
  static_assert(is_writable<Y> && goes_with<value_t<Y>, T> && rank_of<Y> == rank_of<X>,
                "heddle::gated_linear: y must be a writable view of x's rank and type (or float, for 16 bits)");
  using saved = option_t<pre_activations<absent, absent>, Options...>;
  if constexpr (!is_absent<saved>) {
    static_assert(is_writable<decltype(saved::value)> && is_writable<decltype(saved::gate)>,
                  "heddle::gated_linear: the pre_activations must be writable");
  }
  constexpr bool activation_fits = is_callable<Executor, function_t<activation, Options...>, accumulator_t<T>>();
  static_assert(activation_fits, "heddle::gated_linear: an activation must take (Real gate)" HEDDLE_ON_THE_EXECUTOR);

  context_t<Executor> call(on, "gated_linear");
  if constexpr (activation_fits) {
    check_and_run<arithmetic_t<T, Options...>, value_t<Y>, !is_absent<saved>>(
        call, given, value_or(find_function<activation>(options...), sigmoid{}), find_option<any_tile>(options...));
  }
  return conclude<Options...>(call.outcome());
}

/// The gradients of gated_linear's arguments, from dy, the gradient of its y.
///
/// dx has x's shape and type. Each layer's gradients come in the same struct as its parameters:
/// `layer_norm{dgamma, dbeta}` or `rms_norm{dgamma}`, `linear{dw, db}` and `gate{dw_gate, db_gate}`. They have x's type
/// or, for 16 bits, float. Any gradient, or a whole layer's, may be `not_wanted`.
///
/// Options: those of the forward call. An activation needs a member `derivative`. With `pre_activations`, the two
/// linear layers are not computed again. It needs scratch: about 2 * (in + out) elements for each row.
template <class Executor, class X, class Norm, class... Linear, class... Gate, class DY, class DX, class DNorm,
          class DLinear, class DGate, class... Options>
static detail::result_t<Options...> gated_linear_backward(const Executor& on, const X& x, const Norm& norm,
                                                          const linear<Linear...>& value, const gate<Gate...>& gating,
                                                          const DY& dy, const DX& dx, const DNorm& dnorm,
                                                          const DLinear& dvalue, const DGate& dgate,
                                                          const Options&... options) {
  using namespace detail;
  using T = value_t<X>;
  const auto given = erase_gated_arguments(x, norm, value, gating, "dy", dy, options...);
  static_assert(goes_with<value_t<DY>, T> && rank_of<DY> == rank_of<X>,
                "heddle::gated_linear_backward: dy must be a view of x's rank and type (or float, for 16 bits)");
  static_assert(takes_gradient_of<DX, X>,
                "heddle::gated_linear_backward: dx must be a writable view of x's rank and type, or not_wanted");
  static_assert(
      is_gradient_of<DNorm, Norm> && is_gradient_of<DLinear, linear<Linear...>> && is_gradient_of<DGate, gate<Gate...>>,
      "heddle::gated_linear_backward: a layer's gradients must come in that layer's type, or be not_wanted");
  const auto function = value_or(find_function<activation>(options...), sigmoid{});
  constexpr bool activation_fits = has_derivative<decltype(function), accumulator_t<T>>;
  static_assert(activation_fits, "heddle::gated_linear_backward: an activation needs a member derivative(Real gate)");

  context_t<Executor> call(on, "gated_linear_backward");
  if constexpr (activation_fits) {
    const gradient_arguments wanted{{"dx", dx},
                                    gradients_of<T, 1>("dgamma", "dbeta", dnorm),
                                    gradients_of<T, 2>("dw", "db", dvalue),
                                    gradients_of<T, 2>("dw_gate", "db_gate", dgate)};
    check_and_run<arithmetic_t<T, Options...>, value_t<DY>, has_option<pre_activations<absent, absent>, Options...>>(
        call, given, wanted, function, find_option<any_tile>(options...));
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
