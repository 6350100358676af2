#pragma once

#include <heddle/detail/gaussian_mixture/density.cuh>
#include <heddle/thread/logsumexp.cuh>

namespace heddle::detail {

/// What some of the components say of a point.
template <class Real>
struct point_score {
  thread::logsumexp_state<Real> state;
  int label = -1;

  /// The label once the state has the log-joints of the components from `first` on, which it has not yet.
  template <int N>
  [[nodiscard]] HEDDLE_HOST_DEVICE int label_with(const Real (&joints)[N], int first) const {
    int result = label;
    Real best = state.max;
    HEDDLE_UNROLL
    for (int i = 0; i < N; ++i) {
      if (joints[i] > best) result = first + i;
      best = std::fmax(best, joints[i]);
    }
    return result;
  }

  HEDDLE_HOST_DEVICE void merge(const point_score& other) {
    if (other.state.max > state.max || (other.state.max == state.max && other.label < label)) label = other.label;
    state.merge(other.state);
  }
};

/// Turns a point's log-joints into its responsibilities times its weight. With no weight they are 0, whatever it holds.
template <class Real>
struct share_rule {
  decltype(thread::logsumexp_state<Real>{}.normalizer()) softmax;
  Real weight;

  HEDDLE_HOST_DEVICE Real operator()(Real joint) const { return weight != 0 ? softmax(joint) * weight : Real{0}; }
};

/// What the points count for, where their shares go on to be summed.
template <class Real>
struct point_weights {
  strided<const Real> given;  ///< null for ones
  bool are_checked = false;   ///< whether a point that cannot be fitted is bad data
  fault_sink faults = {};
  index_t first = 0;     ///< the place of the problem's points among all
  Real* used = nullptr;  ///< an output, or null
};

template <class Real>
struct score_problem {
  matrix<const Real> points;
  mixture_density<Real> density;
  strided<Real> y;
  matrix<Real> shares;  ///< null unless wanted
  strided<int> labels;  ///< likewise
  point_weights<Real> weights = {};

  /// If the components are split among blocks, a first launch writes [splits, points] of these and a second reads them.
  point_score<Real>* parts = nullptr;
  int splits = 1;
  bool reads_parts = false;

  /// A point past the last repeats it, and padding is 0.
  [[nodiscard]] HEDDLE_HOST_DEVICE Real coordinate(index_t point, int j) const {
    return j < points.columns ? points(smaller(point, points.rows - 1), j) : Real{0};
  }

  [[nodiscard]] HEDDLE_DEVICE point_score<Real> merged_parts(index_t point) const {
    point_score<Real> all;
#pragma unroll 4
    for (int split = 0; split < splits && point < points.rows; ++split) all.merge(parts[split * points.rows + point]);
    return all;
  }

  /// For a score from all the components. One caller for each point `writes` its outputs.
  [[nodiscard]] HEDDLE_HOST_DEVICE share_rule<Real> finish(index_t point, const point_score<Real>& score,
                                                           bool writes) const {
    if (point >= points.rows) return {};
    const Real likelihood = score.state.value();
    Real weight = weights.given.data != nullptr ? weights.given[weights.first + point] : Real{1};
    if (weights.are_checked && weight != 0 && !(weight > 0 && std::isfinite(weight) && std::isfinite(likelihood))) {
      weights.faults.report(fault::point, weights.first + point);
      weight = 0;
    }
    if (writes) y[point] = likelihood;
    if (writes && labels.data != nullptr) labels[point] = score.label;
    if (writes && weights.used != nullptr) weights.used[point] = weight;
    return {score.state.normalizer(), weight};
  }
};

/// Some points that have been scored, and each component's share of each, times the point's weight.
template <class Real>
struct scored_run {
  matrix<const Real> points;
  mixture_density<Real> density;
  index_t first;  ///< their place among all the points
  index_t pitch;
  Real* likelihoods;
  Real* weights;  ///< a point whose weight is 0 may hold anything
  Real* shares;   ///< [components, pitch]
};

}  // namespace heddle::detail
