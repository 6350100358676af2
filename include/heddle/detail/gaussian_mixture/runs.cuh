#pragma once

#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/gaussian_mixture/cpu.cuh>
#include <heddle/detail/gaussian_mixture/moments.cuh>
#include <heddle/detail/gaussian_mixture/narrow_scores.cuh>
#include <heddle/detail/gaussian_mixture/wide_scores.cuh>

// Scoring, and sums over the points, which go a run at a time so that only a run's shares exist at once. All of it
// works on either executor's context. Dimensions is their number if a view's type fixes it, and else -1.

namespace heddle::detail {

template <index_t Dimensions, class Layout, class Real>
static void run_mixture_scores(gpu_context& call, const score_problem<Real>& problem) {
  constexpr int most = most_narrow_score_dimensions;
  const int dimensions = problem.density.dimensions;
  if constexpr (is_diagonal<Layout>) {
    launch_wide_scores<Dimensions, diagonal_batch>(call, problem);
  } else if (dimensions <= 3) {
    if constexpr (Dimensions <= 3) launch_narrow_scores<3>(call, problem);
  } else if (dimensions == 4) {
    if constexpr (Dimensions < 0 || Dimensions == 4) launch_narrow_scores<4>(call, problem);
  } else if (dimensions <= most) {
    if constexpr (Dimensions < 0 || (4 < Dimensions && Dimensions <= most)) launch_narrow_scores<most>(call, problem);
  } else if constexpr (Dimensions < 0 || Dimensions > most) {
    launch_wide_scores<Dimensions, 1>(call, problem);
  }
}

/// Calls use(scored_run) for each run of the points.
template <index_t Dimensions, class Layout, class Context, class Real, class Use>
static void for_each_run(Context& call, const matrix<const Real>& points, const mixture_density<Real>& density,
                         point_weights<Real> weights, const Use& use) {
  const index_t components = density.components;
  const auto pitch_for = [](index_t size) {
    return is_diagonal<Layout> ? round_up<index_t>(size, packet_size<Real>) : size;
  };
  index_t size = points_in_short_run(points.rows, components);
  decltype(call.template scratch<Real>(0)) memory;
  if constexpr (std::is_same_v<Context, gpu_context>) {
    const index_t longer = points_in_run(points.rows, components);
    memory =
        call.template scratch<Real>(longer > size ? pitch_for(longer) * (components + 2) : 0, /*is_required=*/false);
    if (memory) size = longer;
  }
  const index_t pitch = pitch_for(size);
  if (!memory) memory = call.template scratch<Real>(pitch * (components + 2));
  if (!call.ok() || size == 0) return;
  size = ceil_div(points.rows, ceil_div(points.rows, size));
  weights.used = memory.get() + pitch;
  for (weights.first = 0; call.ok() && weights.first < points.rows; weights.first += size) {
    scored_run<Real> run{points.from(weights.first, 0), density, weights.first, pitch, memory.get(), weights.used,
                         weights.used + pitch};
    const index_t count = run.points.rows = smaller(size, run.points.rows);
    run_mixture_scores<Dimensions, Layout>(
        call,
        score_problem<Real>{
            run.points, density, {run.likelihoods, count}, {run.shares, count, components, 1, pitch}, {}, weights});
    use(run);
  }
}

template <class Real>
struct clear_step {
  Real* values;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const { values[at] = 0; }
};

/// Step (slice below `remaining`, entry): adds the slices that are `remaining` apart to that one, or to the result once
/// one is left.
struct fold_slices {
  static constexpr int most = 32;  ///< at once

  matrix<double> partials;
  index_t remaining;
  strided<double> result;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const index_t first = at / partials.columns;
    const index_t entry = at % partials.columns;
    double sum = 0;
    HEDDLE_UNROLL
    for (int i = 0; i < most; ++i)
      sum += first + i * remaining < partials.rows ? partials(first + i * remaining, entry) : 0;
    (remaining == 1 ? result[entry] : partials(first, entry)) = sum;
  }
};

/// Writes the statistics of the runs, after prepare(run) for each.
template <index_t Dimensions, class Context, class Real, class Layout, class Prepare>
static void sum_over_runs(Context& call, const matrix<const Real>& points, const mixture_density<Real>& density,
                          const point_weights<Real>& weights, const Layout& layout, const strided<double>& statistics,
                          const Prepare& prepare) {
  const index_t slices = moment_slices(call, layout, points_in_run(points.rows, layout.components));
  const auto memory = call.template scratch<double>(slices * layout.size());
  matrix<double> partials{memory.get(), slices, layout.size(), layout.size(), 1};
  for_each_index(call, slices * layout.size(), clear_step<double>{memory.get()});
  for_each_run<Dimensions, Layout>(call, points, density, weights, [&](const scored_run<Real>& run) {
    prepare(run);
    add_moments<Dimensions>(call, run, layout, partials);
  });
  do {
    const index_t remaining = ceil_div<index_t>(partials.rows, fold_slices::most);
    for_each_index(call, layout.size() * remaining, fold_slices{partials, remaining, statistics});
    partials.rows = remaining;
  } while (partials.rows > 1);
}

}  // namespace heddle::detail
