#pragma once

#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/common/row_teams.cuh>
#include <heddle/detail/gaussian_mixture/wide_moments.cuh>

// The kernels that take scored points to sufficient statistics, but for those on the tensor cores.

namespace heddle::detail {

inline constexpr int moment_threads = 128;

/// A warp's components, which share its loads of the points.
template <class Real>
inline constexpr int moment_batch = packet_size<Real>;

/// A warp takes a slice and a batch of components, and each lane some of the points, of up to N dimensions.
template <class Real, int N>
static __global__ void __launch_bounds__(moment_threads, N == 3 && sizeof(Real) == 4 ? min_blocks_per_sm(4) : 2)
    narrow_moment_kernel(index_t first_job, const __grid_constant__ moment_problem<Real, mixture_layout> problem) {
  constexpr int batch = moment_batch<Real>;
  constexpr int count = (N + 1) * (N + 2) / 2;
  constexpr int points_in_sum = 64 * warp_size;  // before it moves to double
  const scored_run<Real>& run = problem.run;
  const index_t job = ((first_job + blockIdx.x) * moment_threads + thread_id()) / warp_size;
  const index_t groups = ceil_div(run.density.components, batch);
  const index_t slice = job / groups;
  const int first_k = static_cast<int>(job % groups) * batch;
  const index_t end = smaller((slice + 1) * problem.slice_size, run.points.rows);
  const auto component = [&](int b) { return smaller(first_k + b, run.density.components - 1); };
  wait_for_previous_kernel();
  launch_dependents();
  Real means[batch][N];
#pragma unroll
  for (int at = 0; at < batch * N; ++at) means[at / N][at % N] = run.density.mean(component(at / N))[at % N];

#pragma unroll 1
  for (index_t first = slice * problem.slice_size; first < end; first += points_in_sum) {
    Real sums[batch][count] = {};  // in the order of a mixture_layout of N dimensions
#pragma unroll 4
    for (index_t p = first + lane_id(); p < smaller(first + points_in_sum, end); p += warp_size) {
      const bool counts = run.weights[p] != 0;
      Real x[N];
#pragma unroll
      for (int i = 0; i < N; ++i) x[i] = i < run.points.columns ? run.points(p, i) : Real{0};
#pragma unroll
      for (int b = 0; b < batch; ++b) {
        const Real share = run.shares[component(b) * run.pitch + p];
        Real u[N];
        sums[b][0] += share;
#pragma unroll
        for (int i = 0; i < N; ++i) {
          u[i] = (counts ? x[i] : Real{0}) - means[b][i];
          const Real weighted = share * u[i];
          sums[b][1 + i] += weighted;
#pragma unroll
          for (int j = 0; j <= i; ++j) sums[b][1 + N + i * (i + 1) / 2 + j] += weighted * u[j];
        }
      }
    }
    const int dimensions = static_cast<int>(run.points.columns);
    const int lane = lane_id();
    const bool is_second = lane > N;
    const bool exists = is_second ? lane - N <= dimensions * (dimensions + 1) / 2 : lane <= dimensions;
#pragma unroll
    for (int b = 0; b < batch; ++b) {
      Real own = 0;
#pragma unroll
      for (int i = 0; i < count; ++i) {
        const Real sum = warp::all_sum(sums[b][i]);
        if (i == lane) own = sum;
      }
      const index_t entry = problem.layout.mass(first_k + b) + (is_second ? lane - N + dimensions : lane);
      if (exists && first_k + b < run.density.components) problem.partials(slice, entry) += own;
    }
  }
}

/// A warp takes a slice, a batch of components and up to 32 dimensions, with `lanes` lanes side by side for those.
template <class Real>
static __global__ void __launch_bounds__(moment_threads)
    diagonal_moment_kernel(index_t first_job,
                           const __grid_constant__ moment_problem<Real, diagonal_mixture_layout> problem, int lanes) {
  constexpr int batch = moment_batch<Real>;
  constexpr int run_size = packet_size<Real>;
  constexpr int runs_in_sum = 16;  // before it moves to double
  using packet = thread::packet<Real>;
  const scored_run<Real>& run = problem.run;
  const index_t job = ((first_job + blockIdx.x) * moment_threads + thread_id()) / warp_size;
  const index_t groups = ceil_div(run.density.components, batch);
  const index_t bands = ceil_div(run.density.padded, warp_size);
  const index_t slice = job / groups / bands;
  const int first_k = static_cast<int>(job % groups) * batch;
  const int i = static_cast<int>(job / groups % bands) * warp_size + lane_id() % lanes;
  const bool exists = i < run.points.columns;
  const index_t end = smaller((slice + 1) * problem.slice_size, run.points.rows);
  const auto component = [&](int b) { return smaller(first_k + b, run.density.components - 1); };
  wait_for_previous_kernel();
  launch_dependents();
  Real means[batch];
#pragma unroll
  for (int b = 0; b < batch; ++b) means[b] = exists ? run.density.mean(component(b))[i] : Real{0};

  double totals[batch][3] = {};
  const int step = warp_size / lanes * run_size;
  index_t first = slice * problem.slice_size + lane_id() / lanes * run_size;
  const Real* point = &run.points(first, exists ? i : 0);
  const Real* rows[batch];
#pragma unroll
  for (int b = 0; b < batch; ++b) rows[b] = run.shares + component(b) * run.pitch;
  const auto add_run = [&](Real(&sums)[batch][3], int used) {
    const packet weights = packet::load_some(run.weights + first, 1, used, true);
    Real x[run_size];
#pragma unroll
    for (int p = 0; p < run_size; ++p) x[p] = exists && p < used ? point[p * run.points.row_stride] : Real{0};
#pragma unroll
    for (int b = 0; b < batch; ++b) {
      const packet shares = packet::load_some(rows[b] + first, 1, used, true);
#pragma unroll
      for (int p = 0; p < run_size; ++p) {
        const Real u = (weights[p] != 0 ? x[p] : Real{0}) - means[b];
        sums[b][0] += shares[p];
        sums[b][1] += shares[p] * u;
        sums[b][2] += shares[p] * u * u;
      }
    }
    point += step * run.points.row_stride;
  };
  while (first < end) {
    Real sums[batch][3] = {};
    if (first + runs_in_sum * step <= end) {
#pragma unroll 4
      for (int turn = 0; turn < runs_in_sum; ++turn, first += step) add_run(sums, run_size);
    } else {
#pragma unroll 1
      for (; first < end; first += step) add_run(sums, count_before(end, first, run_size));
    }
#pragma unroll
    for (int at = 0; at < 3 * batch; ++at) totals[at / 3][at % 3] += sums[at / 3][at % 3];
  }
#pragma unroll
  for (int b = 0; b < batch; ++b) {
#pragma unroll
    for (double& total : totals[b]) total = warp::all_sum(total, lanes);
    const int k = first_k + b;
    if (k >= run.density.components || lane_id() >= lanes || slice * problem.slice_size >= end) continue;
    if (i == 0) problem.partials(slice, problem.layout.mass(k)) += totals[b][0];
    if (exists) problem.partials(slice, problem.layout.first_moment(k, i)) += totals[b][1];
    if (exists) problem.partials(slice, problem.layout.second_moment(k, i)) += totals[b][2];
  }
}

/// A block adds up a slice's weights and log-likelihoods.
template <class Real, class Layout>
static __global__ void __launch_bounds__(mixture_threads)
    total_kernel(const __grid_constant__ moment_problem<Real, Layout> problem, row_teams<mixture_threads> whole_block) {
  wait_for_previous_kernel();
  launch_dependents();
  const scored_run<Real>& run = problem.run;
  const index_t end = smaller((blockIdx.x + 1) * problem.slice_size, run.points.rows);
  double sums[2] = {};
#pragma unroll 8
  for (index_t p = blockIdx.x * problem.slice_size + thread_id(); p < end; p += mixture_threads) {
    const double weight = run.weights[p];
    const double likelihood = run.likelihoods[p];
    sums[Layout::log_likelihood] += weight != 0 ? weight * likelihood : 0;
    sums[Layout::total_weight] += weight;
  }
  whole_block.all_sum(sums);
  if (thread_id() < 2) problem.partials(blockIdx.x, thread_id()) += thread_id() == 0 ? sums[0] : sums[1];
}

/// For runs of so many points.
template <class Layout>
index_t moment_slices(const gpu_context& call, const Layout& layout, index_t points) {
  const index_t components = larger<index_t>(layout.components, 1);
  const bool is_wide = !is_diagonal<Layout> && layout.dimensions > most_narrow_moment_dimensions;
  const index_t warps = is_wide ? round_up<index_t>(components, mixture_warps) * moment_tiles(layout.dimensions)
                                : ceil_div<index_t>(components, 4) * (layout.dimensions / warp_size + 1);
  const index_t wave = index_t{16} * call.device().multiprocessors;  // of warps
  const index_t fitting = most_partial_bytes / (layout.size() * index_t{sizeof(double)}) + 1;
  const index_t most = smaller(fitting, ceil_div<index_t>(points, is_wide || is_diagonal<Layout> ? 256 : 1024));
  const index_t most_waves = is_diagonal<Layout> || layout.dimensions > moment_tile ? 6 : 1 + int{is_wide};
  const index_t waves = smaller(most * warps / wave, most_waves);
  return waves > 0 ? larger<index_t>(waves * wave / warps, 1) : larger<index_t>(most, 1);
}

/// Adds a run's sums to the partial statistics.
template <index_t Dimensions, class Real, class Layout>
static void add_moments(gpu_context& call, const scored_run<Real>& run, const Layout& layout,
                        const matrix<double>& partials) {
  const moment_problem<Real, Layout> problem{run, layout, partials,
                                             round_up<index_t>(ceil_div(run.points.rows, partials.rows), 64)};
  const index_t slices = ceil_div(run.points.rows, problem.slice_size);
  call.launch(total_kernel<Real, Layout>, dependent(call, {slices, mixture_threads}), problem,
              row_teams<mixture_threads>(mixture_threads, false));
  const auto by_warps = [&](index_t bands) {
    const index_t warps = slices * bands * ceil_div<index_t>(layout.components, moment_batch<Real>);
    return dependent(call, {ceil_div<index_t>(warps, moment_threads / warp_size), moment_threads});
  };
  if constexpr (is_diagonal<Layout>) {
    int lanes = 1;
    while (lanes < smaller<index_t>(layout.dimensions, warp_size)) lanes *= 2;
    call.launch_jobs(diagonal_moment_kernel<Real>, by_warps(ceil_div(run.density.padded, warp_size)), problem, lanes);
  } else if (layout.dimensions <= 3) {
    if constexpr (Dimensions <= 3) call.launch_jobs(narrow_moment_kernel<Real, 3>, by_warps(1), problem);
  } else if (layout.dimensions <= most_narrow_moment_dimensions) {
    if constexpr (Dimensions < 0 || Dimensions == 4)
      call.launch_jobs(narrow_moment_kernel<Real, 4>, by_warps(1), problem);
  } else if constexpr (Dimensions < 0 || Dimensions > most_narrow_moment_dimensions) {
    const index_t blocks =
        slices * moment_tiles(layout.dimensions) * ceil_div<index_t>(layout.components, mixture_warps);
    call.launch_jobs(wide_moment_kernel<Real>, dependent(call, {blocks, mixture_threads}), problem);
  }
}

}  // namespace heddle::detail
