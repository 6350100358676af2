#pragma once

#include <cuda/std/array>

#include <heddle/detail/common/reducers.cuh>
#include <heddle/detail/pairwise_distance/problem.cuh>
#include <heddle/thread/softmax.cuh>

// What pairwise_reduce does with the distances of a row, wherever they come from.

namespace heddle::detail {

/// The columns of `values` that one pass over the pairs takes.
inline constexpr int values_in_pass = 4;

/// The reducer of up to that many columns of `values`, with sums in Real. Mode is sum, mean or softmax_mean.
template <class V, class Real, class Mode>
struct value_reducer {
  static constexpr bool is_softmax = std::is_same_v<Mode, softmax_mean>;
  using vector = cuda::std::array<Real, values_in_pass>;
  using state = std::conditional_t<is_softmax, thread::softmax_state<Real, values_in_pass>, vector>;

  matrix<const V> v;  ///< of one set

  [[nodiscard]] HEDDLE_HOST_DEVICE state identity() const { return {}; }

  [[nodiscard]] HEDDLE_HOST_DEVICE state lift(Real term, index_t j) const {
    state own{};
    if constexpr (is_softmax) own.scores.max = term;
    HEDDLE_UNROLL
    for (int c = 0; c < values_in_pass; ++c) {
      const Real value = c < v.columns ? convert<Real>(v(j, c)) : 0;
      if constexpr (is_softmax) {
        own.sums[c] = term == -infinity<Real> ? 0 : value;
      } else {
        own[c] = term * value;
      }
    }
    return own;
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE state combine(state a, const state& b) const {
    if constexpr (is_softmax) {
      a.merge(b);
    } else {
      HEDDLE_UNROLL
      for (int c = 0; c < values_in_pass; ++c) a[c] += b[c];
    }
    return a;
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE vector finish(const state& all, [[maybe_unused]] index_t count) const {
    vector result{};
    HEDDLE_UNROLL
    for (int c = 0; c < values_in_pass; ++c) {
      if constexpr (is_softmax) {
        result[c] = all.mean(c);
      } else {
        result[c] = std::is_same_v<Mode, mean> ? mean_reducer<Real>{}.finish(all[c], count) : all[c];
      }
    }
    return result;
  }
};

/// The option `values`, with the mode that `reduce` gives it. Where a reducer is wanted, it stands for those of its
/// sets.
template <class V, class Real, class Mode>
struct value_sets {
  matrix_set<const V> v;

  [[nodiscard]] value_sets from(index_t column) const { return {v.part(0, column, v.first.rows, values_in_pass)}; }
};

template <class Reducer>
inline constexpr bool has_values = false;
template <class V, class Real, class Mode>
inline constexpr bool has_values<value_sets<V, Real, Mode>> = true;

template <class Reducer>
HEDDLE_HOST_DEVICE Reducer reducer_of_set(const Reducer& same, index_t /*b*/) {
  return same;
}
template <class V, class Real, class Mode>
HEDDLE_HOST_DEVICE value_reducer<V, Real, Mode> reducer_of_set(const value_sets<V, Real, Mode>& all, index_t b) {
  return {all.v[b]};
}

template <class Reducer>
using reducer_of_set_t = decltype(reducer_of_set(std::declval<Reducer>(), 0));

/// The type of a reducer's terms.
template <class Reducer>
struct term_of {
  using type = decltype(std::declval<Reducer>().finish(typename Reducer::state{}, 0));
};
template <class V, class Real, class Mode>
struct term_of<value_sets<V, Real, Mode>> {
  using type = Real;
};

/// Whether finish() needs the number of terms.
template <class Reducer>
inline constexpr bool needs_count = true;
template <class Real>
inline constexpr bool needs_count<sum_reducer<Real>> = false;
template <class Real>
inline constexpr bool needs_count<logsumexp_reducer<Real>> = false;
template <class V, class Real, class Mode>
inline constexpr bool needs_count<value_sets<V, Real, Mode>> = std::is_same_v<Mode, mean>;

/// y as [sets * n, columns], with one column unless the call has values, and the epilogue on the way to it.
template <class Y, class Epilogue>
struct reduction_output {
  row_set<Y> y;
  index_t n;
  Epilogue epilogue;
  index_t first_column = 0;  ///< of this pass

  /// `result` is a number, or an array for the pass's columns, less the first `skipped`.
  template <class Result>
  HEDDLE_DEVICE void write_on_device(index_t b, index_t i, const Result& result,
                                     [[maybe_unused]] index_t skipped = 0) const {
    const strided<Y> to = y[b * n + i];
    if constexpr (std::is_arithmetic_v<Result>) {
      to[0] = convert<Y>(call_on_device(epilogue, b, i, result));
    } else {
#pragma unroll
      for (int c = 0; c < static_cast<int>(cuda::std::tuple_size_v<Result>); ++c) {
        const index_t column = first_column + skipped + c;
        if (column < to.size) to[column] = convert<Y>(call_on_device(epilogue, b, i, column, result[c]));
      }
    }
  }

  /// The host's sums are in double, and the epilogue takes a Real.
  template <class Real, class Result>
  void write_on_host(index_t b, index_t i, const Result& result) const {
    const strided<Y> to = y[b * n + i];
    if constexpr (std::is_arithmetic_v<Result>) {
      using given = std::conditional_t<std::is_integral_v<Result>, Result, Real>;
      to[0] = convert<Y>(call_on_host(epilogue, b, i, static_cast<given>(result)));
    } else {
      for (index_t c = first_column; c < smaller<index_t>(to.size, first_column + values_in_pass); ++c) {
        to[c] = convert<Y>(call_on_host(epilogue, b, i, c, static_cast<Real>(result[c - first_column])));
      }
    }
  }
};

template <class Y, bool HasValues, class Epilogue>
reduction_output<Y, Epilogue> make_reduction_output(const argument& y, index_t n, const Epilogue& epilogue) {
  if constexpr (HasValues) {
    return {as_rows<Y>(y), n, epilogue};
  } else {
    return {{data_of<Y>(y), axis_group(y, 0, y.extents.rank), 1, 1}, n, epilogue};
  }
}

/// A call's term, filter and reducer, and where the results go.
template <class Term, class Filter, class Reducer, class Output>
struct reduction_problem {
  Term term;
  Filter filter;
  Reducer reducer;
  Output output;

  /// The same for the pass over the values from that column on.
  [[nodiscard]] reduction_problem pass(index_t column) const {
    Output later = output;
    later.first_column = column;
    if constexpr (has_values<Reducer>) {
      return {term, filter, reducer.from(column), later};
    } else {
      return {term, filter, reducer, later};
    }
  }
};

template <class Term, class Filter, class Reducer, class Output>
reduction_problem(Term, Filter, Reducer, Output) -> reduction_problem<Term, Filter, Reducer, Output>;

/// The reducer that a call's options stand for. `v` is its values, or absent.
template <class Y, class Real, bool OnGpu, class Function, class Identity, class View>
auto make_pair_reducer([[maybe_unused]] const reduce<Function, Identity>& option, [[maybe_unused]] const View& v) {
  using total = std::conditional_t<OnGpu, Real, double>;
  if constexpr (!is_absent<View>) {
    static_assert(is_one_of<Function, sum, mean, softmax_mean>,
                  "heddle::pairwise_reduce: with values, reduce takes sum, mean or softmax_mean");
    return value_sets<value_t<View>, total, Function>{as_matrices<const value_t<View>>(argument("values", v))};
  } else if constexpr (std::is_integral_v<Y>) {
    static_assert(std::is_same_v<Function, sum>, "heddle::pairwise_reduce: a y of integers only takes a sum");
    return sum_reducer<Y>{};
  } else if constexpr (is_one_of<Function, log_sum_exp, softmax_mean>) {
    static_assert(std::is_same_v<Function, log_sum_exp>, "heddle::pairwise_reduce: softmax_mean needs values");
    return logsumexp_reducer<total>{};
  } else {
    return make_reducer<Real, OnGpu, false>(option);
  }
}

}  // namespace heddle::detail
