#pragma once

#include <heddle/core/numeric.cuh>
#include <heddle/core/options.cuh>

namespace heddle {

/// For `reduce`: the sum of the terms.
struct sum {};
/// For `reduce`: the sum of the terms, divided by their number.
struct mean {};
/// For `reduce`: the largest term. Any NaN gives NaN.
struct maximum {};
/// For `reduce`: the smallest term. Any NaN gives NaN.
struct minimum {};
/// For `reduce`: the logarithm of the sum of the terms' exponentials. No terms give -inf.
struct log_sum_exp {};

/// Option: how a row's terms are combined.
///
/// `reduce{maximum{}}` and the like name a built-in reduction. `reduce{f, identity}` takes any associative and
/// commutative function of two accumulators. A row with no terms gives 0, whatever the identity, or -inf with
/// `log_sum_exp`.
template <class Function, class Identity = detail::absent>
struct reduce {
  Function function;       ///< `sum`, `mean`, `maximum`, `minimum`, `log_sum_exp`, or your own `f(a, b)`.
  Identity identity = {};  ///< For your own function only: the value for which `f(identity, a)` is `a`.
};
template <class Function, class... Identity>
reduce(Function, Identity...) -> reduce<Function, Identity...>;

/// Option of spmm and segment_reduce with `maximum` or `minimum`: a second output, with the edge that gave each value.
///
/// Ties go to the lowest edge, and an empty row gives -1. spmm_backward takes it as an input.
template <class View>
struct winning_edges {
  View edges;  ///< Has `y`'s shape, and signed 32- or 64-bit integers.
};
template <class View>
winning_edges(View) -> winning_edges<View>;

/// The reducer of sums, and the model for your own.
///
/// A reducer tells a piece how to combine many terms into one value. It is any copyable class with the five members of
/// this one. The piece chooses the order and the grouping of the terms, and always the same ones for the same shape.
///
/// @tparam Real The type of the terms and of the result.
template <class Real>
struct sum_reducer {
  using state = Real;  ///< A partial result. It must be trivially copyable.

  /// The state of no terms.
  [[nodiscard]] HEDDLE_HOST_DEVICE state identity() const { return 0; }
  /// The state of one term. The index is its edge or column.
  [[nodiscard]] HEDDLE_HOST_DEVICE state lift(Real term, index_t /*index*/) const { return term; }
  /// The state of the terms of both. It must be associative and commutative, up to rounding. It may be given the
  /// identity on either side, any number of times.
  [[nodiscard]] HEDDLE_HOST_DEVICE state combine(state a, state b) const { return a + b; }
  /// The result, from the state of all the terms and their number.
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(state all, index_t /*count*/) const { return all; }
};

/// The reducer of means. No terms give 0.
template <class Real>
struct mean_reducer : sum_reducer<Real> {
  /// Divides the sum by the number of terms.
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
