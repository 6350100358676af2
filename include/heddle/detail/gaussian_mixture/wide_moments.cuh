#pragma once

#include <cuda/std/utility>

#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/gaussian_mixture/moment_problem.cuh>
#include <heddle/detail/gaussian_mixture/tuning.cuh>
#include <heddle/warp/small_product.cuh>

// The second moments of full covariances on the tensor cores. A block takes a slice of the points and a tile of the
// upper triangle, and each of its warps a component. With u the centred points, the tile is (share * u)^T u. So the
// last tiles are ragged in their columns, which a product takes 8 at a time, and not in their rows, which it takes
// by 16.

namespace heddle::detail {

inline constexpr int moment_tile = 32;

HEDDLE_HOST_DEVICE constexpr index_t moment_tiles(index_t dimensions) {
  const index_t across = ceil_div<index_t>(dimensions, moment_tile);
  return across * (across + 1) / 2;
}

/// Some points' coordinates for a tile's rows and then for its columns, and each warp's shares of them.
template <class Real>
struct moment_chunk {
  static constexpr int size = 256 / sizeof(Real);

  Real points[size][2 * moment_tile + packet_size<Real>];  // the padding spreads a fragment over the banks
  alignas(packet_bytes) Real shares[mixture_warps][size];

  /// All threads start to copy the points from `first` on. Those that do not count become zeros.
  HEDDLE_DEVICE void fill(const scored_run<Real>& run, index_t first, index_t end, int k, int top, int left) {
    constexpr int lanes = mixture_threads / size;  // for a point
    const int p = thread_id() / lanes;
    const bool counts = first + p < end && run.weights[first + p] != 0;
    const auto copy = [&](int from, int to) {
      const int count = count_before(run.points.columns, from, moment_tile);
      const int lane = thread_id() % lanes;
      const int used = counts ? count - lane : 0;
      const Real* source = &run.points(first + p, from + lane);
#pragma unroll
      for (int done = 0; done < moment_tile; done += lanes, source += lanes * run.points.column_stride) {
        if ((done == 8 || done == 16) && count <= done) break;
        thread::copy_some_async<1>(&points[p][to + lane + done], source, int{done < used});
      }
    };
    copy(top, 0);
    if (left > top) copy(left, moment_tile);
#pragma unroll
    for (int at = 0; at < size; at += warp_size) {
      thread::copy_some_async<1>(&shares[thread_id() / warp_size][at + lane_id()],
                                 run.shares + k * run.pitch + first + lane_id() + at,
                                 int{first + at + lane_id() < end && k < run.density.components});
    }
  }
};

/// A warp's sums for Halves * 16 rows and Blocks * 8 columns of a tile, on the diagonal or above it.
template <class Real, int Halves, int Blocks, bool IsDiagonal>
class tile_moments {
  using fragment = warp::fragment<Real>;

 public:
  HEDDLE_DEVICE tile_moments(const mixture_density<Real>& density, int k, int top, int left)
      : k_(k), top_(top), left_(left) {
    // The fragment tells each lane which rows are its own.
    const auto mean = [&](int i) { return i < density.padded ? density.mean(k)[i] : Real{0}; };
    fragment{}.for_each_pair([&](int row, int /*column*/, Real& /*first*/, Real& /*second*/) {
      if (row >= 8) return;
#pragma unroll
      for (int i = 0; i < 2 * Halves; ++i) of_rows_[i] = mean(top + 8 * i + row);
#pragma unroll
      for (int j = 0; j < Blocks; ++j)
        of_columns_[j] = IsDiagonal ? of_rows_[j % (2 * Halves)] : mean(left + 8 * j + row);
    });
  }

  HEDDLE_DEVICE void add(const moment_chunk<Real>& chunk) {
    const Real* const shares = chunk.shares[thread_id() / warp_size];
    fragment steps[Halves][Blocks];
    auto& sums = std::is_same_v<Real, float> ? steps : second_;
    [[maybe_unused]] constexpr int at_once = IsDiagonal && Halves == 1 ? 8 : 2;
#pragma unroll at_once
    for (int first = 0; first < chunk.size; first += 8) {
      const auto centred = [&](int p, int i, Real mean) {
        return cuda::std::array{chunk.points[first + p][i] - mean, chunk.points[first + p + 1][i] - mean};
      };
      warp::left_operand<Real> weighted[Halves];
#pragma unroll
      for (int half = 0; half < Halves; ++half) {
        const fragment terms([&](int row, int p) {
          if (IsDiagonal && Blocks == 1 && row >= 8) return cuda::std::array<Real, 2>{};
          const auto u = centred(p, 16 * half + row, row < 8 ? of_rows_[2 * half] : of_rows_[2 * half + 1]);
          const auto share = thread::packet<Real, 2>::load(shares + first + p);
          return cuda::std::array{share[0] * u[0], share[1] * u[1]};
        });
        if (IsDiagonal) first_[half].add(terms);
        weighted[half] = warp::left_operand<Real>::truncated(terms);
      }
#pragma unroll
      for (int block = 0; block < Blocks; ++block) {
        const warp::right_operand<Real> u([&](int row, int p) {
          return centred(p, (IsDiagonal ? 0 : moment_tile) + 8 * block + row, of_columns_[block]);
        });
#pragma unroll
        for (int half = IsDiagonal ? block / 2 : 0; half < Halves; ++half)
          sums[half][block].add_product(weighted[half], u);
      }
    }
#pragma unroll
    for (int at = 0; at < Halves * Blocks && std::is_same_v<Real, float>; ++at) {
      second_[at / Blocks][at % Blocks].add(steps[at / Blocks][at % Blocks]);
    }
    for (int p = lane_id(); p < chunk.size && IsDiagonal; p += warp_size) mass_ += shares[p];
  }

  /// Adds the sums to some statistics, and starts again.
  HEDDLE_DEVICE void move_to(double* statistics, const mixture_layout& layout) {
#pragma unroll
    for (int at = 0; at < Halves * Blocks; ++at) {
      const int top = top_ + at / Blocks * 16;
      const int left = left_ + at % Blocks * 8;
      const auto exists = [&](int i, int j) {
        return IsDiagonal ? top + i < layout.dimensions && left + j <= top + i : left + j < layout.dimensions;
      };
      const auto entry = [&](int i, int j) -> double& {
        return statistics[IsDiagonal ? layout.second_moment(k_, top + i, 0) + left + j
                                     : layout.second_moment(k_, left + j, 0) + top + i];
      };
      warp::fragment<double> totals([&](int i, int j) {
        return cuda::std::array{exists(i, j) ? entry(i, j) : 0, exists(i, j + 1) ? entry(i, j + 1) : 0};
      });
      totals.add(cuda::std::exchange(second_[at / Blocks][at % Blocks], {}));
      totals.for_each_pair([&](int i, int j, double first, double second) {
        if (exists(i, j)) entry(i, j) = first;
        if (exists(i, j + 1)) entry(i, j + 1) = second;
      });
    }
    if constexpr (IsDiagonal) {
      const Real first = fragment::sum_rows(first_[0], first_[1]);
      const Real mass = warp::all_sum(mass_);
      if (top_ + lane_id() < layout.dimensions) statistics[layout.first_moment(k_, top_ + lane_id())] += first;
      if (top_ + lane_id() == 0) statistics[layout.mass(k_)] += mass;
      first_[0] = first_[1] = {};
      mass_ = 0;
    }
  }

 private:
  int k_, top_, left_;
  Real of_rows_[2 * Halves] = {}, of_columns_[Blocks] = {};  ///< means
  fragment second_[Halves][Blocks], first_[2];
  Real mass_ = 0;
};

template <class Real>
static __global__ void __launch_bounds__(mixture_threads, sizeof(Real) == 4 ? min_blocks_per_sm(2) : 1)
    wide_moment_kernel(index_t first_job, const __grid_constant__ moment_problem<Real, mixture_layout> problem) {
  using chunk = moment_chunk<Real>;
  constexpr int chunks_in_sum = 32;  // before it moves to double
  __shared__ chunk chunks[2];
  const scored_run<Real>& run = problem.run;
  const index_t groups = ceil_div(run.density.components, mixture_warps);
  const index_t tiles = moment_tiles(run.points.columns);
  const index_t job = first_job + blockIdx.x;
  const index_t slice = job / groups / tiles;
  const int k = static_cast<int>(job % groups) * mixture_warps + warp::permute(thread_id() / warp_size, 0);
  int left = 0;
  int top = static_cast<int>(job / groups % tiles) * moment_tile;
  while (top > left) top -= left += moment_tile;
  const index_t begin = slice * problem.slice_size;
  const index_t end = smaller(begin + problem.slice_size, run.points.rows);
  const bool has_component = k < run.density.components;
  wait_for_previous_kernel();
  launch_dependents();

  const auto add_slice = [&](auto sums) {
#pragma unroll 1
    for (index_t turn = -1; begin + turn * chunk::size < end; ++turn) {
      const index_t next = begin + (turn + 1) * chunk::size;
      thread::wait_for_copies();
      __syncthreads();
      if (next < end) chunks[(turn + 1) % 2].fill(run, next, end, k, top, left);
      if (turn < 0 || !has_component) continue;
      sums.add(chunks[turn % 2]);
      if (next >= end || (turn + 1) % chunks_in_sum == 0) sums.move_to(&problem.partials(slice, 0), problem.layout);
    }
  };
  const int own = smaller(k, run.density.components - 1);
  const index_t width = run.points.columns - left;
  if (left == top) {
    if (width <= 8) return add_slice(tile_moments<Real, 1, 1, true>(run.density, own, top, left));
    if (width <= 16) return add_slice(tile_moments<Real, 1, 2, true>(run.density, own, top, left));
    add_slice(tile_moments<Real, 2, 4, true>(run.density, own, top, left));
  } else {
    if (width <= 8) return add_slice(tile_moments<Real, 2, 1, false>(run.density, own, top, left));
    if (width <= 16) return add_slice(tile_moments<Real, 2, 2, false>(run.density, own, top, left));
    add_slice(tile_moments<Real, 2, 4, false>(run.density, own, top, left));
  }
}

}  // namespace heddle::detail
