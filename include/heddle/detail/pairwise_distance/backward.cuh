#pragma once

#include <heddle/detail/pairwise_distance/bind.cuh>
#include <heddle/detail/pairwise_distance/cpu.cuh>
#include <heddle/detail/pairwise_distance/far_gradient.cuh>
#include <heddle/detail/pairwise_distance/thin_gradient.cuh>

// The launcher of pairwise_distance_backward.

namespace heddle::detail {

// The tuning table. The product repays its passes over the pairs and the points only from these sizes.
inline constexpr index_t min_product_dimensions = 65;
inline constexpr index_t min_product_points = 64;

/// A team's step on each run of a gradient.
template <class Real, class Out>
struct add_gradient_parts {
  gradient_target<Real, Out> target;
  index_t count;
  divisor by_runs;

  HEDDLE_DEVICE void operator()(index_t at, const gpu_team& team) const {
    const auto [point, run] = by_runs.divide(at);
    const index_t k = run * slope_run;
    const Real* const first = &target.parts(point, k);
    const index_t step = target.whole.batch.size * target.parts.rows * target.parts.row_stride;
    const int used = count_before(target.whole.first.columns, k, slope_run);
    double sums[slope_run] = {};
    team.for_each(count, [&](index_t part) {
      const auto terms = thread::packet<Real, slope_run>::load_some(first + part * step, 1, used, /*aligned=*/true);
#pragma unroll
      for (int e = 0; e < slope_run; ++e) sums[e] += terms[e];
    });
    team.teams.all_sum(sums);
    if (!team.is_leader()) return;
    const strided<Out> to = point_at(target.whole, point);
    thread::pack<Out>(sums).store_some(&to[k], to.stride, used, target.is_aligned);
  }
};

inline index_t whole_runs(index_t extent) { return round_up<index_t>(extent, slope_run); }

/// Writes p's gradient as a sum of parts: one for each span of direct differences, and then `more_parts`, which
/// write_more(first matrix, step between matrices) writes.
template <class Pairs, class D, class Out, class WriteMore>
static void sum_gradient(gpu_context& call, const pair_gradients<Pairs, D>& problem, const gradient_jobs& jobs,
                         const near_pairs<typename Pairs::real>& near, const matrix_set<Out>& dp, index_t more_parts,
                         const WriteMore& write_more) {
  using real = typename Pairs::real;
  constexpr index_t parts_per_lane = 16;
  const index_t count = jobs.spans + more_parts;
  const index_t pitch = whole_runs(dp.first.columns);
  const index_t step = dp.first.rows * pitch;
  const auto parts = call.scratch<real>(count > 1 ? count * dp.batch.size * step : 0);
  if (!call.ok()) return;
  const auto part = [&](index_t which) {
    return matrix<real>{parts.get() + which * dp.batch.size * step, dp.first.rows, pitch, pitch};
  };
  const gradient_target<real, Out> target{dp, dp.rows_align_to(slope_run), part(0)};
  call.launch_jobs(direct_gradient_kernel<Pairs, D, Out>, dependent(call, {jobs.blocks(), gradient_threads}), problem,
                   jobs, near, target, problem.pairs.q.rows_align_to(slope_run));
  if (count == 1) return;
  write_more(part(jobs.spans), step);
  for_each_team(call, dp.batch.size * step / slope_run, step_teams(count / parts_per_lane, /*across=*/true),
                add_gradient_parts<real, Out>{target, count, divisor(pitch / slope_run)});
}

/// Tells near pairs from far ones, and gives the far ones to a product.
template <class Pairs, class D, class Out>
static void gradient_by_product(gpu_context& call, const pair_gradients<Pairs, D>& problem, const gradient_jobs& jobs,
                                const matrix_set<Out>& dp) {
  using T = typename Pairs::element;
  using real = typename Pairs::real;
  using loop = block::main_loop<real>;
  const Pairs& pairs = problem.pairs;
  const index_t batch = dp.batch.size;
  const index_t n = pairs.p.first.rows;
  const index_t m = pairs.q.first.rows;
  const index_t dimensions = dp.first.columns;
  const index_t pitch = whole_runs(dimensions);
  const gradient_jobs pieces = jobs.in_one_chunk();
  const auto centres = call.scratch<float>(sums_squares<typename Pairs::metric_type> ? batch * pitch : 0);
  const auto lengths = call.scratch<real>(batch * (n + m));
  const auto slopes = call.scratch<real>(batch * m * pitch);
  const auto weights = call.scratch<real>(batch * n * whole_runs(m));
  const auto near_columns = call.scratch<unsigned>(pieces.size() * jobs.span_columns / warp_size);
  const auto far_weights = call.scratch<real>(pieces.size() * strip_rows<real>);
  if (!call.ok()) return;

  real* const q_lengths = lengths.get() + batch * n;
  if (centres != nullptr) for_each_index(call, batch * pitch, find_centre<T, float>{pairs.q, centres.get(), pitch});
  const auto centre = [&](const matrix_set<const T>& points, real* their_lengths, real* their_slopes) {
    constexpr index_t coordinates_per_lane = 16;
    const step_teams teams(smaller<index_t>(dimensions / coordinates_per_lane, dimensions > 4096 ? 256 : warp_size),
                           /*across=*/points.first.row_stride == 1);
    for_each_team(call, batch * points.first.rows, teams,
                  centre_point<T>{points,
                                  points.rows_align_to(slope_run),
                                  divisor(points.first.rows),
                                  centres.get(),
                                  {their_lengths, their_slopes, pitch}});
  };
  centre(pairs.p, lengths.get(), nullptr);
  centre(pairs.q, q_lengths, slopes.get());

  const matrix<real> w{weights.get(), n, m, whole_runs(m)};
  const near_pairs<real> near{near_columns.get(), far_weights.get(), centres.get()};
  call.launch_jobs(classify_pairs_kernel<Pairs, D>, dependent(call, {pieces.blocks(), gradient_threads}), problem,
                   pieces, lengths.get(), q_lengths, w, near);

  const matrix<const real> a{w.data, n, m, w.row_stride};
  const matrix<const real> b{slopes.get(), pitch, m, 1, pitch};
  const typename loop::plan plan(call.device(), block::tile_source<real>(a).batched(batch, n * a.row_stride),
                                 block::tile_source<real>(b).batched(batch, m * pitch), {false, /*may_split=*/true});
  sum_gradient(call, problem, jobs, near, dp, plan.schedule.splits,
               [&](const matrix<real>& first, index_t step) { multiply_batch<loop>(call, plan, first, step); });
}

template <class Pairs, class D, class Out>
static void run_gradient_of_p(gpu_context& call, const pair_gradients<Pairs, D>& problem, const matrix_set<Out>& dp) {
  const index_t n = dp.first.rows;
  const index_t m = problem.pairs.q.first.rows;
  const gradient_jobs jobs(call.device(), dp.batch.size, n, m, dp.first.columns, strip_rows<typename Pairs::real>);
  if constexpr (is_bilinear<typename Pairs::metric_type>) {
    if (has_fast_wide_products(call.device()) && dp.first.columns >= min_product_dimensions &&
        smaller(n, m) >= min_product_points) {
      return gradient_by_product(call, problem, jobs, dp);
    }
  }
  // Each of its runs would look for the largest difference again.
  if constexpr (!std::is_same_v<typename Pairs::metric_type, chebyshev>) {
    if (try_thin_gradient(call, problem, jobs, dp)) return;
  }
  sum_gradient(call, problem, jobs, {}, dp, 0, [](const auto& /*first*/, index_t /*step*/) {});
}

/// With either executor's context. A gradient that is not wanted has no elements.
template <class Context, class T, class Metric, class D>
static void run_pairwise_distance_backward(Context& call, const pair_arguments<T, Metric>& in,
                                           const matrix_set<const D>& d, const matrix_set<const D>& dd,
                                           const argument& dp, const argument& dq) {
  with_point_pairs(call, in, [&](const auto& pairs) {
    using problem = pair_gradients<std::decay_t<decltype(pairs)>, D>;
    const auto write = [&](const problem& side, [[maybe_unused]] const argument& points, const argument& gradient) {
      if (!gradient.has_elements() || !call.ok()) return;
      const matrix_set<T> to = as_matrices<T>(gradient);
      if constexpr (is_one_of<Metric, cosine, correlation>) {
        const auto of_units = call.template scratch<accumulator_t<T>>(gradient.extents.size());
        if (!call.ok()) return;
        run_gradient_of_p(call, side, dense_matrices(of_units.get(), to.batch.size, to.first.rows, to.first.columns));
        for_each_team(call, to.batch.size * to.first.rows, teams_for_points(to.first.columns),
                      copy_as_unit_backward<T>{as_matrices<const T>(points), of_units.get(), to,
                                               std::is_same_v<Metric, correlation>});
      } else {
        run_gradient_of_p(call, side, to);
      }
    };
    const problem straight{pairs, d, dd};
    write(straight, in.p, dp);
    write(straight.swapped(), in.q, dq);
  });
}

}  // namespace heddle::detail
