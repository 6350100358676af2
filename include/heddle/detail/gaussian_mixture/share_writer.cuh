#pragma once

#include <heddle/arch/registers.cuh>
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
/// points lie side by side, they wait in a ring in shared memory until there is a run of them for each point. A run
/// ends where a sector does, since a store to part of one costs as much as several to a whole one.
template <class Real, int Points>
class share_writer {
  static constexpr int sector = sector_bytes / sizeof(Real);
  static constexpr int run = 2 * sector;
  static constexpr int ring = run + sector;
  static constexpr int own_points = Points / warp_size;

 public:
  struct storage {
    Real values[Points][ring + 1];
  };

  /// How much of the storage is used.
  static std::size_t bytes_for(const matrix<Real>& shares) {
    return shares.data != nullptr && shares.row_stride != 1 ? sizeof(storage) : 0;
  }

  HEDDLE_DEVICE share_writer(storage& shared, const matrix<Real>& shares, index_t first_point, component_range range)
      : shared_(shared), to_(shares.from(first_point, 0)), range_(range) {}

  /// All 32 lanes call, for the Batch components from k on, of which those past the range are dropped. Lane l has
  /// points l, l + 32 and so on.
  template <int Batch>
  HEDDLE_DEVICE void write(int k, const Real (&values)[own_points][Batch]) const {
    if (to_.row_stride == 1) return write_directly(k, values);
    const int done = k - range_.begin;
    Real* const waiting = &shared_.values[lane_id()][done % ring];
#pragma unroll
    for (int at = 0; at < own_points * Batch; ++at) {
      waiting[at / Batch * warp_size * (ring + 1) + at % Batch] = values[at / Batch][at % Batch];
    }
    const bool is_last = k + Batch >= range_.end;
    if ((done + Batch) % run != 0 && !is_last) return;
    __syncwarp();
    const bool is_ragged = to_.column_stride == 1 && range_.end - range_.begin > run &&
                           (global_address(&to_(0, range_.begin)) / sizeof(Real) | to_.row_stride) % sector != 0;
    const int end = is_last ? range_.end - range_.begin + (is_ragged ? sector - 1 : 0) : done + Batch;
#pragma unroll 1
    for (int first = done - done % run; first < end; first += run) {
      is_ragged ? write_run<true>(first, smaller(end - first, run))
                : write_run<false>(first, smaller(end - first, run));
    }
    __syncwarp();
  }

 private:
  template <int Batch>
  HEDDLE_DEVICE void write_directly(int k, const Real (&values)[own_points][Batch]) const {
    const int points = count_before(to_.rows, 0, Points) - lane_id();
    Real* place = to_.data + lane_id() + k * to_.column_stride;
#pragma unroll
    for (int i = 0; i < Batch; ++i, place += to_.column_stride) {
      Real* const column = from_global_address<Real>(opaque(global_address(place)));
#pragma unroll
      for (int p = 0; p < own_points; ++p) {
        if (p * warp_size < points && (i == 0 || k + i < range_.end)) column[p * warp_size] = values[p][i];
      }
    }
  }

  /// Writes `count` values of each point from the range's `first` on, or if IsRagged from where that one's sector
  /// starts.
  template <bool IsRagged>
  HEDDLE_DEVICE void write_run(int first, int count) const {
    const int bits = component_lane_bits(count);
    const int i = lane_id() & ((1 << bits) - 1);
    const int points = i < count ? count_before(to_.rows, 0, Points) : 0;
    const int step = warp_size >> bits;
    const unsigned own_slot = (first + i) % ring;
    Real* place = &to_(lane_id() >> bits, range_.begin + first + i);
    const Real* waiting = shared_.values[lane_id() >> bits];
    unsigned start = static_cast<unsigned>(global_address(place)) / sizeof(Real) - i;
#pragma unroll 4
    for (int point = lane_id() >> bits; point < points; point += step) {
      const unsigned lag = IsRagged ? start % sector : 0;
      const Real value = waiting[IsRagged ? smaller(own_slot - lag, own_slot + ring - lag) : own_slot];
      if (!IsRagged || first + i - lag < static_cast<unsigned>(range_.end - range_.begin)) *(place - lag) = value;
      place += step * to_.row_stride;
      start += step * static_cast<unsigned>(to_.row_stride);
      waiting += step * (ring + 1);
    }
  }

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
