#pragma once

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/logsumexp/run_pass.cuh>

namespace heddle {

namespace detail {

template <bool Log, class Executor, class Y, class Dy, class Dx, class... Options>
static status normalize_axis_backward(const Executor& on, const Y& y, const Dy& dy, const Dx& dx, int axis,
                                      const Options&... options) {
  using T = value_t<Y>;
  allow_options<>(options...);
  static_assert(rank_of<Y> >= 1 && is_real<T> && !is_absent<Dy> && is_absent_or_like<Dy, Y>,
                "heddle::softmax_backward: y and dy must be floating-point views of one type and a rank of 1 to 6");
  static_assert(is_writable<Dx> && is_real<value_t<Dx>> && goes_with<T, value_t<Dx>> && rank_of<Dx> == rank_of<Y>,
                "heddle::softmax_backward: dx must be a writable view of y's rank and type (or 16 bits, for float)");

  context_t<Executor> call(on, Log ? "log_softmax_backward" : "softmax_backward");
  const argument result("y", y);
  const argument in("dy", dy);
  const argument out("dx", dx);
  axis = call.resolve_axis(axis, result);
  call.require_shape(in, result.extents, result);
  call.require_shape(out, result.extents, result);
  if (call.admit({in, result}, {out}, /*in_place=*/true) && out.has_elements()) {
    run_pass<T, value_t<Dx>>(call, {{in, result, out}, axis}, softmax_backward_pass<Log>{});
  }
  return call.outcome();
}

}  // namespace detail

/// The gradient of softmax's input: dx = y * (dy - sum(y * dy)) along an axis, where y is its result.
///
/// y and dy have one type. dx has that type too, or 16 bits if theirs is float, and may be dy.
///
/// Options: `std::nothrow`. Its scratch is bounded as softmax's is.
template <class Executor, class Y, class Dy, class Dx, class... Options>
static detail::result_t<Options...> softmax_backward(const Executor& on, const Y& y, const Dy& dy, const Dx& dx,
                                                     int axis, const Options&... options) {
  return detail::conclude<Options...>(detail::normalize_axis_backward<false>(on, y, dy, dx, axis, options...));
}

/// The gradient of log_softmax's input: dx = dy - exp(y) * sum(dy) along an axis, where y is its result.
///
/// Its arguments, options and scratch are softmax_backward's.
template <class Executor, class Y, class Dy, class Dx, class... Options>
static detail::result_t<Options...> log_softmax_backward(const Executor& on, const Y& y, const Dy& dy, const Dx& dx,
                                                         int axis, const Options&... options) {
  return detail::conclude<Options...>(detail::normalize_axis_backward<true>(on, y, dy, dx, axis, options...));
}

/// The gradient of logsumexp's input x: dx = softmax(x) * dy along an axis.
///
/// dy has x's shape less that axis. dx is like x, and may be x.
///
/// Options: `std::nothrow`. Its scratch is softmax's.
template <class Executor, class X, class Dy, class Dx, class... Options>
static detail::result_t<Options...> logsumexp_backward(const Executor& on, const X& x, const Dy& dy, const Dx& dx,
                                                       int axis, const Options&... options) {
  using namespace detail;
  using T = value_t<X>;
  allow_options<>(options...);
  static_assert(rank_of<X> >= 1 && is_real<T> && goes_with<value_t<Dy>, T> && rank_of<Dy> + 1 == rank_of<X>,
                "heddle::logsumexp_backward: x must be a floating-point view, and dy one of its type (or float, for 16 "
                "bits) and one rank less");
  static_assert(!is_absent<Dx> && takes_gradient_of<Dx, X>,
                "heddle::logsumexp_backward: dx must be a writable view of x's rank and type");

  context_t<Executor> call(on, "logsumexp_backward");
  const argument in("x", x);
  const argument given("dy", dy);
  const argument out("dx", dx);
  axis = call.resolve_axis(axis, in);
  call.require_shape(given, in.extents.without(axis), in, " on axis ", axis);
  call.require_shape(out, in.extents, in);
  if (call.admit({in, given}, {out}, /*in_place=*/true) && out.has_elements()) {
    run_pass<T, T>(call, {{in, out}, axis},
                   logsumexp_backward_pass<value_t<Dy>>{{}, as_elements<const value_t<Dy>>(given)});
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
