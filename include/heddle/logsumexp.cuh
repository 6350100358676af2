#pragma once

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/logsumexp/launch.cuh>
#include <heddle/functors/prologue.cuh>

namespace heddle {

/// y = log(sum(exp(x))) along an axis, without overflow. y has x's shape less that axis; a negative axis counts from
/// the end. Nothing, or only -inf, gives -inf; any NaN gives NaN; otherwise any +inf gives +inf.
///
/// Options: `prologue{f}`, `tile<Lanes, Loads>{}`, `std::nothrow`. Only long rows take scratch: at most one
/// accumulator for every 16 elements of x.
template <class Executor, class X, class Y, class... Options>
static detail::result_t<Options...> logsumexp(const Executor& on, const X& x, const Y& y, int axis,
                                              const Options&... options) {
  using namespace detail;
  using T = value_t<X>;
  allow_options<prologue<absent>, any_tile>(options...);
  static_assert(rank_of<X> >= 1 && is_real<T>, "heddle::logsumexp: x must be a floating-point view of rank 1 to 6");
  static_assert(is_writable<Y> && goes_with<value_t<Y>, T> && rank_of<Y> + 1 == rank_of<X>,
                "heddle::logsumexp: y must be a writable view of x's type (or float, for 16 bits) and one rank less");
  constexpr bool prologue_fits =
      is_callable<Executor, function_t<prologue, Options...>, index_t, index_t, accumulator_t<T>>();
  static_assert(
      prologue_fits,
      "heddle::logsumexp: a prologue must take (index_t row, index_t position, Real value)" HEDDLE_ON_THE_EXECUTOR);

  context_t<Executor> call(on, "logsumexp");
  const argument in("x", x);
  const argument out("y", y);
  axis = call.resolve_axis(axis, in);
  call.require_shape(out, in.extents.without(axis), in, " on axis ", axis);

  if constexpr (prologue_fits) {
    if (call.admit({in}, {out}) && out.has_elements()) {
      run_logsumexp<static_last_extent<X>, T>(call, {{in}, axis}, as_elements<value_t<Y>>(out),
                                              find_function<prologue>(options...), find_option<any_tile>(options...));
    }
  }
  return conclude<Options...>(call.outcome());
}

namespace detail {

template <bool Log, class Executor, class X, class Y, class... Options>
static status normalize_axis(const Executor& on, const X& x, const Y& y, int axis, const Options&... options) {
  using T = value_t<X>;
  allow_options<prologue<absent>>(options...);
  static_assert(rank_of<X> >= 1 && is_real<T>, "heddle::softmax: x must be a floating-point view of rank 1 to 6");
  static_assert(is_writable<Y> && goes_with<value_t<Y>, T> && rank_of<Y> == rank_of<X>,
                "heddle::softmax: y must be a writable view of x's rank and type (or float, for 16 bits)");
  constexpr bool prologue_fits =
      is_callable<Executor, function_t<prologue, Options...>, index_t, index_t, accumulator_t<T>>();
  static_assert(
      prologue_fits,
      "heddle::softmax: a prologue must take (index_t row, index_t position, Real value)" HEDDLE_ON_THE_EXECUTOR);

  context_t<Executor> call(on, Log ? "log_softmax" : "softmax");
  const argument in("x", x);
  const argument out("y", y);
  axis = call.resolve_axis(axis, in);
  call.require_shape(out, in.extents, in);

  if constexpr (prologue_fits) {
    if (call.admit({in}, {out}, /*in_place=*/true) && out.has_elements()) {
      run_pass<T, value_t<Y>>(call, {{in, out}, axis}, softmax_pass<Log>{}, find_function<prologue>(options...));
    }
  }
  return call.outcome();
}

}  // namespace detail

/// y = exp(x) / sum(exp(x)) along an axis; y may be x. A row of only -inf gives zeros, and one with NaN or +inf gives
/// NaN.
///
/// Options: `prologue{f}`, `std::nothrow`. Lines that are long and few, or do not fit on chip, take scratch: at most
/// one accumulator for every 16 elements of x, and two for each line.
template <class Executor, class X, class Y, class... Options>
static detail::result_t<Options...> softmax(const Executor& on, const X& x, const Y& y, int axis,
                                            const Options&... options) {
  return detail::conclude<Options...>(detail::normalize_axis<false>(on, x, y, axis, options...));
}

/// The logarithm of softmax, without its underflow. Its arguments, options and scratch are softmax's.
template <class Executor, class X, class Y, class... Options>
static detail::result_t<Options...> log_softmax(const Executor& on, const X& x, const Y& y, int axis,
                                                const Options&... options) {
  return detail::conclude<Options...>(detail::normalize_axis<true>(on, x, y, axis, options...));
}

}  // namespace heddle
