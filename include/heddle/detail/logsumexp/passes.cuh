#pragma once

#include <heddle/core/bad_data.cuh>
#include <heddle/core/folded.cuh>
#include <heddle/thread/softmax.cuh>

// A pass says what a call does to each line along its axis, for either executor:
//
//   inputs, maps         how many arrays it reads, and whether it writes one of their shape
//   reduced_inputs       how many of them, from the first, term() uses
//   state<Real>          has push(terms) and merge(state)
//   line(row, first)     what it knows of a line whose positions count from `first`; that has the members below
//   term(at, values)     what an element adds to the state
//   finish(state)        writes the line's result, or if the pass maps, returns the function of (at, values) that does

namespace heddle::detail {

template <class Real>
struct sum_state {
  Real sum = 0;

  template <int N>
  HEDDLE_HOST_DEVICE void push(const Real (&terms)[N]) {
    Real together = terms[0];
    HEDDLE_UNROLL
    for (int i = 1; i < N; ++i) together += terms[i];
    sum += together;
  }

  HEDDLE_HOST_DEVICE void merge(const sum_state& other) { sum += other.sum; }
};

/// What the passes over scores have in common.
struct over_scores {
  static constexpr int inputs = 1;
  static constexpr int reduced_inputs = 1;
  template <class Real>
  using state = thread::softmax_state<Real>;

  template <class Real>
  static HEDDLE_HOST_DEVICE Real term(int /*at*/, const Real (&x)[1]) {
    return x[0];
  }
};

/// A state's logsumexp as a Y.
template <class Y, class Real>
HEDDLE_HOST_DEVICE Y logsumexp_as(const thread::softmax_state<Real>& state) {
#ifdef __CUDA_ARCH__
  if constexpr (is_16_bit<Y>) {
    // Ample for so few bits: either form is within 1e-4 of log1p where it is used.
    const Real rest = state.rest;
    return convert<Y>(state.max + (rest < 0x1p-7F ? rest - rest * rest / 2 : __logf(1 + rest)));
  } else
#endif
    return convert<Y>(state.logsumexp());
}

template <class Y>
struct logsumexp_pass : over_scores {
  static constexpr bool maps = false;
  element_set<Y> y;

  struct of_line : over_scores {
    const element_set<Y>& y;
    index_t row;

    template <class Real>
    HEDDLE_HOST_DEVICE void finish(const state<Real>& all) const {
      y[row] = logsumexp_as<Y>(all);
    }
  };

  [[nodiscard]] HEDDLE_HOST_DEVICE of_line line(index_t row, index_t /*first*/) const { return {{}, y, row}; }
};

template <bool Log>
struct softmax_pass : over_scores {
  static constexpr bool maps = true;

  [[nodiscard]] HEDDLE_HOST_DEVICE softmax_pass line(index_t /*row*/, index_t /*first*/) const { return *this; }

  template <class Real>
  static HEDDLE_HOST_DEVICE auto finish(const state<Real>& all) {
    return [normalize = all.template normalizer<Log>()](int /*at*/, const Real(&x)[1]) { return normalize(x[0]); };
  }
};

/// The softmax of x, times the line's gradient.
template <class Y>
struct logsumexp_backward_pass : over_scores {
  static constexpr bool maps = true;
  element_set<const Y> dy;

  struct of_line : over_scores {
    Y dy;

    template <class Real>
    [[nodiscard]] HEDDLE_HOST_DEVICE auto finish(const state<Real>& all) const {
      return [normalize = all.normalizer(), scale = convert<Real>(dy)](int /*at*/, const Real(&x)[1]) {
        return normalize(x[0]) * scale;
      };
    }
  };

  [[nodiscard]] HEDDLE_HOST_DEVICE of_line line(index_t row, index_t /*first*/) const { return {{}, dy[row]}; }
};

/// Its values are dy and y.
template <bool Log>
struct softmax_backward_pass {
  static constexpr int inputs = 2;
  static constexpr int reduced_inputs = Log ? 1 : 2;
  static constexpr bool maps = true;
  template <class Real>
  using state = sum_state<Real>;

  [[nodiscard]] HEDDLE_HOST_DEVICE softmax_backward_pass line(index_t /*row*/, index_t /*first*/) const {
    return *this;
  }

  template <class Real>
  static HEDDLE_HOST_DEVICE Real term(int /*at*/, const Real (&values)[2]) {
    return Log ? values[0] : values[0] * values[1];
  }

  template <class Real>
  static HEDDLE_HOST_DEVICE auto finish(const state<Real>& all) {
    return [sum = all.sum](int /*at*/, const Real(&values)[2]) {
      return Log ? values[0] - fast_exp(values[1]) * sum : values[1] * (values[0] - sum);
    };
  }
};

}  // namespace heddle::detail
