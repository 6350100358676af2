#pragma once

#include <heddle/detail/common/batch_product.cuh>
#include <heddle/detail/pairwise_distance/centre.cuh>
#include <heddle/detail/pairwise_distance/direct_gradient.cuh>
#include <heddle/detail/pairwise_distance/unit_points.cuh>

// A gradient's far pairs, on tensor cores. With a centre c, the sum of w (p - q) is that of w (c - q), which is a
// product, plus (p - c) times the sum of w. Those two cancel for a pair that is much nearer than it is to c, and such a
// pair is left to direct differences.

namespace heddle::detail {

/// A far pair's distances from the centre add up to less than this many times its own. So it loses at most 4 bits.
inline constexpr int max_cancellation = 16;

/// A set of points, as the product and the test for far pairs take it.
template <class Real>
struct centred_points {
  Real* lengths;  ///< [batch, count]
  Real* slopes;   ///< [batch, count, pitch]: c - q, or q for the inner product; null if no product needs them
  index_t pitch;
};

/// A team's step on each point. One that is not finite is never far, and must not spoil the product of the others.
template <class T>
struct centre_point {
  using real = accumulator_t<T>;

  matrix_set<const T> from;
  bool is_aligned;
  divisor by_rows;
  const float* centres;  ///< [batch, pitch]; null for the inner product
  centred_points<real> to;

  HEDDLE_DEVICE void operator()(index_t at, const gpu_team& team) const {
    const auto [b, i] = by_rows.divide(at);
    const strided<const T> point = from[b].row(i);
    const index_t first = b * to.pitch;
    const index_t runs = to.pitch / slope_run;
    const auto length = static_cast<real>(std::sqrt(team.sum(runs, [&](index_t run) {
      const index_t k = run * slope_run;
      const auto own = thread::packet<T, slope_run>::load_some(&point[k], point.stride,
                                                               count_before(point.size, k, slope_run), is_aligned);
      thread::packet<float, slope_run> centre;
      if (centres != nullptr) centre = centre.load(centres + first + k);
      real slopes[slope_run];
      double squares = 0;
#pragma unroll
      for (int e = 0; e < slope_run; ++e) {
        slopes[e] = centres != nullptr ? centre[e] - convert<real>(own[e]) : convert<real>(own[e]);
        squares += double{slopes[e]} * slopes[e];
      }
      if (to.slopes != nullptr) thread::pack<real>(slopes).store(to.slopes + at * to.pitch + k);
      return squares;
    })));
    if (team.is_leader()) to.lengths[at] = length;
    team.for_each(to.slopes != nullptr && !std::isfinite(length) ? runs : 0, [&](index_t run) {
      thread::packet<real, slope_run>{}.store(to.slopes + at * to.pitch + run * slope_run);
    });
  }
};

template <class Metric, class Real>
HEDDLE_DEVICE bool is_far([[maybe_unused]] const Metric& metric, const pair_factors<Real>& pair, Real lengths) {
  const Real least = larger(lengths / max_cancellation, plain_range<Real>::min_distance);
  Real bound = least * least;
  if constexpr (std::is_same_v<Metric, euclidean>) {
    bound = least + Real{1.25} * std::sqrt(static_cast<Real>(metric.eps));  // eps's share, however d was rounded
  }
  const Real value = std::is_same_v<Metric, half_squared_euclidean> ? 2 * pair.distance : pair.distance;
  return std::isfinite(pair.weight) && std::isfinite(lengths) && (!sums_squares<Metric> || value > bound);
}

/// Classes each column of each strip as near or far. It is far if all of its pairs are, and then they go to `weights`,
/// the first of a dense batch. Otherwise zeros do.
template <class Pairs, class D, class Real = typename Pairs::real>
static __global__ void __launch_bounds__(gradient_threads)
    classify_pairs_kernel(index_t first_block, const __grid_constant__ pair_gradients<Pairs, D> problem,
                          const __grid_constant__ gradient_jobs jobs, const Real* p_lengths, const Real* q_lengths,
                          matrix<Real> weights, near_pairs<Real> near) {
  using metric = typename Pairs::metric_type;
  constexpr int rows = strip_rows<Real>;
  __shared__ staged_factors<Real> staged[gradient_warps];
  wait_for_previous_kernel();
  launch_dependents();
  const int own_warp = warp::permute(thread_id() / warp_size, 0);
  const index_t job = (first_block + blockIdx.x) * gradient_warps + own_warp;
  if (job >= jobs.size()) return;
  const gradient_jobs::place at = jobs[job];
  const int height = static_cast<int>(smaller<index_t>(weights.rows - at.i, rows));
  const int columns = static_cast<int>(smaller(weights.columns - at.j, jobs.span_columns));
  const auto lengths = thread::packet<Real, rows>::load_some(p_lengths + at.b * weights.rows + at.i, 1, height, false);

  Real sums[rows] = {};
#pragma unroll 1
  for (int j = 0; j < columns; j += warp_size) {
    const bool exists = j + lane_id() < columns;
    const index_t column = at.j + j + lane_id();
    const Real length = exists ? q_lengths[at.b * weights.columns + column] : 0;
    staged[own_warp].template load<sums_squares<metric>>(problem, at.b, at.i, at.j + j, columns - j);
    const auto own = staged[own_warp].weights(lane_id());
    const auto distances = staged[own_warp].distances(lane_id());
    bool are_far = true;
#pragma unroll
    for (int r = 0; r < rows; ++r) {
      are_far &= r >= height || is_far<metric, Real>(problem.pairs.metric, {own[r], distances[r]}, lengths[r] + length);
    }
    Real* const to = &weights(at.b * weights.rows + at.i, column);
#pragma unroll
    for (int r = 0; r < rows; ++r) {
      const Real weight = are_far ? own[r] : 0;
      sums[r] += weight;
      if (exists && r < height) to[r * weights.row_stride] = weight;
    }
    const unsigned visits = __ballot_sync(all_lanes, int{exists && !are_far});
    if (lane_id() == 0) near.columns[(at.piece * jobs.span_columns + j) / warp_size] = visits;
  }
  warp::all_sum(sums, warp::lane_group{warp_size});
  if (lane_id() == 0) thread::pack<Real>(sums).store(near.far_weights + at.piece * rows);
}

}  // namespace heddle::detail
