#pragma once

#include <heddle/detail/logsumexp/passes.cuh>

// The passes of the cross-entropy. With smoothing s over C classes, the wanted shares are s / C, plus 1 - s at the
// target.

namespace heddle::detail {

template <class Index>
struct class_targets {
  element_set<const Index> targets;
  index_t classes;
  bool has_ignored;
  index_t ignored;
  double of_target, of_each;  ///< 1 - s and s / C
  fault_sink faults;

  struct target {
    int at;  ///< from a line's `first`; negative if that is out of reach
    bool counts;
  };

  [[nodiscard]] HEDDLE_HOST_DEVICE target find(index_t row, index_t first) const {
    const index_t given = targets[row];
    if (has_ignored && given == ignored) return {-1, false};
    if (given < 0 || given >= classes) {
      faults.report(fault::target, row);
      return {-1, false};
    }
    return {static_cast<int>(larger<index_t>(smaller<index_t>(given - first, INT32_MAX), -1)), true};
  }
};

template <class Real>
struct loss_state {
  struct term {
    Real score;
    bool is_target;
  };

  thread::softmax_state<Real> scores;
  Real of_target = 0, of_all = 0;  ///< sums of scores

  template <int N>
  HEDDLE_HOST_DEVICE void push(const term (&terms)[N]) {
    Real values[N];
    Real together = 0;
    HEDDLE_UNROLL
    for (int i = 0; i < N; ++i) {
      together += values[i] = terms[i].score;
      if (terms[i].is_target) of_target = values[i];
    }
    of_all += together;
    scores.push(values);
  }

  HEDDLE_HOST_DEVICE void merge(const loss_state& other) {
    scores.merge(other.scores);
    of_target += other.of_target;
    of_all += other.of_all;
  }
};

template <class Index, class Y>
struct cross_entropy_pass {
  static constexpr int inputs = 1;
  static constexpr int reduced_inputs = 1;
  static constexpr bool maps = false;
  template <class Real>
  using state = loss_state<Real>;

  class_targets<Index> wanted;
  element_set<Y> losses;

  struct of_line {
    const cross_entropy_pass& pass;
    index_t row;
    typename class_targets<Index>::target target;

    template <class Real>
    [[nodiscard]] HEDDLE_HOST_DEVICE typename state<Real>::term term(int at, const Real (&x)[1]) const {
      return {x[0], at == target.at};
    }

    /// A share of 0 leaves its scores out, since they may be -inf.
    template <class Real>
    HEDDLE_HOST_DEVICE void finish(const state<Real>& all) const {
      const auto log_share = all.scores.template normalizer<true>();
      const auto classes = static_cast<Real>(pass.wanted.classes);
      const auto of_target = static_cast<Real>(pass.wanted.of_target);
      const auto of_others = static_cast<Real>(pass.wanted.of_each) * classes;
      Real loss = 0;
      if (target.counts && of_target != 0) loss -= of_target * log_share(all.of_target);
      if (target.counts && of_others != 0) loss -= of_others * log_share(all.of_all / classes);
      pass.losses[row] = convert<Y>(loss);
    }
  };

  [[nodiscard]] HEDDLE_HOST_DEVICE of_line line(index_t row, index_t first) const {
    return {*this, row, wanted.find(row, first)};
  }
};

template <class Index, class Y>
struct cross_entropy_backward_pass : over_scores {
  static constexpr bool maps = true;

  class_targets<Index> wanted;
  element_set<const Y> dlosses;

  struct of_line : over_scores {
    const class_targets<Index>& wanted;
    typename class_targets<Index>::target target;
    Y dloss;

    template <class Real>
    [[nodiscard]] HEDDLE_HOST_DEVICE auto finish(const state<Real>& all) const {
      const auto of_each = static_cast<Real>(wanted.of_each);
      const auto of_target = static_cast<Real>(wanted.of_target + wanted.of_each);
      return [=, normalize = all.normalizer(), scale = convert<Real>(dloss), own = target](int at, const Real(&x)[1]) {
        const Real slope = (normalize(x[0]) - (at == own.at ? of_target : of_each)) * scale;
        return own.counts ? slope : Real{0};
      };
    }
  };

  [[nodiscard]] HEDDLE_HOST_DEVICE of_line line(index_t row, index_t first) const {
    return {{}, wanted, wanted.find(row, first), dlosses[row]};
  }
};

}  // namespace heddle::detail
