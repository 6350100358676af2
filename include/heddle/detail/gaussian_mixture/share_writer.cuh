#pragma once

#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/gaussian_mixture/scores.cuh>
#include <heddle/detail/gaussian_mixture/tuning.cuh>

// What the scoring kernels share: their coalesced writes, and the splitting of the components.

namespace heddle::detail {

struct component_range {
  int begin, end;

  /// One of `parts` even ranges, which begin at multiples of `unit`.
  HEDDLE_DEVICE component_range(int components, int part, int parts, int unit) {
    const index_t each = ceil_div(components, parts * unit) * unit;
    begin = static_cast<int>(smaller<index_t>(part * each, components));
    end = static_cast<int>(smaller<index_t>(begin + each, components));
  }
};

/// Adjacent lanes take adjacent components of a point, in groups of a power of two that cover `count` if they can.
HEDDLE_DEVICE int component_lane_bits(int count) { return 32 - __clz(smaller(count, warp_size) - 1); }

/// Writes a warp's values for Points points and a range of components, which arrive a component at a time. Unless the
/// points lie side by side, they wait in shared memory until there is a run of them for each point.
template <class Real, int Points>
class share_writer {
  static constexpr int run = 64 / sizeof(Real);

 public:
  struct storage {
    Real values[Points][run + 1];
  };

  HEDDLE_DEVICE share_writer(storage& shared, const matrix<Real>& shares, index_t first_point, component_range range)
      : shared_(shared), to_(shares.from(first_point, 0)), range_(range) {}

  /// All 32 lanes call, for the Batch components from k on, of which those past the range are dropped. Lane l has
  /// points l, l + 32 and so on.
  template <int Batch>
  HEDDLE_DEVICE void write(int k, const Real (&values)[Points / warp_size][Batch]) const {
    const int waiting = (k - range_.begin) % run;
#pragma unroll
    for (int at = 0; at < Points / warp_size * Batch; ++at) {
      const int point = at / Batch * warp_size + lane_id();
      const int i = at % Batch;
      if (to_.row_stride != 1) {
        shared_.values[point][waiting + i] = values[at / Batch][i];
      } else if (point < to_.rows && k + i < range_.end) {
        to_.data[point + (k + i) * to_.column_stride] = values[at / Batch][i];
      }
    }
    if (to_.row_stride == 1 || (waiting + Batch < run && k + Batch < range_.end)) return;
    __syncwarp();
    const int count = smaller(range_.end - k + waiting, run);
    const int bits = component_lane_bits(count);
    const int i = lane_id() & ((1 << bits) - 1);
    const int points = i < count ? count_before(to_.rows, 0, Points) : 0;
    Real* place = &to_(lane_id() >> bits, k - waiting + i);
#pragma unroll 4
    for (int point = lane_id() >> bits; point < points; point += warp_size >> bits) {
      *place = shared_.values[point][i];
      place += (warp_size >> bits) * to_.row_stride;
    }
    __syncwarp();
  }

 private:
  storage& shared_;
  matrix<Real> to_;
  component_range range_;
};

/// Launches kernel(first block, problem, arguments...) on `size`, with blockIdx.y for the splits of the components if
/// the blocks are few and there is scratch. A split gets at least `least` components.
template <class Kernel, class Real, class... Arguments>
static void launch_scoring(gpu_context& call, Kernel kernel, grid size, score_problem<Real> problem, int least,
                           const Arguments&... arguments) {
  const index_t wanted = smaller<index_t>(mixture_blocks_per_sm * call.device().multiprocessors / size.blocks,
                                          smaller(problem.density.components / least, most_component_splits));
  const auto parts = call.scratch<point_score<Real>>(wanted > 1 ? wanted * problem.points.rows : 0, false);
  problem.parts = parts.get();
  problem.splits = size.blocks_y = parts ? static_cast<int>(wanted) : 1;
  call.launch_jobs(kernel, dependent(call, size), problem, arguments...);
  if (!parts) return;
  problem.reads_parts = true;
  if (problem.shares.data == nullptr) size.blocks_y = 1;
  call.launch_jobs(kernel, dependent(call, size), problem, arguments...);
}

}  // namespace heddle::detail
