#pragma once

#include <heddle/detail/gaussian_mixture/runs.cuh>

// A point's gradient is minus the sum, over the components, of its share times the precision times its offset from the
// mean. Here a share is the gradient of a log-joint.

namespace heddle::detail {

template <class Real>
struct point_gradient_problem {
  scored_run<Real> run;
  const Real* precisions;  ///< [components, padded, padded], for full covariances
  matrix<Real> dpoints;    ///< of the run
};

template <class Real, class Layout>
struct point_gradient_entry : point_gradient_problem<Real> {
  HEDDLE_HOST_DEVICE void operator()(index_t /*only*/, index_t p, index_t i) const {
    const scored_run<Real>& run = this->run;
    const mixture_density<Real>& density = run.density;
    Real sum = 0;
    for (int k = 0; k < density.components; ++k) {
      Real slope = 0;
      if constexpr (is_diagonal<Layout>) {
        slope = (run.points(p, i) - density.mean(k)[i]) * density.inverse(k)[i] * density.inverse(k)[i];
      } else {
        const Real* const row = this->precisions + (index_t{k} * density.padded + i) * density.padded;
        for (int j = 0; j < density.dimensions; ++j) slope += row[j] * (run.points(p, j) - density.mean(k)[j]);
      }
      const Real share = run.shares[k * run.pitch + p];
      if (share != 0) sum -= share * slope;
    }
    this->dpoints(p, i) = sum;
  }
};

inline constexpr int gradient_band = 32;

/// A block takes 32 points and a band of their dimensions, and its warps take turns at the components, or if those are
/// few at the other dimensions too.
template <class Real>
static __global__ void __launch_bounds__(mixture_threads, min_blocks_per_sm(2))
    point_gradient_kernel(index_t first_job, const __grid_constant__ point_gradient_problem<Real> problem) {
  using fragment = warp::fragment<Real>;
  constexpr int blocks = gradient_band / 8;
  __shared__ Real totals[warp_size][gradient_band + 1];
  const scored_run<Real>& run = problem.run;
  const int padded = run.density.padded;
  const int bands = ceil_div(padded, gradient_band);
  const index_t first = (first_job + blockIdx.x) / bands * warp_size;
  const int top = static_cast<int>((first_job + blockIdx.x) % bands) * gradient_band;
  const int own_warp = warp::permute(thread_id() / warp_size, 0);  // so that the compiler sees no divergence
  int members = mixture_warps;
  while (members > 1 && members > run.density.components) members /= 2;
  const auto point = [&](int half, int row) { return smaller(first + 16 * half + row, run.points.rows - 1); };
  wait_for_previous_kernel();
  launch_dependents();

  fragment sums[2][blocks];
#pragma unroll 1
  for (int begin = own_warp / members * 16; begin < padded;
       begin += mixture_warps / members * 16) {  // the points stay in registers while the components pass
    fragment x[2][2];
#pragma unroll
    for (int at = 0; at < 4; ++at) {
      x[at / 2][at % 2] = fragment([&](int row, int column) {
        const index_t p = point(at % 2, row);
        const auto coordinate = [&](int j) {
          const Real value = j < run.points.columns ? run.points(p, j) : Real{0};  // in flight with the weight
          return run.weights[p] != 0 ? value : Real{0};
        };
        return cuda::std::array{coordinate(begin + at / 2 * 8 + column), coordinate(begin + at / 2 * 8 + column + 1)};
      });
    }
#pragma unroll 1
    for (int k = own_warp % members; k < run.density.components; k += members) {
      warp::left_operand<Real> terms[2][2];
#pragma unroll
      for (int at = 0; at < 4; ++at) {
        const fragment shares([&](int row, int /*column*/) {
          const Real share = run.shares[k * run.pitch + point(at % 2, row)];
          return cuda::std::array{share, share};
        });
        fragment u = x[at / 2][at % 2];
        u.zip([](Real& value, Real mean, Real share) { value = (mean - value) * share; },
              repeated_row(run.density.mean(k) + smaller(begin + at / 2 * 8, padded - 8)), shares);
        terms[at / 2][at % 2] = warp::left_operand<Real>::truncated(u);
      }
#pragma unroll
      for (int block = 0; block < blocks; ++block) {
        if (block > 0 && top + 8 * block >= padded) break;
        fragment steps[2];
        const auto sum = [&](int half) -> fragment& { return sizeof(Real) == 4 ? steps[half] : sums[half][block]; };
#pragma unroll
        for (int depth = 0; depth < 2; ++depth) {
          const warp::right_operand<Real> precision([&](int i, int j) {
            const Real* const row = problem.precisions + (index_t{k} * padded + top + 8 * block + i) * padded;
            return begin + 8 * depth < padded ? thread::packet<Real, 2>::load(row + begin + 8 * depth + j)
                                              : thread::packet<Real, 2>{};
          });
          sum(0).add_product(terms[depth][0], precision);
          sum(1).add_product(terms[depth][1], precision);
        }
        if (sizeof(Real) == 8) continue;
        sums[0][block].add(steps[0]);
        sums[1][block].add(steps[1]);
      }
    }
  }

#pragma unroll 1
  for (int turn = 0; turn < mixture_warps; ++turn) {
#pragma unroll
    for (int at = 0; at < 2 * blocks && turn == own_warp; ++at) {
      sums[at % 2][at / 2].for_each_pair([&](int row, int column, Real one, Real other) {
        Real* const place = &totals[at % 2 * 16 + row][at / 2 * 8 + column];
        place[0] = turn > 0 ? place[0] + one : one;
        place[1] = turn > 0 ? place[1] + other : other;
      });
    }
    __syncthreads();
  }
  for (int row = own_warp; row < count_before(run.points.rows, first, warp_size); row += mixture_warps) {
    if (top + lane_id() < run.points.columns) problem.dpoints(first + row, top + lane_id()) = totals[row][lane_id()];
  }
}

template <index_t Dimensions, class Layout, class Context, class Real>
static void find_point_gradients(Context& call, const point_gradient_problem<Real>& problem) {
  const matrix<const Real>& points = problem.run.points;
  if constexpr (std::is_same_v<Context, gpu_context> && !is_diagonal<Layout> &&
                (Dimensions < 0 || Dimensions > most_narrow_moment_dimensions)) {
    if (points.columns > most_narrow_moment_dimensions) {
      const index_t blocks =
          ceil_div<index_t>(points.rows, warp_size) * ceil_div(problem.run.density.padded, gradient_band);
      call.launch_jobs(point_gradient_kernel<Real>, dependent(call, {blocks, mixture_threads}), problem);
      return;
    }
  }
  for_each_entry(call, matrix_set<const Real>{points, {}}, point_gradient_entry<Real, Layout>{problem});
}

}  // namespace heddle::detail
