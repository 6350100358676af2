#pragma once

#include <cstring>

#include <heddle/detail/scatter_add/runs.cuh>

// With an index for each element, the elements themselves are sorted by their places in y. Their sums then read memory
// in order.

namespace heddle::detail {

/// What the sort carries: the bits of an accumulator.
template <class Real>
using sorted_bits = std::conditional_t<sizeof(Real) == sizeof(int), int, index_t>;

/// An element that goes nowhere gets `spare_key` and the value 0.
template <class Problem, class T>
struct element_key_step {
  using real = typename Problem::real;

  Problem problem;
  line_elements<const T> x;
  index_t first_term, first_target, targets, spare_key;
  scatter_key* keys;
  sorted_bits<real>* values;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const auto [o, j, i] = x.place_at(first_term + at);
    const auto element = convert<real>(x.lines.line(o, i)[j]);
    const index_t target = problem.target_of(o, j, i);
    const index_t key = (o * problem.y.length + target) * x.lines.inner.size + i - first_target;
    const bool counts_here = target >= 0 && 0 <= key && key < targets;
    const real value = counts_here ? element : real{0};
    keys[at] = static_cast<scatter_key>(counts_here ? key : spare_key);
    memcpy(values + at, &value, sizeof value);
  }
};

inline constexpr int run_sum_threads = 256;
inline constexpr int run_sum_items = 8;
inline constexpr int terms_of_warp = run_sum_items * warp_size;

/// One level of a reduction by key. A warp's first and last runs may go on in other warps, so they are carried to the
/// next level.
template <class Sum, class Y>
struct run_sum_level {
  const scatter_key* keys;
  const Sum* values;  ///< null for ones
  index_t count;
  scatter_key* carried_keys;  ///< two for each warp, or null at the last level
  Sum* carried_values;
  line_elements<Y> y;
  index_t first_target, targets;
};

template <class Sum, class Y>
static __global__ void __launch_bounds__(run_sum_threads)
    run_sum_kernel(const __grid_constant__ run_sum_level<Sum, Y> level) {
  wait_for_previous_kernel();
  launch_dependents();
  const index_t own_warp = (index_t{blockIdx.x} * run_sum_threads + thread_id()) / warp_size;
  const int count = count_before(level.count, own_warp * terms_of_warp, terms_of_warp);
  if (count == 0) return;
  const scatter_key* const own_keys = level.keys + own_warp * terms_of_warp;
  scatter_key keys[run_sum_items];
  scatter_key next_keys[run_sum_items];
  Sum sums[run_sum_items];
#pragma unroll
  for (int k = 0; k < run_sum_items; ++k) {  // past the end, the last run goes on with zeros
    const int at = k * warp_size + lane_id();
    keys[k] = own_keys[smaller(at, count - 1)];
    next_keys[k] = own_keys[smaller(at + 1, count - 1)];
    sums[k] = at < count ? 1 : 0;
    if (at < count && level.values != nullptr) sums[k] = level.values[own_warp * terms_of_warp + at];
  }
  const scatter_key first_key = own_keys[0];

  Y* targets[run_sum_items] = {};
  Y before[run_sum_items] = {};
  Sum open = 0;  // of the run that goes on from the step before
#pragma unroll
  for (int k = 0; k < run_sum_items; ++k) {
    const bool is_last = k == run_sum_items - 1 && lane_id() == warp_size - 1;
    const bool ends_run = keys[k] != next_keys[k] || is_last;
    const unsigned earlier_ends = __ballot_sync(all_lanes, ends_run) & cuda::ptx::get_sreg_lanemask_lt();
    const int earlier_terms = lane_id() + __clz(static_cast<int>(earlier_ends)) - warp_size;
#pragma unroll
    for (int back = 1; back < warp_size; back *= 2) {
      const Sum earlier = __shfl_up_sync(all_lanes, sums[k], back);
      if (back <= earlier_terms) sums[k] += earlier;
    }
    if (earlier_ends == 0) sums[k] += open;
    open = warp::permute(ends_run ? Sum{0} : sums[k], warp_size - 1);
    if (ends_run && level.carried_keys != nullptr && (is_last || keys[k] == first_key)) {
      const bool is_only = is_last && keys[k] == first_key;
      for (int side = is_only ? 0 : int{is_last}; side <= int{is_last}; ++side) {
        level.carried_keys[2 * own_warp + side] = keys[k];
        level.carried_values[2 * own_warp + side] = side == int{is_last} ? sums[k] : Sum{0};
      }
    } else if (ends_run && keys[k] < level.targets) {
      targets[k] = &level.y[level.first_target + keys[k]];
      before[k] = *targets[k];
    }
  }
#pragma unroll
  for (int k = 0; k < run_sum_items; ++k) {
    if (targets[k] == nullptr) continue;
    if constexpr (std::is_integral_v<Sum>) {
      add_count(before[k], sums[k]);
      *targets[k] = before[k];
    } else {
      *targets[k] = convert<Y>(convert<Sum>(before[k]) + sums[k]);
    }
  }
}

/// Adds each run's sum to y. The carries of all levels take less room than the terms.
template <class Sum, class Y>
static void sum_runs(gpu_context& call, run_sum_level<Sum, Y> level) {
  while (level.count > terms_of_warp) {
    const index_t warps = ceil_div<index_t>(level.count, terms_of_warp);
    call.launch(run_sum_kernel<Sum, Y>,
                dependent(call, {ceil_div<index_t>(warps, run_sum_threads / warp_size), run_sum_threads}), level);
    level.count = 2 * warps;
    level.keys = std::exchange(level.carried_keys, level.carried_keys + level.count);
    level.values = std::exchange(level.carried_values, level.carried_values + level.count);
  }
  level.carried_keys = nullptr;
  call.launch(run_sum_kernel<Sum, Y>, dependent(call, {1, warp_size}), level);
}

template <class T, class Y, class Indices, class Counts>
static void scatter_elements(gpu_context& call, const scatter_problem<T, Y, Indices, Counts>& problem) {
  using real = accumulator_t<T>;
  using bits = sorted_bits<real>;
  const line_elements<const T> x(problem.x);
  const line_elements<Y> y(problem.y);
  for_each_window(x.size(), y.size(), [&](index_t first_term, index_t terms, index_t first_target, index_t targets) {
    // A key of its own could cost the sort a pass, and a term of 0 harms only the counts.
    const index_t spare_key = is_absent<Counts> ? 0 : targets;
    const auto make_step = [&](auto* keys, auto* values) {
      return element_key_step<scatter_problem<T, Y, Indices, Counts>, T>{problem, x,         first_term, first_target,
                                                                         targets, spare_key, keys,       values};
    };
    with_sorted_terms<bits>(
        call, terms, larger(targets - 1, spare_key), make_step, [&](const sorted_terms<bits>& sorted) {
          sum_runs<real, Y>(call, {sorted.keys, reinterpret_cast<const real*>(sorted.values), terms, sorted.spare_keys,
                                   reinterpret_cast<real*>(sorted.spare_values), y, first_target, targets});
          if constexpr (!is_absent<Counts>) {
            sum_runs<bits, typename Counts::element>(
                call, {sorted.keys, nullptr, terms, sorted.spare_keys, sorted.spare_values, problem.counts,
                       first_target, targets});
          }
        });
  });
}

}  // namespace heddle::detail
