#pragma once

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/cholesky/arguments.cuh>
#include <heddle/detail/cholesky/launch.cuh>
#include <heddle/functors/factor_problems.cuh>

namespace heddle {

namespace detail {

template <class Context, class L, class X, class Dx, class Dl, class Db>
static void solve_backward(Context& call, const L& l, const X& x, const Dx& dx, const Dl& dl, const Db& db,
                           bool forward, bool backward) {
  using Real = value_t<L>;
  static_assert(!is_absent<Dx> && is_absent_or_like<Dx, X>, "heddle: dx must be a view with x's element type and rank");
  static_assert(takes_gradient_of<Dl, L> && takes_gradient_of<Db, X>,
                "heddle: dl and db must be writable views like l and x, or not_wanted");
  const argument factors = factor_argument(call, l);
  const argument solution = right_side_argument<L>(call, factors, "x", x);
  const argument given("dx", dx);
  const argument of_l("dl", dl);
  const argument of_b("db", db);
  call.require_shape(given, solution.extents, solution);
  call.require_shape(of_l, factors.extents, factors);
  call.require_shape(of_b, solution.extents, solution);

  if (call.admit({factors, solution, given}, {of_l, of_b}) && (of_l.has_elements() || of_b.has_elements())) {
    constexpr int rank = rank_of<L>;
    run_solve_backward<static_last_extent<L>>(
        call, solve_gradient_problem<Real>{as_matrices<const Real>(factors), as_right_sides<const Real>(solution, rank),
                                           as_right_sides<const Real>(given, rank), as_right_sides<Real>(of_l, rank),
                                           as_right_sides<Real>(of_b, rank), forward, backward});
  }
}

}  // namespace detail

/// The gradient da of cholesky's input, from its result l and that one's gradient dl.
///
/// All three are [..., n, n] of float or double, and da may not overlap the others. Only lower triangles are read, so
/// only they get a gradient, with zeros above. The gradient of a `diagonal_shift` is the trace of da.
///
/// Options: `std::nothrow`. Takes no scratch.
template <class Executor, class L, class Dl, class Da, class... Options>
static detail::result_t<Options...> cholesky_backward(const Executor& on, const L& l, const Dl& dl, const Da& da,
                                                      const Options&... options) {
  using namespace detail;
  using Real = value_t<L>;
  allow_options<>(options...);
  static_assert(!is_absent<Dl> && is_absent_or_like<Dl, L> && !is_absent<Da> && takes_gradient_of<Da, L>,
                "heddle::cholesky_backward: dl and da must be views with l's element type and rank, and da writable");
  context_t<Executor> call(on, "cholesky_backward");
  const argument factors = factor_argument(call, l);
  const argument given("dl", dl);
  const argument out("da", da);
  call.require_shape(given, factors.extents, factors);
  call.require_shape(out, factors.extents, factors);

  if (call.admit({factors, given}, {out}) && out.has_elements()) {
    run_cholesky_backward<static_last_extent<L>>(
        call, factor_gradient_problem<Real>{as_matrices<const Real>(factors), as_matrices<const Real>(given),
                                            as_matrices<Real>(out)});
  }
  return conclude<Options...>(call.outcome());
}

/// The gradients dl and db of triangular_solve's inputs, from its result x and that one's gradient dx.
///
/// Either may be `not_wanted`, and neither may overlap an input. dl gets zeros above the diagonal.
///
/// Options: `transposed`, `std::nothrow`. It takes scratch of x's size if db is not wanted.
template <class Executor, class L, class X, class Dx, class Dl, class Db, class... Options>
static detail::result_t<Options...> triangular_solve_backward(const Executor& on, const L& l, const X& x, const Dx& dx,
                                                              const Dl& dl, const Db& db, const Options&... options) {
  using namespace detail;
  allow_options<transposed_t>(options...);
  constexpr bool backward = has_option<transposed_t, Options...>;
  context_t<Executor> call(on, "triangular_solve_backward");
  detail::solve_backward(call, l, x, dx, dl, db, !backward, backward);
  return conclude<Options...>(call.outcome());
}

/// The gradients of cholesky_solve's inputs, with arguments as for triangular_solve_backward.
///
/// Options: `std::nothrow`. For dl it takes scratch of twice x's size. If db is not wanted, it takes x's size for that
/// too.
template <class Executor, class L, class X, class Dx, class Dl, class Db, class... Options>
static detail::result_t<Options...> cholesky_solve_backward(const Executor& on, const L& l, const X& x, const Dx& dx,
                                                            const Dl& dl, const Db& db, const Options&... options) {
  using namespace detail;
  allow_options<>(options...);
  context_t<Executor> call(on, "cholesky_solve_backward");
  detail::solve_backward(call, l, x, dx, dl, db, true, true);
  return conclude<Options...>(call.outcome());
}

/// The gradient dl of cholesky_log_determinant's input, from that of its result.
///
/// dy is [...]. dl is like l, may not overlap an input, and gets zeros off the diagonal.
///
/// Options: `std::nothrow`. Takes no scratch.
template <class Executor, class L, class Dy, class Dl, class... Options>
static detail::result_t<Options...> cholesky_log_determinant_backward(const Executor& on, const L& l, const Dy& dy,
                                                                      const Dl& dl, const Options&... options) {
  using namespace detail;
  using Real = value_t<L>;
  allow_options<>(options...);
  static_assert(std::is_same_v<value_t<Dy>, Real> && rank_of<Dy> + 2 == rank_of<L>,
                "heddle::cholesky_log_determinant_backward: dy must be a view of l's element type, two ranks below it");
  static_assert(!is_absent<Dl> && takes_gradient_of<Dl, L>,
                "heddle::cholesky_log_determinant_backward: dl must be a writable view with l's element type and rank");
  context_t<Executor> call(on, "cholesky_log_determinant_backward");
  const argument factors = factor_argument(call, l);
  const argument given("dy", dy);
  const argument out("dl", dl);
  call.require_shape(given, factors.extents.without(-1).without(-1), factors);
  call.require_shape(out, factors.extents, factors);

  if (call.admit({factors, given}, {out}) && out.has_elements()) {
    for_each_entry(call, as_matrices<Real>(out),
                   log_determinant_gradient<Real>{as_matrices<const Real>(factors), as_elements<const Real>(given),
                                                  as_matrices<Real>(out)});
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
