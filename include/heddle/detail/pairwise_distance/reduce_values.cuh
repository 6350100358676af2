#pragma once

#include <heddle/detail/pairwise_distance/bands.cuh>
#include <heddle/detail/pairwise_distance/row_reduction.cuh>

// pairwise_reduce with many columns of values: a band's distances become weights, which multiply the values on the
// tensor cores.

namespace heddle::detail {

/// Step (b, j, column): a padded copy of the values as accumulators.
template <class V, class Real>
struct copy_values {
  matrix_set<const V> from;
  Real* to;
  index_t pitch;

  HEDDLE_DEVICE void operator()(index_t at) const {
    const index_t column = at % pitch;
    to[at] = column < from.first.columns ? convert<Real>(point_at(from, at / pitch)[column]) : 0;
  }
};

/// A group of lanes turns a row of distances into the weights of its values.
template <class Mode, class Real, class Problem>
static __global__ void __launch_bounds__(row_threads)
    weigh_kernel(index_t first_block, const __grid_constant__ matrix_set<Real> d, index_t first_row,
                 const __grid_constant__ Problem problem, lane_jobs jobs) {
  constexpr bool is_softmax = std::is_same_v<Mode, softmax_mean>;
  constexpr Real left_out = is_softmax ? -infinity<Real> : Real{0};
  constexpr int at_once = 4;
  wait_for_previous_kernel();
  launch_dependents();
  const index_t row = smaller(jobs.own(first_block), jobs.count - 1);
  const index_t b = row / d.first.rows;
  const index_t i = first_row + row % d.first.rows;
  Real* const weights = point_at(d, row).data;
  const index_t m = jobs.own(first_block) < jobs.count ? d.first.columns : 0;
  const auto change = [&](const auto& run) {
#pragma unroll 2
    for (index_t j = jobs.lane() * at_once; j < m; j += jobs.lanes * at_once) {
      const auto loaded = thread::packet<Real, at_once>::load_some(weights + j, 1, count_before(m, j, at_once), true);
      Real own[at_once] = {loaded[0], loaded[1], loaded[2], loaded[3]};
      run(j, own);
      thread::pack<Real>(own).store(weights + j);
    }
  };

  thread::softmax_state<Real> scores;
  index_t count = 0;
  change([&](index_t j, Real(&own)[at_once]) {
#pragma unroll
    for (int e = 0; e < at_once; ++e) {
      const bool keeps = j + e < m && problem.filter.keeps_on_device(b, i, j + e);
      count += keeps ? 1 : 0;
      own[e] = keeps ? convert<Real>(call_on_device(problem.term, b, i, j + e, own[e])) : left_out;
    }
    if constexpr (is_softmax) scores.push(own);
  });
  if constexpr (!std::is_same_v<Mode, sum>) {
    const warp::lane_group group{jobs.lanes};
    const auto softmax = warp::all_reduce(scores, logsumexp_reducer<Real>{}, group).normalizer();
    const Real share = mean_reducer<Real>{}.finish(1, warp::all_sum(count, group));
    change([&](index_t /*j*/, Real(&own)[at_once]) {
#pragma unroll
      for (Real& each : own) each = is_softmax ? softmax(each) : each * share;
    });
  }
}

/// Step (b, i, column): adds up the splits of a band's product.
template <class Real, class Output>
struct add_value_splits {
  matrix<Real> first;
  index_t sets, splits, first_row;
  Output output;

  HEDDLE_DEVICE void operator()(index_t at) const {
    const index_t row = at / first.columns;
    const index_t column = at % first.columns;
    double sum = 0;
#pragma unroll 4
    for (index_t split = 0; split < splits; ++split) sum += first(split * sets * first.rows + row, column);
    output.write_on_device(row / first.rows, first_row + row % first.rows,
                           cuda::std::array<Real, 1>{static_cast<Real>(sum)}, column);
  }
};

/// What try_multiply_values takes, in the microseconds of pair_costs.
inline double cost_of_weights(const pair_costs& costs, index_t rows, index_t width) {
  const auto columns = static_cast<double>(ceil_div(costs.n, rows) * costs.m);  // of all the bands
  const double products = columns * static_cast<double>(costs.sets * round_up<index_t>(rows, 64)) *
                          static_cast<double>(round_up<index_t>(width, 64)) / 3e7;
  const double along_rows = columns / 200;
  return costs.of(costs.best()) + larger(2 * costs.round_trip(), along_rows) + products + 10;
}

/// Returns false if its scratch is refused.
template <index_t Dimensions, class Pairs, class Problem, class V, class Real, class Mode>
static bool try_multiply_values(gpu_context& call, const Pairs& pairs, const pair_costs& costs, distance_method method,
                                const Problem& problem, const value_sets<V, Real, Mode>& given) {
  using loop = block::main_loop<Real>;
  const index_t width = given.v.first.columns;
  const index_t pitch = round_up<index_t>(width, 4);
  const index_t rows = rows_in_band<Real>(costs);
  const auto splits_for = [&](index_t height) {
    const int steps = static_cast<int>(ceil_div<index_t>(costs.m, loop::product::depth));
    const auto splits = [&](bool multicasts) {
      return loop::outline(call.device(), height, pitch, steps, {false, true}, multicasts, costs.sets).schedule.splits;
    };
    return larger(splits(false), splits(true));
  };
  spare_memory memory(call, /*in_graphs=*/true);
  Real* const copy = memory.take<Real>(costs.sets * costs.m * pitch);
  const index_t most_splits = larger(splits_for(rows), splits_for((costs.n - 1) % rows + 1));
  Real* const products = memory.take<Real>(most_splits * costs.sets * rows * pitch);

  const auto visit = [&](index_t first_row, const matrix_set<Real>& d) {
    if (first_row == 0) for_each_index(call, costs.sets * costs.m * pitch, copy_values<V, Real>{given.v, copy, pitch});
    const lane_jobs jobs{costs.sets * d.first.rows, lanes_for(costs.m / 16)};
    call.launch_jobs(weigh_kernel<Mode, Real, Problem>, dependent(call, {jobs.blocks(row_threads), row_threads}), d,
                     first_row, problem, jobs);
    const matrix<const Real> b{copy, pitch, costs.m, 1, pitch};
    const typename loop::plan plan(
        call.device(), block::tile_source<Real>(d.as_const().first).batched(costs.sets, d.batch.stride[0]),
        block::tile_source<Real>(b).batched(costs.sets, costs.m * pitch), {false, /*may_split=*/true});
    multiply_batch<loop>(call, plan, matrix<Real>{products, d.first.rows, pitch, pitch}, d.first.rows * pitch);
    for_each_index(
        call, jobs.count * width,
        add_value_splits<Real, decltype(problem.output)>{
            {products, d.first.rows, width, pitch}, costs.sets, plan.schedule.splits, first_row, problem.output});
  };
  return for_each_band<Dimensions, band_use::any>(call, memory, pairs, costs, method, rows, visit);
}

}  // namespace heddle::detail
