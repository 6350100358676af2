#pragma once

#include <heddle/detail/gaussian_mixture/density.cuh>
#include <heddle/thread/logsumexp.cuh>

namespace heddle::detail {

template <class Real>
struct score_problem {
  matrix<const Real> points;
  mixture_density<Real> density;
  strided<Real> y;
  matrix<Real> shares;  ///< null unless wanted
  strided<int> labels;  ///< likewise

  /// A point past the last repeats it.
  [[nodiscard]] HEDDLE_HOST_DEVICE index_t offset_of(index_t point) const {
    return smaller(point, points.rows - 1) * points.row_stride;
  }

  /// Padded coordinate j of the point at that offset.
  [[nodiscard]] HEDDLE_HOST_DEVICE Real coordinate(index_t offset, int j) const {
    const index_t at = offset + (j - density.padding) * points.column_stride;
    return j >= density.padding ? points.data[at] : Real{0};
  }
};

/// What some of the components say of a point.
template <class Real>
struct point_score {
  thread::logsumexp_state<Real> state;
  int label = -1;

  /// Comes before the state gets the joints of components first, first + step and so on.
  template <int N>
  HEDDLE_HOST_DEVICE void relabel(const Real (&joints)[N], int first, int step) {
    Real best = state.max;
    HEDDLE_UNROLL
    for (int i = 0; i < N; ++i) {
      if (joints[i] > best) label = first + i * step;
      best = std::fmax(best, joints[i]);
    }
  }

  HEDDLE_HOST_DEVICE void merge(const point_score& other) {
    if (other.state.max > state.max || (other.state.max == state.max && other.label < label)) label = other.label;
    state.merge(other.state);
  }
};

/// One thread's work on Count points, a warp's width apart, and on every Splits-th component from `split` on.
template <class Real, int Count, int Splits = 1>
struct mixture_scores {
  index_t first_point;
  int split = 0;
  point_score<Real> of[Count] = {};

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t point(int p) const { return first_point + p * warp_size; }

  /// The shares hold the log-joints until finish().
  template <int Band, class Points>
  HEDDLE_HOST_DEVICE void accumulate(const score_problem<Real>& problem, const Points& points) {
    // Where a density is cheap, several components share the cost of rescaling a sum.
    constexpr int batch = Points::is_one_band ? 16 / Band : 1;
    const int components = static_cast<int>(problem.density.components);
    for (int first = split; first < components; first += batch * Splits) {
      Real joints[Count][batch];
      HEDDLE_UNROLL
      for (int i = 0; i < batch; ++i) {
        const int k = first + i * Splits;
        Real own[Count];
        problem.density.template log_joints<Band>(smaller(k, components - 1), points, own);
        const bool is_out = k >= components || problem.density.constants[k] == -infinity<Real>;
        HEDDLE_UNROLL
        for (int p = 0; p < Count; ++p) joints[p][i] = is_out ? -infinity<Real> : own[p];
      }
      if (problem.shares.data != nullptr) store_joints(problem.shares, first, joints);
      if (problem.labels.data != nullptr) {
        HEDDLE_UNROLL
        for (int p = 0; p < Count; ++p) of[p].relabel(joints[p], first, Splits);
      }
      HEDDLE_UNROLL
      for (int p = 0; p < Count; ++p) of[p].state.push(joints[p]);
    }
  }

  /// Writes the outputs, once `of` has heard from all the components.
  HEDDLE_HOST_DEVICE void finish(const score_problem<Real>& problem) const {
    HEDDLE_UNROLL
    for (int p = 0; p < Count; ++p) {
      if (point(p) >= problem.points.rows) break;
      if (split == 0) problem.y[point(p)] = of[p].state.value();
      if (split == 0 && problem.labels.data != nullptr) problem.labels[point(p)] = of[p].label;
      for (int k = split; problem.shares.data != nullptr && k < problem.density.components; k += Splits) {
        Real& share = problem.shares(point(p), k);
        share = of[p].state.softmax(share);
      }
    }
  }

 private:
  template <int N>
  HEDDLE_HOST_DEVICE void store_joints(const matrix<Real>& shares, int first, const Real (&joints)[Count][N]) const {
    HEDDLE_UNROLL
    for (int at = 0; at < Count * N; ++at) {
      const int k = first + at % N * Splits;
      if (point(at / N) < shares.rows && k < shares.columns) shares(point(at / N), k) = joints[at / N][at % N];
    }
  }
};

}  // namespace heddle::detail
