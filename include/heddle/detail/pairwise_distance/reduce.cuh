#pragma once

#include <heddle/detail/pairwise_distance/reduce_direct.cuh>
#include <heddle/detail/pairwise_distance/reduce_product.cuh>
#include <heddle/detail/pairwise_distance/reduce_values.cuh>

// The launcher of pairwise_reduce.

namespace heddle::detail {

/// A group of lanes reduces a span of a row of stored distances.
template <class Real, class Reduction>
static __global__ void __launch_bounds__(row_threads)
    reduce_band_kernel(index_t first_block, const __grid_constant__ matrix_set<Real> d,
                       const __grid_constant__ Reduction reduction, const __grid_constant__ strip_plan plan,
                       lane_jobs jobs) {
  constexpr int at_once = 4;
  wait_for_previous_kernel();
  launch_dependents();
  const index_t job = jobs.own(first_block);
  const strip_plan::place at = plan[smaller(job, jobs.count - 1)];
  const Real* const row = &d[at.b](at.i, 0);
  const auto reducer = reduction.reducer_of(at.b);
  auto all = reduction.identity();
#pragma unroll 2
  for (index_t j = at.columns.first + jobs.lane() * at_once; j < (job < jobs.count ? at.columns.end : 0);
       j += jobs.lanes * at_once) {
    const auto run =
        thread::packet<Real, at_once>::load_some(row + j, 1, count_before(at.columns.end, j, at_once), true);
    reduction.template add<at_once>(
        reducer, all, at.b, at.i, [&](int c) { return j + c < at.columns.end; }, [&](int c) { return j + c; },
        [&](int c) { return run[c]; });
  }
  all = warp::all_reduce(all, reduction, warp::lane_group{jobs.lanes});
  if (job < jobs.count && jobs.lane() == 0) reduction.finish_span(at.b, at.i, at.span, all);
}

/// For few pairs of long points. Returns false if its scratch is refused.
template <index_t Dimensions, class Pairs, class Problem>
static bool try_reduce_bands(gpu_context& call, const Pairs& pairs, const pair_costs& costs, distance_method method,
                             const Problem& problem) {
  using real = typename Pairs::real;
  using reduction = row_reduction<Problem>;
  const index_t rows = rows_in_band<real>(costs);
  const index_t wanted = index_t{32} * costs.multiprocessors / (costs.sets * rows) + 1;
  const auto plan_for = [&](index_t height) {
    return strip_plan(costs.sets, height, costs.m, 1, 4, wanted * costs.sets * height, /*min_columns=*/1024);
  };
  const index_t spans = plan_for(rows).spans;
  spare_memory memory(call, costs.may_grow_graphs());
  auto* const partials = memory.take<typename reduction::state>(spans > 1 ? costs.sets * rows * spans : 0);
  const auto visit = [&](index_t first_row, const matrix_set<real>& d) {
    const strip_plan plan = plan_for(d.first.rows);
    const lane_jobs jobs{plan.jobs, lanes_for(costs.m / 8)};
    for (index_t column = 0; column < problem.output.y.columns; column += values_in_pass) {
      const reduction all{problem.pass(column), first_row, d.first.rows, costs.m, spans, partials};
      call.launch_jobs(reduce_band_kernel<real, reduction>, dependent(call, {jobs.blocks(row_threads), row_threads}), d,
                       all, plan, jobs);
      combine_spans(call, costs.sets, all);
    }
  };
  return for_each_band<Dimensions, band_use::few_pairs>(call, memory, pairs, costs, method, rows, visit);
}

/// Takes whichever way with scratch is the fastest, if it beats `direct` microseconds for each pass over the values.
template <index_t Dimensions, class Pairs, class Problem>
static bool try_reduce_with_scratch(gpu_context& call, const Pairs& pairs, const pair_costs& costs, double direct,
                                    const Problem& problem) {
  const auto passes = static_cast<double>(ceil_div<index_t>(problem.output.y.columns, values_in_pass));
  const bool fuses = costs.chunks() == 1;
  const double thin = costs.thin() + passes * costs.round_trip();
  const double product = fuses ? passes * costs.product() : costs.product() + passes * costs.round_trip();
  const double least = smaller(smaller(thin, product), passes * direct);
  if constexpr (has_values<decltype(problem.reducer)>) {
    const bool is_cosine = std::is_same_v<typename Pairs::metric_type, cosine>;
    if (passes > 1 && costs.m > 0 &&
        cost_of_weights(costs, rows_in_band<typename Pairs::real>(costs), problem.output.y.columns) < least &&
        try_multiply_values<Dimensions>(call, pairs, costs, is_cosine ? distance_method::thin : costs.best(), problem,
                                        problem.reducer)) {
      return true;
    }
  }
  if (thin == least) return try_reduce_bands<Dimensions>(call, pairs, costs, distance_method::thin, problem);
  if constexpr (may_multiply<Dimensions, Pairs>) {
    if (product == least && fuses) return try_reduce_product(call, pairs, costs, problem);
    if (product == least) return try_reduce_bands<Dimensions>(call, pairs, costs, distance_method::product, problem);
  }
  return false;
}

/// Returns false, with nothing written, if the metric is `cosine` itself and should take its copies of the points.
template <index_t Dimensions, class Pairs, class Problem, class Tile>
static bool run_pairwise_reduce(gpu_context& call, const Pairs& pairs, const Problem& problem,
                                [[maybe_unused]] Tile choice, product_tolerance tolerance) {
  using metric = typename Pairs::metric_type;
  constexpr bool is_ragged = decltype(problem.filter)::is_ragged;
  constexpr bool has_3d = is_absent<Tile> && Dimensions <= 3 && !std::is_same_v<metric, minkowski>;
  constexpr bool is_always_3d = has_3d && (Dimensions == 3 || is_3d_metric<metric>);
  constexpr bool may_be_wide = (Dimensions != 3 && !is_3d_metric<metric>) || std::is_same_v<metric, minkowski>;
  const pair_costs costs(call.device(), pairs, tolerance);
  if constexpr (std::is_same_v<metric, cosine>) {
    return try_reduce_with_scratch<Dimensions>(call, pairs, costs, infinity<double>, problem);
  } else {
    const bool is_3d = has_3d && suits_reduce_3d(pairs);
    if constexpr (!is_ragged && (may_be_wide || has_values<decltype(problem.reducer)>)) {
      const double direct = is_3d ? costs.in_registers() : costs.tiles(/*walks_rows=*/true);
      if (costs.m > 0 && try_reduce_with_scratch<Dimensions>(call, pairs, costs, direct, problem)) return true;
    }
    if constexpr (has_3d) {
      if (is_3d) reduce_3d(call, pairs, problem);
    }
    if constexpr (!is_always_3d) {
      if (!is_3d) reduce_tiles(call, pairs, value_or(choice, default_row_tile<typename Pairs::real>{}), problem);
    }
    return true;
  }
}

}  // namespace heddle::detail
