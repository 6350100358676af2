#pragma once

#include <heddle/core/cpu_context.cuh>
#include <heddle/detail/gaussian_mixture/scores.cuh>

namespace heddle::detail {

template <class Layout, class Real>
Real log_joint_on_host(const mixture_density<Real>& density, int k, const strided<const Real>& point) {
  Real squares = 0;
  for (int i = 0; i < density.dimensions; ++i) {
    Real z = 0;
    for (int j = is_diagonal<Layout> ? i : 0; j <= i; ++j) {
      z += density.inverse(k)[is_diagonal<Layout> ? i : density.offset_of(i, j)] * (point[j] - density.mean(k)[j]);
    }
    squares += z * z;
  }
  return density.log_joint(density.constants[k], squares);
}

template <index_t Dimensions, class Layout, class Real>
void run_mixture_scores(cpu_context& call, const score_problem<Real>& problem) {
  const int components = problem.density.components;
  for (index_t point = 0; call.ok() && point < problem.points.rows; ++point) {
    point_score<Real> score;
    for (int k = 0; k < components; ++k) {
      const Real joint[] = {log_joint_on_host<Layout>(problem.density, k, problem.points.row(point))};
      score.label = score.label_with(joint, k);
      score.state.push(joint);
      if (problem.shares.data != nullptr) problem.shares(point, k) = joint[0];
    }
    const share_rule<Real> rule = problem.finish(point, score, true);
    for (int k = 0; k < components && problem.shares.data != nullptr; ++k) {
      problem.shares(point, k) = rule(problem.shares(point, k));
    }
  }
}

template <class Layout>
index_t moment_slices(const cpu_context& /*call*/, const Layout& /*layout*/, index_t /*points*/) {
  return 1;
}

template <index_t Dimensions, class Real, class Layout>
void add_moments(cpu_context& /*call*/, const scored_run<Real>& run, const Layout& layout,
                 const matrix<double>& partials) {
  for (index_t p = 0; p < run.points.rows; ++p) {
    if (run.weights[p] == 0) continue;
    partials(0, Layout::log_likelihood) += static_cast<double>(run.weights[p]) * run.likelihoods[p];
    partials(0, Layout::total_weight) += run.weights[p];
    for (int k = 0; k < run.density.components; ++k) {
      const double share = run.shares[k * run.pitch + p];
      const auto centred = [&](index_t i) { return static_cast<double>(run.points(p, i)) - run.density.mean(k)[i]; };
      partials(0, layout.mass(k)) += share;
      for (index_t i = 0; i < layout.dimensions && share != 0; ++i) {
        partials(0, layout.first_moment(k, i)) += share * centred(i);
        for (index_t j = is_diagonal<Layout> ? i : 0; j <= i; ++j) {
          partials(0, second_moment_at(layout, k, i, j)) += share * centred(i) * centred(j);
        }
      }
    }
  }
}

}  // namespace heddle::detail
