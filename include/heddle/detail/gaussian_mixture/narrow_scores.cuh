#pragma once

#include <heddle/block/storage.cuh>
#include <heddle/detail/gaussian_mixture/share_writer.cuh>
#include <heddle/thread/packet.cuh>

// Scoring in few dimensions. A thread holds a packet's worth of points, so that each entry of a component that it loads
// serves several. A density is so cheap that the shares come from working it out again, and are written once.

namespace heddle::detail {

inline constexpr int narrow_score_warps = 4;

template <class Real>
using narrow_share_writer = share_writer<Real, packet_size<Real> * warp_size>;

/// The log-joints of the Batch components from `first` on, at Count points of up to N dimensions.
template <class Real, int Count, int N, int Batch>
HEDDLE_DEVICE void narrow_log_joints(const mixture_density<Real>& density, int first, int end,
                                     const Real (&points)[Count][N], Real (&joints)[Count][Batch]) {
  constexpr int padded = N <= 4 ? 4 : 8;
  using row = thread::packet<Real, padded>;
  const Real* const means = density.means + index_t{first} * padded;
  const Real* const inverses = density.inverses + index_t{first} * (padded * padded);
#pragma unroll
  for (int b = 0; b < Batch; ++b) {
    const row mean = row::load(means + b * padded);
    const Real constant = first + b < end ? (density.constants + first)[b] : -infinity<Real>;
    Real squares[Count] = {};
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const row inverse = row::load(inverses + (b * padded + i) * padded);
#pragma unroll
      for (int p = 0; p < Count; ++p) {
        Real z = inverse[0] * (points[p][0] - mean[0]);
#pragma unroll
        for (int j = 1; j <= i; ++j) z = std::fma(inverse[j], points[p][j] - mean[j], z);
        squares[p] = std::fma(z, z, squares[p]);
      }
    }
#pragma unroll
    for (int p = 0; p < Count; ++p) {
      joints[p][b] = density.log_joint(constant, squares[p]);
    }
  }
}

template <class Real, int N>
static __global__ void __launch_bounds__(narrow_score_warps* warp_size, N <= 4 ? 4 : 2)
    narrow_score_kernel(index_t first_job, const __grid_constant__ score_problem<Real> problem) {
  constexpr int count = packet_size<Real>;
  constexpr int batch = N <= 4 ? 4 : 2;  // components that share the cost of rescaling a sum
  using writer = narrow_share_writer<Real>;
  const int own_warp = thread_id() / warp_size;
  const index_t first = ((first_job + blockIdx.x) * narrow_score_warps + own_warp) * count * warp_size;
  const auto point = [&](int p) { return first + p * warp_size + lane_id(); };
  const component_range range(problem.density.components, static_cast<int>(blockIdx.y), problem.splits, batch);
  wait_for_previous_kernel();
  launch_dependents();
  if (first >= problem.points.rows) return;
  Real points[count][N];
#pragma unroll
  for (int p = 0; p < count; ++p) {
    const Real* entry = &problem.points(smaller(point(p), problem.points.rows - 1), 0);
#pragma unroll
    for (int j = 0; j < N; ++j, entry += problem.points.column_stride) {
      points[p][j] = j < problem.density.dimensions ? *entry : Real{0};
    }
  }

  point_score<Real> scores[count];
  Real joints[count][batch];
#pragma unroll 1
  for (int k = range.begin; k < range.end && !problem.reads_parts; k += batch) {
    narrow_log_joints(problem.density, k, range.end, points, joints);
    if (problem.labels.data != nullptr) {
#pragma unroll
      for (int p = 0; p < count; ++p) scores[p].label = scores[p].label_with(joints[p], k);
    }
#pragma unroll
    for (int p = 0; p < count; ++p) scores[p].state.push(joints[p]);
  }
  share_rule<Real> rules[count];
#pragma unroll
  for (int p = 0; p < count; ++p) {
    if (problem.parts == nullptr || problem.reads_parts) {
      rules[p] =
          problem.finish(point(p), problem.reads_parts ? problem.merged_parts(point(p)) : scores[p], blockIdx.y == 0);
    } else if (point(p) < problem.points.rows) {
      problem.parts[blockIdx.y * problem.points.rows + point(p)] = scores[p];
    }
  }
  if (problem.shares.data == nullptr || (problem.parts != nullptr && !problem.reads_parts)) return;

  const writer shares(block::dynamic_storage<typename writer::storage[narrow_score_warps]>()[own_warp], problem.shares,
                      first, range);
#pragma unroll 1
  for (int k = range.begin; k < range.end; k += batch) {
    narrow_log_joints(problem.density, k, range.end, points, joints);
#pragma unroll
    for (int at = 0; at < count * batch; ++at)
      joints[at / batch][at % batch] = rules[at / batch](joints[at / batch][at % batch]);
    shares.write(k, joints);
  }
}

template <int N, class Real>
static void launch_narrow_scores(gpu_context& call, const score_problem<Real>& problem) {
  constexpr int threads = narrow_score_warps * warp_size;
  const grid size{ceil_div<index_t>(problem.points.rows, packet_size<Real> * threads), threads,
                  narrow_score_warps * narrow_share_writer<Real>::bytes_for(problem.shares)};
  launch_scoring(call, narrow_score_kernel<Real, N>, size, problem, 16);
}

}  // namespace heddle::detail
