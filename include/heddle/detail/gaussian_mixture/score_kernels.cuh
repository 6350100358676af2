#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/arch/memory.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/gaussian_mixture/band_product.cuh>
#include <heddle/detail/gaussian_mixture/scores.cuh>
#include <heddle/thread/packet.cuh>

// A thread scores a packet's worth of points at once, so that each entry of a component that it loads serves several.

namespace heddle::detail {

inline constexpr int score_warps = 4;
inline constexpr int score_threads = score_warps * warp_size;

template <class Real>
inline constexpr int points_per_warp = packet_size<Real> * warp_size;

template <class Real, int Band, int Padding>
struct points_in_registers {
  static constexpr int known_padding = Padding;
  static constexpr bool is_one_band = true;
  Real own[Band][packet_size<Real>];

  HEDDLE_HOST_DEVICE void load(int j, Real (&x)[packet_size<Real>]) const { memcpy(x, own[j], sizeof x); }
};

/// In few dimensions, each warp has points of its own and goes through all the components.
template <class Real, int Band, int Padding>
static __global__ void __launch_bounds__(score_threads, Band == 4 ? 4 : 2)
    narrow_mixture_kernel(const __grid_constant__ score_problem<Real> problem) {
  constexpr index_t per_block = score_warps * points_per_warp<Real>;
  for (index_t first = blockIdx.x * per_block; first < problem.points.rows; first += gridDim.x * per_block) {
    mixture_scores<Real, packet_size<Real>> scores{first + thread_id() / warp_size * points_per_warp<Real> + lane_id()};
    points_in_registers<Real, Band, Padding> points;
#pragma unroll
    for (int p = 0; p < packet_size<Real>; ++p) {
#pragma unroll
      for (int j = Padding; j < Band; ++j) points.own[j][p] = problem.coordinate(problem.offset_of(scores.point(p)), j);
    }
    scores.template accumulate<Band>(problem, points);
    scores.finish(problem);
  }
}

/// One coordinate of a block's points. The last packet is padding, which spreads a point over the banks.
template <class Real>
struct staged_coordinate {
  alignas(packet_bytes) Real of_lane[warp_size + 1][packet_size<Real>];
};

inline constexpr int prefetch_rounds = 8;

/// The points of a block, in shared memory if they fit there and otherwise left where they are.
template <class Real, bool Staged>
struct points_of_block {
  static constexpr bool is_one_band = false;
  static constexpr int known_padding = 0;
  const score_problem<Real>* problem;
  staged_coordinate<Real>* staged;
  Real* prefetch_sink;  ///< in shared memory: this thread's first, with the others a block apart
  index_t first;
  int lane;

  HEDDLE_DEVICE void stage() const {
#pragma unroll 4
    for (int point = thread_id() / warp_size; Staged && point < points_per_warp<Real>; point += score_warps) {
      for (int j = lane; j < problem->density.padded; j += warp_size) {
        staged[j].of_lane[point % warp_size][point / warp_size] =
            problem->coordinate(problem->offset_of(first + point), j);
      }
    }
  }

  HEDDLE_HOST_DEVICE void load(int j, Real (&x)[packet_size<Real>]) const {
    HEDDLE_UNROLL
    for (int p = 0; p < packet_size<Real>; ++p) {
      x[p] = Staged ? staged[j].of_lane[lane][p]
                    : problem->coordinate(problem->offset_of(first + p * warp_size + lane), j);
    }
  }

  /// Each warp reads other components, so together they do not stay in L1. A copy brings a sector there, which the
  /// prefetch instruction does not.
  template <int Band>
  HEDDLE_HOST_DEVICE void prefetch([[maybe_unused]] const Real* band, [[maybe_unused]] int columns,
                                   [[maybe_unused]] int stride) const {
#ifdef __CUDA_ARCH__
    constexpr int sectors = Band * sizeof(Real) / 32;
    thread::wait_for_copies();  // of the band before, whose places these take
#pragma unroll 1
    for (int turn = 0, at = lane_id(); turn < prefetch_rounds && at < columns * sectors; ++turn, at += warp_size) {
      thread::copy_async<1>(prefetch_sink + turn * score_threads,
                            band + (at / sectors * stride + at % sectors * (Band / sectors)));
    }
#endif
  }
};

/// Staged float points, whose squared lengths come from tensor cores.
struct points_for_tensor_cores : points_of_block<float, true> {
  HEDDLE_DEVICE void add_squares(const float* inverse, const float* mean, float (&squares)[packet_size<float>]) const {
    constexpr int pitch = sizeof(staged_coordinate<float>) / sizeof(float);
    const int width = problem->density.padded;
    band_product product;
    band_product::operands next = band_product::load(inverse, width, mean);
#pragma unroll 1
    for (int top = 0, j = 0; top < width;) {
      const band_product::operands now = next;
      const float* x = staged[j].of_lane[0];
      const bool ends_band = j == top;
      j = ends_band ? 0 : j + band_product::side;
      if (ends_band) top += band_product::side;
      if (top < width) next = band_product::load(inverse + (j * width + top), width, mean + j);
      product.add(now, x, pitch);
      if (ends_band) product.end_band(squares);
    }
  }
};

#if __CUDA_ARCH__ >= 800
template <class Real, bool Staged>
using wide_points =
    std::conditional_t<std::is_same_v<Real, float> && Staged, points_for_tensor_cores, points_of_block<Real, Staged>>;
#else
template <class Real, bool Staged>
using wide_points = points_of_block<Real, Staged>;
#endif

template <class Real>
struct alignas(packet_bytes) wide_storage {
  point_score<Real> splits[score_warps][packet_size<Real>][warp_size];
  Real prefetch_sink[prefetch_rounds * score_threads];
};

/// In many dimensions, the warps of a block share their points and split the components.
template <class Real, bool Staged>
static __global__ void __launch_bounds__(score_threads, 2)
    wide_mixture_kernel(const __grid_constant__ score_problem<Real> problem) {
  constexpr index_t per_block = points_per_warp<Real>;
  auto& shared = block::dynamic_storage<wide_storage<Real>>();
  auto& splits = shared.splits;
  auto* staged = reinterpret_cast<staged_coordinate<Real>*>(&shared + 1);
  const int lane = lane_id();

  for (index_t first = blockIdx.x * per_block; first < problem.points.rows; first += gridDim.x * per_block) {
    const wide_points<Real, Staged> points{
        points_of_block<Real, Staged>{&problem, staged, shared.prefetch_sink + thread_id(), first, lane}};
    points.stage();
    __syncthreads();
    mixture_scores<Real, packet_size<Real>, score_warps> scores{first + lane, thread_id() / warp_size};
    scores.template accumulate<band_product::side>(problem, points);
    thread::wait_for_copies();
#pragma unroll
    for (int p = 0; p < packet_size<Real>; ++p) splits[scores.split][p][lane] = scores.of[p];
    __syncthreads();
#pragma unroll
    for (int p = 0; p < packet_size<Real>; ++p) {
      scores.of[p] = splits[0][p][lane];
      for (int split = 1; split < score_warps; ++split) scores.of[p].merge(splits[split][p][lane]);
    }
    scores.finish(problem);
  }
}

/// Points in space or in the plane leave a row of their band unused.
constexpr int unused_rows(index_t dimensions) { return dimensions < 4 ? 1 : 0; }

template <int Band, int Unused, class Real>
static void launch_narrow_mixture(gpu_context& call, const score_problem<Real>& problem) {
  const index_t blocks = ceil_div<index_t>(problem.points.rows, points_per_warp<Real> * score_warps);
  call.launch(narrow_mixture_kernel<Real, Band, Unused>, {blocks, score_threads}, problem);
}

template <index_t Dimensions, class Real>
static void launch_wide_mixture(gpu_context& call, const score_problem<Real>& problem) {
  constexpr auto bytes_to_stage = [](index_t dimensions) {
    return sizeof(wide_storage<Real>) +
           round_up<index_t>(dimensions, band_product::side) * sizeof(staged_coordinate<Real>);
  };
  const index_t blocks = ceil_div<index_t>(problem.points.rows, points_per_warp<Real>);
  const std::size_t bytes = bytes_to_stage(problem.density.padded);
  if constexpr (Dimensions < 0 || bytes_to_stage(Dimensions) > portable_shared_bytes) {
    if (bytes > static_cast<std::size_t>(call.device().shared_bytes_per_block)) {
      call.launch(wide_mixture_kernel<Real, false>, {blocks, score_threads, sizeof(wide_storage<Real>)}, problem);
      return;
    }
  }
  call.launch(wide_mixture_kernel<Real, true>, {blocks, score_threads, bytes}, problem);
}

/// Dimensions is the points' if the view's type fixes it, else -1.
template <index_t Dimensions, class Real>
static void run_mixture_scores(gpu_context& call, const score_problem<Real>& problem) {
  if constexpr (Dimensions > band_product::side) {
    launch_wide_mixture<Dimensions>(call, problem);
  } else if constexpr (Dimensions >= 0) {
    launch_narrow_mixture<mixture_density<Real>::band_for(Dimensions), unused_rows(Dimensions)>(call, problem);
  } else {
    const int padded = problem.density.padded;
    if (unused_rows(problem.points.columns) > 0) {
      launch_narrow_mixture<4, 1>(call, problem);
    } else if (padded == 4) {
      launch_narrow_mixture<4, 0>(call, problem);
    } else if (padded == 8) {
      launch_narrow_mixture<8, 0>(call, problem);
    } else if (padded == 16) {
      launch_narrow_mixture<16, 0>(call, problem);
    } else {
      launch_wide_mixture<Dimensions>(call, problem);
    }
  }
}

}  // namespace heddle::detail
