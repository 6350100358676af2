#pragma once

#include <heddle/core/numeric.cuh>
#include <heddle/core/options.cuh>

// A reducer folds a row's terms into one value. lift(term, edge) makes a `state` of one term, combine(a, b) merges two,
// in any order and grouping, starting from identity(), and finish(state, count) gives the value of `count` terms.

namespace heddle {

/// The sum of the terms.
struct sum {};
/// Their sum over their number.
struct mean {};
/// The largest; any NaN gives NaN.
struct maximum {};
/// The smallest; any NaN gives NaN.
struct minimum {};

/// Option: how a row's terms are combined. `reduce{maximum{}}` and the like name one of the above; `reduce{f,
/// identity}` is any associative and commutative function of two accumulators, with its identity. No terms always give
/// 0.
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

/// The reducer of sums in Real, for the pieces that take one.
template <class Real>
struct sum_reducer {
  using state = Real;

  [[nodiscard]] HEDDLE_HOST_DEVICE state identity() const { return 0; }
  [[nodiscard]] HEDDLE_HOST_DEVICE state lift(Real term, index_t /*edge*/) const { return term; }
  [[nodiscard]] HEDDLE_HOST_DEVICE state combine(state a, state b) const { return a + b; }
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(state all, index_t /*count*/) const { return all; }
};

namespace detail {

template <class Real>
struct mean_reducer : sum_reducer<Real> {
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(Real all, index_t count) const {
    return all / static_cast<Real>(larger<index_t>(count, 1));
  }
};

/// Whether a is strictly the better; NaN beats every number.
template <bool Largest, class Real>
HEDDLE_HOST_DEVICE bool beats(Real a, Real b) {
  return (Largest ? a > b : a < b) || (a != a && b == b);  // NOLINT(misc-redundant-expression): tests for NaN
}

template <class Real, bool Largest>
struct extreme_reducer : sum_reducer<Real> {
  [[nodiscard]] HEDDLE_HOST_DEVICE Real identity() const { return Largest ? -infinity<Real> : infinity<Real>; }
  [[nodiscard]] HEDDLE_HOST_DEVICE Real combine(Real a, Real b) const { return beats<Largest>(b, a) ? b : a; }
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(Real all, index_t count) const { return count > 0 ? all : Real{0}; }
};

}  // namespace detail
}  // namespace heddle
