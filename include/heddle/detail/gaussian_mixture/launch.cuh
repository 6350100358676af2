#pragma once

#include <heddle/detail/gaussian_mixture/backward.cuh>
#include <heddle/detail/gaussian_mixture/runs.cuh>
#include <heddle/detail/gaussian_mixture/update.cuh>

// The two halves of an EM step, for either executor's context.

namespace heddle::detail {

template <index_t Dimensions, class Context, class Real, class Layout>
static void gather_statistics(Context& call, const matrix<const Real>& points, const strided<const Real>& weights,
                              const folded_mixture<const Real, Layout>& mixture, const strided<double>& statistics) {
  const auto prepared = prepare_density<Dimensions>(call, mixture);
  sum_over_runs<Dimensions>(call, points, prepared.first,
                            point_weights<Real>{weights, /*are_checked=*/true, call.faults(reporter::gaussian_mixture)},
                            mixture.layout(), statistics, [](const scored_run<Real>& /*run*/) {});
}

template <index_t Dimensions, class Context, class Real, class Layout>
static void update_parameters(Context& call, const strided<const double>& statistics,
                              const folded_mixture<Real, Layout>& mixture, double regularization) {
  const auto [components, dimensions] = mixture.layout();
  const index_t columns = is_diagonal<Layout> ? 1 : dimensions;
  const auto memory = call.template scratch<double>(2 * components * dimensions * columns);
  const auto info = call.template scratch<int>(2 * components);
  if (!call.ok() || components == 0) return;
  const matrix_set<double> candidates = dense_matrices(memory.get(), 2 * components, dimensions, columns);
  const update_problem<Real, Layout> problem{statistics, mixture,    regularization,
                                             candidates, info.get(), call.faults(reporter::gaussian_mixture)};
  for_each_entry(call, candidates, propose_covariance<Real, Layout>{problem});
  if constexpr (is_diagonal<Layout>) {
    for_each_index(call, 2 * components, take_roots{candidates, info.get()});
  } else {
    element_set<int> infos{info.get(), {}};
    infos.offset.append(2 * components, 1);
    run_cholesky<Dimensions>(call, cholesky_problem<double>{candidates.as_const(), candidates, infos}, any_order{});
  }
  for_each_index(call, components * (dimensions + 1), adopt_parameters<Real, Layout>{problem});
}

}  // namespace heddle::detail
