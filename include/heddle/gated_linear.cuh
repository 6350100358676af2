#pragma once

#include <heddle/core/precision.cuh>
#include <heddle/core/wrapper.cuh>
#include <heddle/detail/gated_linear/call.cuh>
#include <heddle/functors/activation.cuh>
#include <heddle/functors/layers.cuh>

namespace heddle {

/// With n = norm(x) over the last axis, y = (n * w^T + b) * sigmoid(n * w_gate^T + b_gate). n is never stored.
///
/// x is [..., in], the weights are [out, in] of x's type, and y is [..., out]. `norm` is a `layer_norm`, an `rms_norm`
/// or `no_norm`.
///
/// Options: `mask{m}`, with m [...]; `activation{f}`; for float data a `precision`; `tile<Rows, Columns>{}`;
/// `std::nothrow`. Takes no scratch.
template <class Executor, class X, class Norm, class... Linear, class... Gate, class Y, class... Options>
static detail::result_t<Options...> gated_linear(const Executor& on, const X& x, const Norm& norm,
                                                 const linear<Linear...>& value, const gate<Gate...>& gating,
                                                 const Y& y, const Options&... options) {
  using namespace detail;
  using T = value_t<X>;
  allow_options<mask<absent>, activation<absent>, any_precision, any_tile>(options...);
  static_assert(rank_of<X> >= 1 && is_real<T>, "heddle::gated_linear: x must be a floating-point view of rank 1 to 6");
  static_assert(is_writable<Y> && goes_with<value_t<Y>, T> && rank_of<Y> == rank_of<X>,
                "heddle::gated_linear: y must be a writable view of x's rank and type (or float, for 16 bits)");
  static_assert(is_row_mask<decltype(find_values<mask>(options...)), T, rank_of<X> - 1>,
                "heddle::gated_linear: the mask must be a view one rank below x, of bool or a type that goes with x's");
  constexpr bool activation_fits = is_callable<Executor, function_t<activation, Options...>, accumulator_t<T>>();
  static_assert(activation_fits, "heddle::gated_linear: an activation must take (Real gate)" HEDDLE_ON_THE_EXECUTOR);

  context_t<Executor> call(on, "gated_linear");
  if constexpr (activation_fits) {
    const gated_arguments<T> given{{"x", x},
                                   {"gamma", "beta", norm},
                                   {"w", "b", value},
                                   {"w_gate", "b_gate", gating},
                                   {"mask", find_values<mask>(options...)},
                                   {"y", y}};
    check_and_run<arithmetic_t<T, Options...>, value_t<Y>, static_last_extent<X>>(
        call, given, value_or(find_function<activation>(options...), sigmoid{}), find_option<any_tile>(options...));
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
