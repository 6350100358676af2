#pragma once

#include <heddle/cholesky_backward.cuh>
#include <heddle/cholesky_solve.cuh>
#include <heddle/core/wrapper.cuh>
#include <heddle/detail/cholesky/launch.cuh>
#include <heddle/functors/factor_problems.cuh>

namespace heddle {

/// Factors each symmetric positive definite matrix of a batch as L L^T.
///
/// a and l are [..., n, n] of float or double, and may be the same view. Only a's lower triangle is read, and l gets
/// zeros above. `info` is [...] of int: 0, or the order of the first leading minor that is not positive, and then that
/// matrix of l is all NaN.
///
/// Options: `diagonal_shift{s}`, `tile<Order, Threads>{}`, `std::nothrow`. Takes no scratch.
template <class Executor, class A, class L, class Info, class... Options>
static detail::result_t<Options...> cholesky(const Executor& on, const A& a, const L& l, const Info& info,
                                             const Options&... options) {
  using namespace detail;
  using Real = value_t<A>;
  allow_options<diagonal_shift<absent>, any_tile>(options...);
  const auto shift = value_or(find_option<diagonal_shift<absent>>(options...), diagonal_shift{0}).value;
  using Shift = std::remove_const_t<decltype(shift)>;
  static_assert(rank_of<A> >= 2 && is_one_of<Real, float, double>,
                "heddle::cholesky: a must be a view of float or double, of rank 2 to 6");
  static_assert(is_writable<L> && std::is_same_v<value_t<L>, Real> && rank_of<L> == rank_of<A>,
                "heddle::cholesky: l must be a writable view with a's element type and rank");
  static_assert(is_writable<Info> && std::is_same_v<value_t<Info>, int> && rank_of<Info> + 2 == rank_of<A>,
                "heddle::cholesky: info must be a writable view of int, two ranks below a");
  static_assert(
      std::is_arithmetic_v<Shift> || (std::is_same_v<value_t<Shift>, Real> && rank_of<Shift> == rank_of<Info>),
      "heddle::cholesky: a diagonal_shift must be a number, or a view with a's element type and info's rank");

  context_t<Executor> call(on, "cholesky");
  const argument in("a", a);
  const argument out("l", l);
  const argument infos("info", info);
  call.require(in.extents[-1] == in.extents[-2], in, " must hold square matrices");
  call.require_shape(out, in.extents, in);
  call.require_shape(infos, in.extents.without(-1).without(-1), in);
  argument shifts;
  Real shift_of_all = 0;
  if constexpr (is_view<Shift>) {
    shifts = {"diagonal_shift", shift};
  } else {
    shift_of_all = static_cast<Real>(shift);
  }
  call.require_shape(shifts, infos.extents, in);

  if (call.admit({in, shifts}, {out, infos}, /*in_place=*/true) && infos.has_elements()) {
    const cholesky_problem<Real> problem{as_matrices<const Real>(in), as_matrices<Real>(out), as_elements<int>(infos),
                                         shift_of_all, as_elements<const Real>(shifts)};
    run_cholesky<static_last_extent<A>>(call, problem, find_option<any_tile>(options...));
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
