#pragma once

#include <heddle/core/numeric.cuh>
#include <heddle/core/options.cuh>

namespace heddle {

/// The sum of the terms.
struct sum {};
/// Their sum over their number.
struct mean {};
/// The largest; any NaN gives NaN.
struct maximum {};
/// The smallest; any NaN gives NaN.
struct minimum {};
/// The logarithm of the sum of their exponentials, which is -inf for none.
struct log_sum_exp {};

/// Option: how a row's terms are combined. `reduce{maximum{}}` and the like name one of the above; `reduce{f,
/// identity}` is any associative and commutative function of two accumulators, with its identity. No terms give 0,
/// but for log_sum_exp.
template <class Function, class Identity = detail::absent>
struct reduce {
  Function function;
  Identity identity = {};
};
template <class Function, class... Identity>
reduce(Function, Identity...) -> reduce<Function, Identity...>;

/// Option of spmm with `maximum` or `minimum`: a second output, with the edge that gave each value. Ties go to the
/// lowest edge, and an empty row gives -1.
template <class View>
struct winning_edges {
  View edges;
};
template <class View>
winning_edges(View) -> winning_edges<View>;

// A reducer is what the pieces take to fold many terms into one value. It is a copyable class with these members:
//
//     using state = ...;                          // trivially copyable
//     state identity() const;                     // of no terms
//     state lift(Real term, index_t index) const; // of one term; the index is its edge or column
//     state combine(state a, state b) const;      // of the terms of both
//     Real finish(state all, index_t count) const;  // the value of `count` terms
//
// `combine` must be associative and commutative, up to rounding: a piece chooses the order and the grouping, though
// always the same ones for the same shape. It may be given the identity on either side, any number of times.

/// The reducer of sums in Real.
template <class Real>
struct sum_reducer {
  using state = Real;

  [[nodiscard]] HEDDLE_HOST_DEVICE state identity() const { return 0; }
  [[nodiscard]] HEDDLE_HOST_DEVICE state lift(Real term, index_t /*index*/) const { return term; }
  [[nodiscard]] HEDDLE_HOST_DEVICE state combine(state a, state b) const { return a + b; }
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(state all, index_t /*count*/) const { return all; }
};

/// The reducer of means. No terms give 0.
template <class Real>
struct mean_reducer : sum_reducer<Real> {
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(Real all, index_t count) const {
    return all / static_cast<Real>(detail::larger<index_t>(count, 1));
  }
};

namespace detail {

/// Whether a is strictly the better; NaN beats every number.
template <bool Largest, class Real>
HEDDLE_HOST_DEVICE bool beats(Real a, Real b) {
  return (Largest ? a > b : a < b) || (a != a && b == b);  // NOLINT(misc-redundant-expression): tests for NaN
}

template <class Real, bool Largest>
struct extreme_reducer : sum_reducer<Real> {
  static_assert(std::is_floating_point_v<Real>, "heddle: max_reducer and min_reducer take float or double");

  [[nodiscard]] HEDDLE_HOST_DEVICE Real identity() const { return Largest ? -infinity<Real> : infinity<Real>; }
  [[nodiscard]] HEDDLE_HOST_DEVICE Real combine(Real a, Real b) const { return beats<Largest>(b, a) ? b : a; }
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(Real all, index_t count) const { return count > 0 ? all : Real{0}; }
};

/// Whether a class has the members of a reducer that the pieces call, for such states and terms.
template <class Reducer, class State, class Real, class = void>
inline constexpr bool is_reducer = false;
template <class Reducer, class State, class Real>
inline constexpr bool is_reducer<
    Reducer, State, Real,
    std::void_t<decltype(std::declval<State&>() = std::declval<const Reducer&>().identity()),
                decltype(std::declval<State&>() = std::declval<const Reducer&>().combine(
                             std::declval<State&>(), std::declval<const Reducer&>().lift(Real{}, index_t{})))>> = true;

}  // namespace detail

/// The reducer of the largest term. Any NaN gives NaN, and no terms give 0.
template <class Real>
using max_reducer = detail::extreme_reducer<Real, true>;

/// The reducer of the smallest term. Any NaN gives NaN, and no terms give 0.
template <class Real>
using min_reducer = detail::extreme_reducer<Real, false>;

}  // namespace heddle
