#pragma once

#include <heddle/detail/gaussian_mixture/point_gradients.cuh>

// The gradients of the scores. Those of the parameters follow from statistics whose shares are the gradients of the
// log-joints: with mass m and moments f and S, W the inverse of a factor and P = W^T W, they are m / weight, P f, and
// the lower triangle of (P S - m I) W^T.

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

/// Visits (k, i, j): an entry of W^T, which is 0 for a component that takes no part.
template <class Real>
struct transpose_inverse {
  mixture_density<Real> density;
  matrix_set<Real> to;

  HEDDLE_HOST_DEVICE void operator()(index_t k, index_t i, index_t j) const {
    const int offset = density.offset_of(static_cast<int>(j), static_cast<int>(i));
    to[k](i, j) = density.takes_part(k) ? density.inverse(static_cast<int>(k))[offset] : Real{0};
  }
};

/// Visits (k, i, j): an entry of S.
template <class Real>
struct copy_second_moment {
  mixture_layout layout;
  const double* statistics;
  matrix_set<Real> to;

  HEDDLE_HOST_DEVICE void operator()(index_t k, index_t i, index_t j) const {
    to[k](i, j) = static_cast<Real>(statistics[layout.second_moment(k, i, j)]);
  }
};

/// Step (k, i), where i goes one past the dimensions, for the weight. The gradients of full factors hold P S W^T.
template <class Real, class Layout>
struct finish_parameter_gradients {
  folded_mixture<const Real, Layout> mixture;
  folded_mixture<Real, Layout> to;
  mixture_density<Real> density;
  const double* statistics;
  matrix_set<const Real> precisions;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const Layout layout = mixture.layout();
    const index_t k = at / (layout.dimensions + 1);
    const index_t i = at % (layout.dimensions + 1);
    const bool takes_part = density.takes_part(k);
    const double mass = statistics[layout.mass(k)];
    if (i == layout.dimensions) {
      to.weights[k] = takes_part ? static_cast<Real>(mass / mixture.weights[k]) : 0;
      return;
    }
    const matrix<Real> of_factor = to.factors[k];
    const double inverse = takes_part ? 1 / static_cast<double>(mixture.factors[k](i, i)) : 0;
    if constexpr (is_diagonal<Layout>) {
      to.means(k, i) = static_cast<Real>(statistics[layout.first_moment(k, i)] * inverse * inverse);
      of_factor(i, i) =
          static_cast<Real>((statistics[layout.second_moment(k, i)] * inverse * inverse - mass) * inverse);
    } else if (takes_part) {
      const matrix<const Real> precision = precisions[k];
      double of_mean = 0;
      for (index_t j = 0; j < layout.dimensions; ++j)
        of_mean += precision(j, i) * statistics[layout.first_moment(k, j)];
      to.means(k, i) = static_cast<Real>(of_mean);
      of_factor(i, i) = static_cast<Real>(of_factor(i, i) - mass * inverse);
    } else {
      to.means(k, i) = 0;
      for (index_t j = 0; j <= i; ++j) of_factor(i, j) = 0;
    }
  }
};

/// Writes the lower triangles of P S W^T.
template <class Context, class Real>
static void multiply_second_moments(Context& call, const double* statistics, const matrix_set<const Real>& transposes,
                                    const matrix_set<const Real>& precisions, const matrix_set<Real>& to) {
  const index_t components = to.batch.size;
  const index_t dimensions = to.first.rows;
  const auto memory = call.template scratch<Real>(components * dimensions * dimensions);
  if (!memory) return;
  const matrix_set<Real> between = dense_matrices(memory.get(), components, dimensions, dimensions);
  const auto unpadded = [&](const matrix_set<const Real>& all) { return all.part(0, 0, dimensions, dimensions); };
  for_each_entry(call, to, copy_second_moment<Real>{{components, dimensions}, statistics, to});
  run_product(call, product_problem<Real>{between, 1, {unpadded(precisions)}, {to.as_const()}});
  product_problem<Real> last{to, 1, {between.as_const()}, {unpadded(transposes).transposed()}};
  last.is_lower = true;
  run_product(call, last);
}

template <index_t Dimensions, class Context, class Real, class Layout>
static void run_mixture_backward(Context& call, const mixture_gradient_problem<Real, Layout>& problem) {
  const Layout layout = problem.mixture.layout();
  const auto prepared = prepare_density<Dimensions>(call, problem.mixture);
  const mixture_density<Real>& density = prepared.first;
  const bool wants_points = problem.dpoints.data != nullptr;
  const bool wants_parameters = problem.dmixture.weights.data != nullptr;
  const index_t entries = is_diagonal<Layout> ? 0 : layout.components * density.inverse_size;
  const auto memory = call.template scratch<Real>(2 * entries);
  const auto statistics = call.template scratch<double>(wants_parameters ? layout.size() : 0);
  if (!call.ok()) return;
  const auto transposes = dense_matrices(memory.get(), layout.components, density.padded, density.padded);
  const auto precisions = dense_matrices(memory.get() + entries, layout.components, density.padded, density.padded);
  if constexpr (!is_diagonal<Layout>) {
    for_each_entry(call, transposes, transpose_inverse<Real>{density, transposes});
    product_problem<Real> squares{precisions, 1, {transposes.as_const()}, {transposes.as_const()}};
    squares.p_is_upper = squares.q_is_upper = true;
    run_product(call, squares);
  }

  const bool has_dshares = problem.dshares.data != nullptr;
  const point_weights<Real> weights{has_dshares ? strided<const Real>{} : problem.dy};
  const auto use = [&](const scored_run<Real>& run) {
    if (has_dshares) for_each_index(call, run.points.rows, joint_gradient_step<Real>{run, problem.dy, problem.dshares});
    if (!wants_points) return;
    find_point_gradients<Dimensions, Layout>(
        call, point_gradient_problem<Real>{run, precisions.first.data, problem.dpoints.from(run.first, 0)});
  };
  if (wants_parameters) {
    sum_over_runs<Dimensions>(call, problem.points, density, weights, layout, {statistics.get(), layout.size()}, use);
    if constexpr (!is_diagonal<Layout>) {
      multiply_second_moments(call, statistics.get(), transposes.as_const(), precisions.as_const(),
                              problem.dmixture.factors);
    }
    for_each_index(call, layout.components * (layout.dimensions + 1),
                   finish_parameter_gradients<Real, Layout>{problem.mixture, problem.dmixture, density,
                                                            statistics.get(), precisions.as_const()});
  } else {
    for_each_run<Dimensions, Layout>(call, problem.points, density, weights, use);
  }
}

}  // namespace heddle::detail
