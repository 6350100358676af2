#pragma once

#include <heddle/core/cells.cuh>
#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/pairwise_distance/gradient_strip.cuh>
#include <heddle/warp/permute.cuh>

// A gradient from direct differences, which do not cancel however near two points are.

namespace heddle::detail {

/// What is left to direct differences after a product has taken the far pairs. With null pointers, all is left.
template <class Real>
struct near_pairs {
  unsigned* columns = nullptr;  ///< [pieces, span_columns / 32]: a bit for each column that the strip must still visit
  Real* far_weights = nullptr;  ///< [pieces, strip_rows]: the sum of the others' weights
  const float* centres = nullptr;  ///< [batch, whole runs]: where those others count as lying; null for the origin
};

/// Where a job's sums go: to the gradient itself if they are whole, and else to their span's part.
template <class Real, class Out>
struct gradient_target {
  matrix_set<Out> whole;
  bool is_aligned;     ///< whether its rows take packets
  matrix<Real> parts;  ///< the first of [parts, batch] dense matrices with padded rows, or null
};

/// A warp's sums for its strip. Each lane has a run of dimensions of all the rows.
template <class Pairs>
class strip_sums {
  using real = typename Pairs::real;
  using metric = typename Pairs::metric_type;
  using packet = thread::packet<typename Pairs::element, slope_run>;
  static constexpr int rows = strip_rows<real>;
  /// Columns whose loads are in flight together. Long slopes hide the latency without that.
  static constexpr int batch = is_3d_metric<metric> || std::is_same_v<metric, minkowski> ? 1 : 4;

 public:
  HEDDLE_DEVICE strip_sums(const Pairs& pairs, const gradient_jobs::place& at, int lanes)
      : pairs_(pairs), lanes_(lanes), k_(at.k + (lane_id() & (lanes - 1)) * slope_run) {
    const auto own = pairs.p[at.b].from(at.i, k_);
    used_ = count_before(pairs.p.first.columns, k_, slope_run);
#pragma unroll
    for (int r = 0; r < rows; ++r) {
      widen(packet::load_some(&own(r, 0), own.column_stride, r < own.rows ? used_ : 0, false), p_[r]);
    }
  }

  /// Adds the listed columns, which count from `first`. `is_aligned` says whether q's rows take packets.
  HEDDLE_DEVICE void add(const staged_factors<real>& staged, const std::uint8_t* list, int count, index_t b,
                         index_t first, bool is_aligned) {
    const auto others = pairs_.q[b].from(first, k_);
    const int step = warp_size / lanes_;
#pragma unroll 1
    for (int next = lane_id() / lanes_; next < count; next += batch * step) {
      int columns[batch];
      packet raw[batch];
#pragma unroll
      for (int u = 0; u < batch; ++u) columns[u] = list[smaller(next + u * step, count - 1)];
      if (is_aligned && used_ == slope_run) {
#pragma unroll
        for (int u = 0; u < batch; ++u) raw[u] = packet::load(&others(columns[u], 0));
      } else if (used_ > 0) {
#pragma unroll
        for (int u = 0; u < batch; ++u) {
          const int used = next + u * step < count ? used_ : 0;
          raw[u] = packet::load_some(&others(columns[u], 0), others.column_stride, used, false);
        }
      }
#pragma unroll
      for (int u = 0; u < batch; ++u) {
        if (next + u * step >= count) break;
        const auto weights = staged.weights(columns[u]);
        const auto distances = staged.distances(columns[u]);
        real q[slope_run];
        widen(raw[u], q);
#pragma unroll
        for (int r = 0; r < rows; ++r) add_slopes(pairs_.metric, {weights[r], distances[r]}, p_[r], q, sums_[r]);
      }
    }
  }

  /// Adds up the lanes that took different columns.
  HEDDLE_DEVICE void merge() {
#pragma unroll 1
    for (int bit = lanes_; bit < warp_size; bit *= 2) {
      for_each_cell<rows, slope_run>([&](int r, int k) { sums_[r][k] += warp::permute(sums_[r][k], lane_id() ^ bit); });
    }
  }

  /// After merge(), adds one more point, with a weight for each row.
  HEDDLE_DEVICE void add_point(const float* point, const real* weights) {
    real q[slope_run];
    widen(thread::packet<float, slope_run>::load_some(point + k_, 1, used_, false), q);
#pragma unroll
    for (int r = 0; r < rows; ++r) {
      if (weights[r] != 0) add_slopes(pairs_.metric, {weights[r], 0}, p_[r], q, sums_[r]);
    }
  }

  /// After merge(), writes the rows from i on.
  template <class Out>
  HEDDLE_DEVICE void store(const matrix<Out>& whole, index_t i, bool is_aligned) const {
    const matrix<Out> to = whole.from(i, k_);
#pragma unroll
    for (int r = 0; r < rows; ++r) {
      if (lane_id() < lanes_ && r < to.rows) {
        thread::pack<Out>(sums_[r]).store_some(&to(r, 0), to.column_stride, used_, is_aligned);
      }
    }
  }

 private:
  template <class Packet>
  static HEDDLE_DEVICE void widen(const Packet& raw, real (&to)[slope_run]) {
#pragma unroll
    for (int k = 0; k < slope_run; ++k) to[k] = convert<real>(raw[k]);
  }

  const Pairs& pairs_;
  int lanes_;
  index_t k_;
  int used_ = 0;  ///< of its run's dimensions
  real p_[rows][slope_run] = {};
  real sums_[rows][slope_run] = {};
};

/// The most blocks that leave each thread the registers for its slopes, and for widening 16-bit points.
template <class T, class Metric>
inline constexpr int gradient_blocks = sizeof(T) == 2 || is_one_of<Metric, minkowski, orthorhombic_box> ? 3 : 4;
template <class T>
inline constexpr int gradient_blocks<T, triclinic_box> = 2;

template <class Pairs, class D, class Out>
static __global__ void __launch_bounds__(
    gradient_threads, min_blocks_per_sm(gradient_blocks<typename Pairs::element, typename Pairs::metric_type>))
    direct_gradient_kernel(index_t first_block, const __grid_constant__ pair_gradients<Pairs, D> problem,
                           const __grid_constant__ gradient_jobs jobs,
                           const __grid_constant__ near_pairs<typename Pairs::real> near,
                           const __grid_constant__ gradient_target<typename Pairs::real, Out> target,
                           bool is_q_aligned) {
  using real = typename Pairs::real;
  using metric = typename Pairs::metric_type;
  __shared__ staged_factors<real> staged[gradient_warps];
  __shared__ std::uint8_t lists[gradient_warps][warp_size];
  wait_for_previous_kernel();
  launch_dependents();
  const int own_warp = warp::permute(thread_id() / warp_size, 0);  // the shuffle tells the compiler that it is uniform
  const index_t job = (first_block + blockIdx.x) * gradient_warps + own_warp;
  if (job >= jobs.size()) return;
  const gradient_jobs::place at = jobs[job];
  const int columns = static_cast<int>(smaller(problem.dd.first.columns - at.j, jobs.span_columns));

  strip_sums<Pairs> sums(problem.pairs, at, jobs.lanes);
#pragma unroll 1
  for (int j = 0; j < columns; j += warp_size) {
    const unsigned visits = near.columns != nullptr ? near.columns[(at.piece * jobs.span_columns + j) / warp_size]
                                                    : all_lanes >> larger(warp_size - (columns - j), 0);
    if (visits == 0) continue;
    staged[own_warp].template load<weight_needs_distance<metric>>(problem, at.b, at.i, at.j + j, columns - j);
    if ((visits >> lane_id() & 1) != 0) lists[own_warp][__popc(visits & ((1U << lane_id()) - 1))] = lane_id();
    __syncwarp();
    sums.add(staged[own_warp], lists[own_warp], __popc(visits), at.b, at.j + j, is_q_aligned);
  }
  sums.merge();
  if constexpr (sums_squares<metric>) {
    if (near.columns != nullptr) {
      sums.add_point(near.centres + at.b * round_up<index_t>(problem.pairs.p.first.columns, slope_run),
                     near.far_weights + at.piece * strip_rows<real>);
    }
  }

  if (target.parts.data == nullptr) {
    sums.store(target.whole[at.b], at.i, target.is_aligned);
  } else {
    matrix<real> part = target.parts;
    part.data += (at.span * target.whole.batch.size + at.b) * part.rows * part.row_stride;
    sums.store(part, at.i, /*is_aligned=*/true);
  }
}

}  // namespace heddle::detail
