#pragma once

#include <heddle/core/precision.cuh>
#include <heddle/core/wrapper.cuh>
#include <heddle/detail/gated_linear/arguments.cuh>
#include <heddle/detail/gated_linear/launch.cuh>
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
  const argument in("x", x);
  const argument out("y", y);
  const argument masks("mask", find_values<mask>(options...));
  const norm_arguments<T> n("gamma", "beta", norm);
  const layer_arguments<T> v("w", "b", value);
  const layer_arguments<T> g("w_gate", "b_gate", gating);
  const index_t outputs = v.weight.extents[0];
  n.require_width(call, in.extents[-1], in);
  v.require_shape(call, outputs, in.extents[-1], in);
  g.require_shape(call, outputs, in.extents[-1], v.weight);
  call.require_shape(out, in.extents.with(-1, outputs), in, " and ", v.weight);
  call.require_shape(masks, in.extents.without(-1), in);

  if constexpr (activation_fits) {
    if (call.admit({in, n.gamma, n.beta, v.weight, v.bias, g.weight, g.bias, masks}, {out}) && out.has_elements()) {
      auto function = value_or(find_function<activation>(options...), sigmoid{});
      using problem = gated_problem<T, arithmetic_t<T, Options...>, row_set<const T>, absent, row_set<value_t<Y>>,
                                    decltype(function)>;
      const index_t rows = in.extents.without(-1).size();
      const problem only{
          {0, rows, rows}, {as_rows<const T>(in), n.fold()}, {}, v.fold(), g.fold(), function, row_mask<T>(masks),
          false,           as_rows<value_t<Y>>(out)};
      run_gated_linear<static_last_extent<X>>(call, cuda::std::array<problem, 1>{only},
                                              find_option<any_tile>(options...));
    }
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
