#pragma once

#include <heddle/detail/common/team_steps.cuh>
#include <heddle/detail/pairwise_distance/gradient_strip.cuh>

// A gradient from direct differences, where a set has too few points to fill a strip or its columns.

namespace heddle::detail {

/// A team's step on each run of a gradient. Its lanes share out the other set's points.
template <class Pairs, class D, class Out>
struct thin_gradient {
  using real = typename Pairs::real;

  pair_gradients<Pairs, D> problem;
  matrix_set<Out> dp;
  bool reads_runs, writes_runs;
  divisor by_runs, by_rows;

  HEDDLE_DEVICE void operator()(index_t at, const gpu_team& team) const {
    const auto [point, run] = by_runs.divide(at);
    const auto place = by_rows.divide(point);
    const index_t b = place.quotient;
    const index_t i = place.remainder;
    const index_t k = run * slope_run;
    const int used = count_before(dp.first.columns, k, slope_run);
    const auto load = [&](const auto& points, index_t row, real(&to)[slope_run]) {
      const auto raw = thread::packet<typename Pairs::element, slope_run>::load_some(
          &points(row, 0), points.column_stride, used, reads_runs);
#pragma unroll
      for (int e = 0; e < slope_run; ++e) to[e] = convert<real>(raw[e]);
    };
    const auto others = problem.pairs.q[b].from(0, k);
    const strided<const D> d = problem.d[b].row(i);
    const strided<const D> dd = problem.dd[b].row(i);
    real p[slope_run];
    load(problem.pairs.p[b].from(0, k), i, p);
    real sums[slope_run] = {};
    team.for_each(others.rows, [&](index_t j) {
      real q[slope_run];
      load(others, j, q);
      const real distance = weight_needs_distance<typename Pairs::metric_type> ? convert<real>(d[j]) : 0;
      add_slopes(problem.pairs.metric, factors_of(problem.pairs, b, i, j, convert<real>(dd[j]), distance), p, q, sums);
    });
    team.teams.all_sum(sums);
    if (team.is_leader()) thread::pack<Out>(sums).store_some(&dp[b](i, k), dp.first.column_stride, used, writes_runs);
  }
};

/// Returns false, with nothing written, if the strips would take fewer instructions.
template <class Pairs, class D, class Out>
static bool try_thin_gradient(gpu_context& call, const pair_gradients<Pairs, D>& problem, const gradient_jobs& strips,
                              const matrix_set<Out>& dp) {
  constexpr index_t terms_per_lane = 8;
  constexpr index_t max_terms = 256;  // a longer chain of loads needs the strips' spans
  const index_t m = problem.pairs.q.first.rows;
  const index_t runs = ceil_div<index_t>(dp.first.columns, slope_run);
  const index_t steps = dp.batch.size * dp.first.rows * runs;
  const index_t for_work = index_t{call.device().multiprocessors} * 1024 / steps;
  // Adjacent threads take adjacent runs of long points, and else adjacent points.
  const bool is_across = runs >= 8;
  const step_teams teams(smaller(m / terms_per_lane, larger(for_work, is_across ? m / max_terms : m / 64 + warp_size)),
                         is_across);
  const index_t columns = smaller(m, strips.span_columns);
  const double in_strips = static_cast<double>(strips.size()) * warp_size *
                           static_cast<double>(1000 + 150 * ceil_div<index_t>(columns, warp_size) +
                                               90 * ceil_div<index_t>(columns * strips.lanes, warp_size));
  const double in_steps = static_cast<double>(steps) * static_cast<double>(150 * teams.lanes() + 90 * m);
  if (in_strips < in_steps || m > max_terms * teams.lanes()) return false;
  const bool reads_runs = problem.pairs.p.rows_align_to(slope_run) && problem.pairs.q.rows_align_to(slope_run);
  for_each_team(call, steps, teams,
                thin_gradient<Pairs, D, Out>{problem, dp, reads_runs, dp.rows_align_to(slope_run), divisor(runs),
                                             divisor(dp.first.rows)});
  return true;
}

}  // namespace heddle::detail
