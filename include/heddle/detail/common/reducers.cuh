#pragma once

#include <heddle/core/callable.cuh>
#include <heddle/functors/reducer.cuh>

namespace heddle::detail {

template <class Real>
struct term_of_edge {
  Real value;
  index_t edge;
};

template <class Real, bool Largest>
struct winner_reducer {
  using state = term_of_edge<Real>;

  [[nodiscard]] HEDDLE_HOST_DEVICE state identity() const { return {extreme_reducer<Real, Largest>{}.identity(), -1}; }
  [[nodiscard]] HEDDLE_HOST_DEVICE state lift(Real term, index_t edge) const { return {term, edge}; }
  [[nodiscard]] HEDDLE_HOST_DEVICE state combine(state a, state b) const {
    // Unsigned, so that the identity's -1 loses every tie.
    const bool is_earlier = static_cast<std::uint64_t>(b.edge) < static_cast<std::uint64_t>(a.edge);
    return beats<Largest>(b.value, a.value) || (is_earlier && !beats<Largest>(a.value, b.value)) ? b : a;
  }
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(state all, index_t count) const {
    return count > 0 ? all.value : Real{0};
  }
};

/// For `reduce`, where deciding at run time spares a set of kernels.
struct sum_or_mean {
  bool is_mean;
};

template <class Real>
struct sum_or_mean_reducer : sum_reducer<Real> {
  bool is_mean;

  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(Real all, index_t count) const {
    return is_mean ? mean_reducer<Real>{}.finish(all, count) : all;
  }
};

/// `combine` exists once for each side, so that a function which only runs on the other is a compile-time error.
template <class Real, class Function>
struct device_reducer : max_reducer<Real> {
  Function function;
  Real neutral;

  [[nodiscard]] HEDDLE_DEVICE Real identity() const { return neutral; }
  [[nodiscard]] HEDDLE_DEVICE Real combine(Real a, Real b) const { return function(a, b); }
};

template <class Real, class Function>
struct host_reducer : max_reducer<Real> {
  Function function;
  Real neutral;

  [[nodiscard]] Real identity() const { return neutral; }
  [[nodiscard]] Real combine(Real a, Real b) const { return function(a, b); }
};

/// Whether the option `reduce`, if there is one, names a reducer or holds a function of two accumulators.
template <class Executor, class Real, class Option, class... OtherNames>
constexpr bool is_valid_reduce() {
  if constexpr (is_absent<Option>) {
    return true;
  } else if constexpr (is_one_of<decltype(Option::function), sum, mean, sum_or_mean, maximum, minimum, OtherNames...>) {
    return true;
  } else {
    return is_callable<Executor, decltype(Option::function), Real, Real>();
  }
}

/// The reducer that an option stands for. One running sum over a hub's edges would lose more than the GPU's many short
/// ones, so the host adds in double.
template <class Real, bool OnGpu, bool WithWinners, class Function, class Identity>
auto make_reducer([[maybe_unused]] const reduce<Function, Identity>& option) {
  using total = std::conditional_t<OnGpu, Real, double>;
  constexpr bool is_max_or_min = is_one_of<Function, maximum, minimum>;
  static_assert(is_max_or_min || !WithWinners, "heddle::winning_edges needs reduce{maximum{}} or reduce{minimum{}}");
  if constexpr (is_max_or_min) {
    constexpr bool is_maximum = std::is_same_v<Function, maximum>;
    return std::conditional_t<WithWinners, winner_reducer<Real, is_maximum>, extreme_reducer<Real, is_maximum>>{};
  } else if constexpr (is_one_of<Function, sum, mean>) {
    return std::conditional_t<std::is_same_v<Function, sum>, sum_reducer<total>, mean_reducer<total>>{};
  } else if constexpr (std::is_same_v<Function, sum_or_mean>) {
    return sum_or_mean_reducer<total>{{}, option.function.is_mean};
  } else {
    static_assert(!is_absent<Identity>, "heddle::reduce: a function of your own needs its identity, as reduce{f, 1.0}");
    using custom = std::conditional_t<OnGpu, device_reducer<Real, Function>, host_reducer<Real, Function>>;
    return custom{{}, option.function, static_cast<Real>(option.identity)};
  }
}

}  // namespace heddle::detail
