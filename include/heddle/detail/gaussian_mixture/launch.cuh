#pragma once

#include <heddle/detail/cholesky/launch.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/gaussian_mixture/cpu.cuh>
#include <heddle/detail/gaussian_mixture/moments.cuh>
#include <heddle/detail/gaussian_mixture/score_kernels.cuh>
#include <heddle/detail/gaussian_mixture/update.cuh>

// The order of the steps and their scratch, for either executor's context.

namespace heddle::detail {

/// A mixture has few matrices, so the tile is whichever compiles soonest. That is a small one that takes any order in
/// panels, unless the next size up would spare a static order the kernels for panels.
template <index_t Dimensions>
using mixture_factor_tile = std::conditional_t<(32 < Dimensions && Dimensions <= 64), absent, tile<32, 64>>;

/// Fills in `density`, and returns the scratch that holds it.
template <index_t Dimensions, class Context, class Real>
static auto prepare_density(Context& call, const folded_mixture<const Real>& mixture, mixture_density<Real>& density) {
  auto memory = call.template scratch<Real>(density.size());
  if (!call.ok() || density.components == 0) return memory;
  density.place(memory.get());
  const fault_sink faults = call.faults(reporter::gaussian_mixture);
  for_each_index(call, density.components, set_mixture_constant<Real>{mixture, density, faults});
  for_each_index(call, density.components * density.padded * density.padded,
                 pad_mixture_entry<Real>{mixture, density, faults});
  const solve_problem<Real> inversion{mixture.factors, {}, density.unpadded_inverses(), true, false};
  if (mixture.means.columns > 0) run_solve<Dimensions>(call, inversion, mixture_factor_tile<Dimensions>{});
  return memory;
}

/// How the statistics go through the points: a run at a time, so that only a run's responsibilities exist at once.
template <class Real>
struct statistics_plan {
  static constexpr index_t min_runs = 8;
  static constexpr index_t min_run = 1024;
  static constexpr index_t max_shares = index_t{1} << 23;
  static constexpr index_t enough_steps = index_t{1} << 17;
  static constexpr index_t min_slice = 64;
  static constexpr index_t slices_per_fold = 32;

  index_t run, slices;

  statistics_plan(index_t points, const mixture_layout& layout) {
    const index_t components = larger<index_t>(layout.components, 1);
    run = smaller(points, larger(smaller(ceil_div(points, min_runs), max_shares / components), min_run));
    slices = smaller(ceil_div(run, min_slice),
                     ceil_div(enough_steps, components * add_moments<Real>::tiles(layout.dimensions)));
  }
};

template <index_t Dimensions, class Context, class Real>
static void gather_statistics(Context& call, const matrix<const Real>& points, const strided<const Real>& weights,
                              const folded_mixture<const Real>& mixture, const strided<double>& statistics) {
  const mixture_layout layout = mixture.layout();
  const statistics_plan<Real> plan(points.rows, layout);
  mixture_density<Real> density(layout);
  const auto density_memory = prepare_density<Dimensions>(call, mixture, density);
  const auto run_memory = call.template scratch<Real>(plan.run * (layout.components + 2));
  const auto partial_memory = call.template scratch<double>(layout.size() * plan.slices);
  matrix<double> partials{partial_memory.get(), layout.size(), plan.slices, plan.slices, 1};

  for (index_t first = 0; call.ok() && first < points.rows; first += plan.run) {
    const index_t count = smaller(plan.run, points.rows - first);
    scored_points<Real> run{points.from(first, 0),
                            {run_memory.get() + 2 * count, count, layout.components, 1, count},
                            run_memory.get(),
                            run_memory.get() + count};
    run.points.rows = count;
    run_mixture_scores<Dimensions>(call,
                                   score_problem<Real>{run.points, density, {run.likelihoods, count}, run.shares, {}});
    for_each_index(call, count, weigh_point<Real>{run, first, weights, call.faults(reporter::gaussian_mixture)});
    const add_moments<Real> moments{run, mixture.means, partials, first == 0};
    for_each_index(call, moments.steps(), moments);
  }
  do {
    const index_t remaining = larger<index_t>(ceil_div(partials.columns, plan.slices_per_fold), 1);
    for_each_index(call, layout.size() * remaining, fold_slices{partials, remaining, statistics});
    partials.columns = remaining;
  } while (partials.columns > 1);
}

template <index_t Dimensions, class Context, class Real>
static void update_parameters(Context& call, const strided<const double>& statistics,
                              const folded_mixture<Real>& mixture, double regularization) {
  const auto [components, dimensions] = mixture.layout();
  const index_t entries = 2 * components * dimensions * dimensions;
  const auto memory = call.template scratch<double>(entries);
  const auto info = call.template scratch<int>(2 * components);
  if (!call.ok() || components == 0) return;
  const matrix_set<double> candidates = dense_matrices(memory.get(), 2 * components, dimensions, dimensions);
  const update_problem<Real> problem{statistics, mixture,    regularization,
                                     candidates, info.get(), call.faults(reporter::gaussian_mixture)};
  element_set<int> infos{info.get(), {}};
  infos.offset.append(2 * components, 1);

  for_each_index(call, entries, propose_covariance<Real>{problem});
  run_cholesky<Dimensions>(call, cholesky_problem<double>{candidates.as_const(), candidates, infos},
                           mixture_factor_tile<Dimensions>{});
  for_each_index(call, components * (dimensions + 1), adopt_parameters<Real>{problem});
}

}  // namespace heddle::detail
