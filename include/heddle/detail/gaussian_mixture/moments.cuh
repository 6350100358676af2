#pragma once

#include <cmath>

#include <heddle/core/bad_data.cuh>
#include <heddle/detail/gaussian_mixture/problem.cuh>

// The steps that take scored points to sufficient statistics. The points are dealt out to slices, each of which has
// partial sums of its own, and those are added in a fixed order.

namespace heddle::detail {

/// A run of points that have been scored.
template <class Real>
struct scored_points {
  matrix<const Real> points;
  matrix<Real> shares;
  Real* likelihoods;
  Real* weights;
};

/// Step p: what a point counts for.
template <class Real>
struct weigh_point {
  scored_points<Real> run;
  index_t first;                       ///< the run's place among all the points
  strided<const Real> sample_weights;  ///< null for ones
  fault_sink faults;

  HEDDLE_HOST_DEVICE void operator()(index_t p) const {
    const Real weight = sample_weights.data != nullptr ? sample_weights[first + p] : Real{1};
    const bool counts = weight > 0 && std::isfinite(weight) && std::isfinite(run.likelihoods[p]);
    if (!counts && weight != 0) faults.report(fault::point, first + p);
    run.weights[p] = counts ? weight : Real{0};
  }
};

/// With a 1 before a centred point's coordinates, a component's statistics are the lower triangle of a sum of outer
/// products. Step (k, slice, tile) adds a slice's points to a tile of it; a last step for each slice adds the totals.
template <class Real>
struct add_moments {
  static constexpr int side = 4;
  static constexpr int max_terms = 32;  // in Real, before a sum moves to double

  scored_points<Real> run;
  matrix<const Real> means;
  matrix<double> partials;  ///< [statistics, slices]
  bool is_first_run;

  static HEDDLE_HOST_DEVICE index_t tiles(index_t dimensions) {
    const index_t across = dimensions / side + 1;
    return across * (across + 1) / 2;
  }

  [[nodiscard]] index_t steps() const { return (means.rows * tiles(means.columns) + 1) * partials.columns; }

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const index_t per_component = tiles(means.columns) * partials.columns;
    if (at >= means.rows * per_component) {
      add_totals(at % per_component);
      return;
    }
    index_t across = at % tiles(means.columns);
    index_t down = 0;
    while (across > down) across -= ++down;
    add_tile(at / per_component, at % per_component / tiles(means.columns), down * side - 1, across * side - 1);
  }

 private:
  HEDDLE_HOST_DEVICE void add_to(index_t entry, index_t slice, double sum) const {
    partials(entry, slice) = is_first_run ? sum : partials(entry, slice) + sum;
  }

  HEDDLE_HOST_DEVICE void add_totals(index_t slice) const {
    double likelihood = 0;
    double weight = 0;
    for (index_t p = slice; p < run.points.rows; p += partials.columns) {
      const double own = run.weights[p];
      likelihood += own > 0 ? own * run.likelihoods[p] : 0;
      weight += own;
    }
    add_to(mixture_layout::log_likelihood, slice, likelihood);
    add_to(mixture_layout::total_weight, slice, weight);
  }

  /// The tile starts at coordinates (top, left), where -1 stands for the leading 1.
  HEDDLE_HOST_DEVICE void add_tile(index_t k, index_t slice, index_t top, index_t left) const {
    const index_t dimensions = means.columns;
    index_t offsets[2 * side];
    Real centre[2 * side];
    HEDDLE_UNROLL
    for (int e = 0; e < 2 * side; ++e) {
      // Past the last coordinate, the tile repeats it and drops the sums.
      const index_t axis = smaller(larger<index_t>((e < side ? top : left) + e % side, 0), dimensions - 1);
      offsets[e] = axis * run.points.column_stride;
      centre[e] = dimensions > 0 ? means(k, axis) : Real{0};
    }

    double totals[side * side] = {};
    for (index_t p = slice; p < run.points.rows;) {
      Real sums[side * side] = {};
      for (int term = 0; term < max_terms && p < run.points.rows; ++term, p += partials.columns) {
        const index_t row = p * run.points.row_stride;
        Real u[2 * side] = {};
        HEDDLE_UNROLL
        for (int e = 0; e < 2 * side && dimensions > 0; ++e) u[e] = run.points.data[row + offsets[e]] - centre[e];
        if (top < 0) u[0] = 1;
        if (left < 0) u[side] = 1;
        // A point or a component that is left out may hold anything, so it must not be multiplied by 0.
        const Real share = run.weights[p] * run.shares(p, k);
        HEDDLE_UNROLL
        for (int e = 0; e < side * side; ++e) {
          if (share > 0) sums[e] += share * u[e / side] * u[side + e % side];
        }
      }
      HEDDLE_UNROLL
      for (int e = 0; e < side * side; ++e) totals[e] += sums[e];
    }

    const mixture_layout layout{means.rows, dimensions};
    HEDDLE_UNROLL
    for (int e = 0; e < side * side; ++e) {
      const index_t i = top + e / side;
      const index_t j = left + e % side;
      // The mass lies just before the first moments.
      if (j <= i && i < dimensions)
        add_to(j < 0 ? layout.first_moment(k, i) : layout.second_moment(k, i, j), slice, totals[e]);
    }
  }
};

/// Step (entry, slice below `remaining`): adds the slices that are `remaining` apart to that one, or to the result once
/// one is left.
struct fold_slices {
  matrix<double> partials;
  index_t remaining;
  strided<double> result;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const index_t entry = at / remaining;
    double sum = 0;
    for (index_t slice = at % remaining; slice < partials.columns; slice += remaining) sum += partials(entry, slice);
    (remaining == 1 ? result[entry] : partials(entry, at % remaining)) = sum;
  }
};

}  // namespace heddle::detail
