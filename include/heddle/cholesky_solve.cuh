#pragma once

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/cholesky/arguments.cuh>
#include <heddle/detail/cholesky/launch.cuh>
#include <heddle/functors/factor_problems.cuh>
// Programs may count on getting these through this header.
#include <heddle/block/solve.cuh>
#include <heddle/functors/metric.cuh>

namespace heddle {

namespace detail {

template <class Context, class L, class B, class X>
static void solve(Context& call, const L& l, const B& b, const X& x, bool forward, bool backward) {
  using Real = value_t<L>;
  static_assert(is_writable<X> && std::is_same_v<value_t<X>, Real> && rank_of<X> == rank_of<B>,
                "heddle: x must be a writable view with b's element type and rank");
  const argument factors = factor_argument(call, l);
  const argument in = right_side_argument<L>(call, factors, "b", b);
  const argument out("x", x);
  call.require_shape(out, in.extents, in);

  if (call.admit({in, factors}, {out}, /*in_place=*/true) && out.has_elements()) {
    solve_problem<Real> problem = fold_solve<Real>(factors, in, out, solves_on_chip<Real>(call, factors.extents[-1]));
    problem.forward = forward;
    problem.backward = backward;
    run_solve<static_last_extent<L>>(call, problem);
  }
}

}  // namespace detail

/// Solves L x = b for each factor of a batch.
///
/// l is [..., n, n] of float or double, and only its lower triangle is read. The NaN of a failed factor reaches its own
/// results alone. b and x are [..., n, k] for k right-hand sides, or [..., n] for one, and may be the same view.
///
/// Options: `transposed`, which solves L^T x = b; `std::nothrow`. A `tile` has no effect. Takes no scratch.
template <class Executor, class L, class B, class X, class... Options>
static detail::result_t<Options...> triangular_solve(const Executor& on, const L& l, const B& b, const X& x,
                                                     const Options&... options) {
  using namespace detail;
  allow_options<transposed_t, any_tile>(options...);
  constexpr bool backward = has_option<transposed_t, Options...>;
  context_t<Executor> call(on, "triangular_solve");
  detail::solve(call, l, b, x, !backward, backward);
  return conclude<Options...>(call.outcome());
}

/// Solves L L^T x = b, with l, b and x as for triangular_solve.
///
/// Options: `std::nothrow`. A `tile` has no effect. Takes no scratch.
template <class Executor, class L, class B, class X, class... Options>
static detail::result_t<Options...> cholesky_solve(const Executor& on, const L& l, const B& b, const X& x,
                                                   const Options&... options) {
  using namespace detail;
  allow_options<any_tile>(options...);
  context_t<Executor> call(on, "cholesky_solve");
  detail::solve(call, l, b, x, true, true);
  return conclude<Options...>(call.outcome());
}

/// The inverse of L L^T, whole and exactly symmetric.
///
/// l is as for triangular_solve. The inverse has its shape, and may not overlap it.
///
/// Options: `std::nothrow`. A `tile` has no effect. Takes no scratch.
template <class Executor, class L, class Inverse, class... Options>
static detail::result_t<Options...> cholesky_inverse(const Executor& on, const L& l, const Inverse& inverse,
                                                     const Options&... options) {
  using namespace detail;
  using Real = value_t<L>;
  allow_options<any_tile>(options...);
  static_assert(is_writable<Inverse> && std::is_same_v<value_t<Inverse>, Real> && rank_of<Inverse> == rank_of<L>,
                "heddle::cholesky_inverse: inverse must be a writable view with l's element type and rank");
  context_t<Executor> call(on, "cholesky_inverse");
  const argument factors = factor_argument(call, l);
  const argument out("inverse", inverse);
  call.require_shape(out, factors.extents, factors);

  if (call.admit({factors}, {out}) && out.has_elements()) {
    const solve_problem<Real> problem{
        as_matrices<const Real>(factors), {}, columns_of(as_matrices<Real>(out)), true, true};
    run_solve<static_last_extent<L>>(call, problem);
  }
  return conclude<Options...>(call.outcome());
}

/// The logarithm of the determinant of L L^T.
///
/// l is [..., n, n] of float or double, and y is [...].
///
/// Options: `std::nothrow`. Takes no scratch.
template <class Executor, class L, class Y, class... Options>
static detail::result_t<Options...> cholesky_log_determinant(const Executor& on, const L& l, const Y& y,
                                                             const Options&... options) {
  using namespace detail;
  using Real = value_t<L>;
  allow_options<>(options...);
  static_assert(is_writable<Y> && std::is_same_v<value_t<Y>, Real> && rank_of<Y> + 2 == rank_of<L>,
                "heddle::cholesky_log_determinant: y must be a writable view of l's element type, two ranks below it");
  context_t<Executor> call(on, "cholesky_log_determinant");
  const argument factors = factor_argument(call, l);
  const argument out("y", y);
  call.require_shape(out, factors.extents.without(-1).without(-1), factors);

  if (call.admit({factors}, {out}) && out.has_elements()) {
    run_log_determinant(call, as_matrices<const Real>(factors), as_elements<Real>(out));
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
