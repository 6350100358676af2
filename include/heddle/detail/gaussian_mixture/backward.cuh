#pragma once

#include <heddle/detail/gaussian_mixture/point_gradients.cuh>

// The gradients of the scores. Those of the parameters follow from statistics whose shares are the gradients of the
// log-joints: with mass m and moments f and S, they are m / weight, L^-T L^-1 f, and the lower triangle of
// L^-T (L^-1 S L^-T - m I).

namespace heddle::detail {

/// A gradient that is not wanted is null.
template <class Real, class Layout>
struct mixture_gradient_problem {
  matrix<const Real> points;
  folded_mixture<const Real, Layout> mixture;
  strided<const Real> dy;
  matrix<const Real> dshares;  ///< null if the responsibilities have no gradient
  matrix<Real> dpoints;
  folded_mixture<Real, Layout> dmixture;
};

/// Step p: turns a point's responsibilities into the gradients of its log-joints.
template <class Real>
struct joint_gradient_step {
  scored_run<Real> run;
  strided<const Real> dy;
  matrix<const Real> dshares;

  HEDDLE_HOST_DEVICE void operator()(index_t p) const {
    const strided<const Real> given = dshares.row(run.first + p);
    const strided<Real> shares{run.shares + p, given.size, run.pitch};
    Real mean = 0;
    for (index_t k = 0; k < given.size; ++k) mean += shares[k] * given[k];
    const Real of_point = dy[run.first + p];
    for (index_t k = 0; k < given.size; ++k) shares[k] *= given[k] - mean + of_point;
  }
};

enum class gradient_stage : std::uint8_t { before_solves, between_solves, after_solves };

/// Visits (k, i, j), where i goes one past the dimensions, for the weight. Diagonal factors have only j = 0, and need
/// only the first stage.
template <class Real, class Layout>
struct parameter_gradient_entry {
  folded_mixture<const Real, Layout> mixture;
  folded_mixture<Real, Layout> to;
  mixture_density<Real> density;
  const double* statistics;
  gradient_stage stage;

  HEDDLE_HOST_DEVICE void operator()(index_t k, index_t i, index_t j) const {
    const Layout layout = mixture.layout();
    const bool takes_part = density.takes_part(k);
    const double mass = statistics[layout.mass(k)];
    if (i == layout.dimensions || j == layout.dimensions) {
      if (i == layout.dimensions && j == 0)
        to.weights[k] = takes_part ? static_cast<Real>(mass / mixture.weights[k]) : 0;
    } else if constexpr (is_diagonal<Layout>) {
      const double inverse = takes_part ? 1 / static_cast<double>(mixture.factors[k](i, i)) : 0;
      to.means(k, i) = static_cast<Real>(statistics[layout.first_moment(k, i)] * inverse * inverse);
      to.factors[k](i, i) =
          static_cast<Real>((statistics[layout.second_moment(k, i)] * inverse * inverse - mass) * inverse);
    } else if (stage == gradient_stage::before_solves) {
      to.factors[k](i, j) = static_cast<Real>(statistics[layout.second_moment(k, i, j)]);
      if (j == 0) to.means(k, i) = static_cast<Real>(statistics[layout.first_moment(k, i)]);
    } else if (stage == gradient_stage::between_solves) {
      if (i == j) to.factors[k](i, i) -= static_cast<Real>(mass);
    } else {
      if (j > i || !takes_part) to.factors[k](i, j) = 0;
      if (j == 0 && !takes_part) to.means(k, i) = 0;
    }
  }
};

template <index_t Dimensions, class Context, class Real, class Layout>
static void find_parameter_gradients(Context& call, const mixture_gradient_problem<Real, Layout>& problem,
                                     const mixture_density<Real>& density, const double* statistics) {
  const index_t dimensions = density.dimensions;
  const auto pass = [&](gradient_stage stage) {
    for_each_entry(
        call,
        dense_matrices<Real>(nullptr, density.components, dimensions + 1, is_diagonal<Layout> ? 1 : dimensions + 1),
        parameter_gradient_entry<Real, Layout>{problem.mixture, problem.dmixture, density, statistics, stage});
  };
  pass(gradient_stage::before_solves);
  if constexpr (!is_diagonal<Layout>) {
    if (dimensions == 0) return;
    const auto solve = [&](const matrix_set<Real>& x, bool forward, bool backward) {
      run_solve<Dimensions>(
          call,
          solve_problem<Real>{problem.mixture.factors, columns_of(x.as_const()), columns_of(x), forward, backward},
          any_order{});
    };
    const matrix_set<Real>& of_factors = problem.dmixture.factors;
    solve(as_diagonals(problem.dmixture.means).part(0, 0, dimensions, 1), true, true);
    solve(of_factors, true, false);
    solve(of_factors.transposed(), true, false);
    pass(gradient_stage::between_solves);
    solve(of_factors, false, true);
    pass(gradient_stage::after_solves);
  }
}

template <index_t Dimensions, class Context, class Real, class Layout>
static void run_mixture_backward(Context& call, const mixture_gradient_problem<Real, Layout>& problem) {
  const Layout layout = problem.mixture.layout();
  const auto prepared = prepare_density<Dimensions>(call, problem.mixture);
  const mixture_density<Real>& density = prepared.first;
  const bool wants_points = problem.dpoints.data != nullptr;
  const bool wants_parameters = problem.dmixture.weights.data != nullptr;
  const index_t entries = wants_points && !is_diagonal<Layout> ? layout.components * density.inverse_size : 0;
  const auto precisions = call.template scratch<Real>(entries);
  const auto statistics = call.template scratch<double>(wants_parameters ? layout.size() : 0);
  if (!call.ok()) return;
  if constexpr (!is_diagonal<Layout>) {
    if (entries > 0) {
      const matrix_set<Real> all = dense_matrices(precisions.get(), layout.components, density.padded, density.padded);
      const line_set<Real> columns = columns_of(all.part(0, 0, layout.dimensions, layout.dimensions));
      for_each_index(call, entries, clear_step<Real>{precisions.get()});
      run_solve<Dimensions>(call, solve_problem<Real>{problem.mixture.factors, {}, columns, true, true}, any_order{});
    }
  }

  const bool has_dshares = problem.dshares.data != nullptr;
  const point_weights<Real> weights{has_dshares ? strided<const Real>{} : problem.dy};
  const auto use = [&](const scored_run<Real>& run) {
    if (has_dshares) for_each_index(call, run.points.rows, joint_gradient_step<Real>{run, problem.dy, problem.dshares});
    if (!wants_points) return;
    find_point_gradients<Dimensions, Layout>(
        call, point_gradient_problem<Real>{run, precisions.get(), problem.dpoints.from(run.first, 0)});
  };
  if (wants_parameters) {
    sum_over_runs<Dimensions>(call, problem.points, density, weights, layout, {statistics.get(), layout.size()}, use);
    find_parameter_gradients<Dimensions>(call, problem, density, statistics.get());
  } else {
    for_each_run<Dimensions, Layout>(call, problem.points, density, weights, use);
  }
}

}  // namespace heddle::detail
