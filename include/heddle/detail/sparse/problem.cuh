#pragma once

#include <heddle/core/executor.cuh>
#include <heddle/core/options.cuh>
#include <heddle/detail/common/checked_csr.cuh>
#include <heddle/detail/sparse/head_set.cuh>
#include <heddle/functors/sparse_problems.cuh>

namespace heddle::detail {

/// Factors of the terms, as [edges, heads].
template <class Value>
struct head_factors {
  static constexpr bool by_feature = false;
  using value = Value;

  matrix<const Value> values;
};

/// The same as [edges, columns of x].
template <class Value>
struct feature_factors {
  static constexpr bool by_feature = true;
  using value = Value;

  matrix<const Value> values;
};

/// y[r] = epilogue(the reduction over row r's edges of scale(r, c, edge) * factor * x[c]). Where there is a `gate`, of
/// x's shape, a term counts only if that holds its edge. Factors, Epilogue, Winners and Gate may be `absent`. With
/// Rank 3 the epilogue is told the head.
template <class T, class Y, class Scale, class Factors, class Reducer, class Epilogue, class Winners, class Gate,
          int Rank>
struct spmm_problem {
  using element = T;
  using real = accumulator_t<T>;
  using state = typename Reducer::state;
  using factors_type = Factors;
  using gate_type = Gate;
  static constexpr bool has_factors = !is_absent<Factors>;
  static constexpr bool has_epilogue = !is_absent<Epilogue>;
  static constexpr bool has_winners = !is_absent<Winners>;
  static constexpr bool has_gate = !is_absent<Gate>;
  static constexpr int rank = Rank;

  matrix<const T> x;
  matrix<Y> y;
  Scale scale;
  Reducer reducer;
  head_map heads;
  Factors factors;
  Epilogue epilogue;
  Winners winners;
  Gate gate;
};

/// scores[edge, head] = epilogue(place, the sum over the features of term(p[row, head], q[column, head], place)).
template <class T, class P, class Y, class Term, class Epilogue>
struct sddmm_problem {
  using element = T;
  using row_element = P;
  using real = accumulator_t<T>;
  using output = Y;

  head_set<const P> p;
  head_set<const T> q;
  matrix<Y> scores;
  Term term;
  Epilogue epilogue;
};

struct plain_product {
  template <class Real>
  HEDDLE_HOST_DEVICE Real operator()(Real p, Real q, const edge_place& /*at*/) const {
    return p * q;
  }
};

/// A caller's function for one executor, inside a functor for both. One that lacks that side then fails to compile.
template <class Real, class Function>
struct device_function {
  Function function;

  template <class... Arguments>
  HEDDLE_DEVICE Real operator()(Arguments... arguments) const {
    return convert<Real>(function(arguments...));
  }
};

template <class Real, class Function>
struct host_function {
  Function function;

  template <class... Arguments>
  Real operator()(Arguments... arguments) const {
    return convert<Real>(function(arguments...));
  }
};

template <class Executor, class Real, class Function>
auto on_side_of([[maybe_unused]] const Function& function) {
  if constexpr (is_absent<Function>) {
    return absent{};
  } else if constexpr (std::is_same_v<Executor, gpu>) {
    return device_function<Real, Function>{function};
  } else {
    return host_function<Real, Function>{function};
  }
}

/// The options of sddmm as its problem takes them.
template <class Function>
struct head_term {
  Function function;

  HEDDLE_CALLS_EITHER_SIDE
  template <class Real>
  HEDDLE_HOST_DEVICE Real operator()(Real p, Real q, [[maybe_unused]] const edge_place& at) const {
    if constexpr (is_absent<Function>) {
      return p * q;
    } else {
      return function(p, q, at.head, at.feature);
    }
  }
};

template <class Function, bool HasHeads>
struct score_epilogue {
  Function function;

  HEDDLE_CALLS_EITHER_SIDE
  template <class Real>
  HEDDLE_HOST_DEVICE Real operator()([[maybe_unused]] const edge_place& at, Real score) const {
    if constexpr (is_absent<Function>) {
      return score;
    } else if constexpr (HasHeads) {
      return function(at.edge, at.head, score);
    } else {
      return function(at.edge, score);
    }
  }
};

}  // namespace heddle::detail
