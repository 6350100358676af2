#pragma once

#include <heddle/detail/common/partial_sums.cuh>
#include <heddle/detail/gated_linear/problem.cuh>
#include <heddle/thread/moments.cuh>

namespace heddle::detail {

/// With u the standardised row and g = dn * gamma: dx = scale * (g - mean(g) - u * mean(g * u)), where an RMSNorm has
/// no mean(g). Over the rows, dn * u adds up to gamma's gradient and dn to beta's. A row whose scale is 0 is left out.
template <class T>
struct norm_backward_problem {
  normed_rows<T> input;
  const thread::standardizer<accumulator_t<T>>* standardizers;
  matrix<const T> dn;                                   ///< aligned
  row_set<T> dx;                                        ///< null if it is not wanted
  cuda::std::array<row_set<const T>, 2> other_dx = {};  ///< gradients of x from other uses, if not null
};

inline constexpr int norm_backward_threads = 512;

/// How many packets of each row a thread takes, and keeps sums for.
template <class T>
inline constexpr int norm_backward_packets = is_16_bit<T> ? 2 : 4;

/// A team takes a row, and each thread always the same columns, whose sums it keeps. Rows too long for that are cut
/// into groups of columns, which blockIdx.y counts; each group reads the whole row for its means.
template <class T>
static __global__ void __launch_bounds__(norm_backward_threads)
    norm_backward_kernel(const __grid_constant__ norm_backward_problem<T> problem,
                         const __grid_constant__ partial_sums<accumulator_t<T>> parameters,
                         row_teams<norm_backward_threads> teams, bool aligned_x, bool aligned_dx) {
  using real = accumulator_t<T>;
  constexpr int wide = packet_size<T>;
  constexpr int packets = norm_backward_packets<T>;
  wait_for_previous_kernel();
  launch_dependents();
  const row_set<const T>& x = problem.input.x;
  const row_norm<T>& norm = problem.input.norm;
  const auto column_of = [&](unsigned group, int i) {
    return ((index_t{group} * packets + i) * teams.lanes() + teams.lane()) * wide;
  };
  const real share = 1 / static_cast<real>(x.columns);
  real of_gamma[packets][wide] = {};
  real of_beta[packets][wide] = {};

  for (index_t first = index_t{blockIdx.x} * teams.rows(); first < x.rows.size;
       first += index_t{gridDim.x} * teams.rows()) {
    const bool exists = first + teams.row() < x.rows.size;
    const index_t row = exists ? first + teams.row() : 0;
    const auto standardize = problem.standardizers[row];
    real u[packets][wide];
    real g[packets][wide];
    real means[2] = {};
#pragma unroll 1
    for (unsigned pass = 1; pass <= gridDim.y; ++pass) {
      const bool is_own = pass == gridDim.y;  // last, so that it stays in the registers
      const unsigned group = blockIdx.y + pass - (blockIdx.y + pass >= gridDim.y ? gridDim.y : 0);
      thread::pending_packet<T> of_x[packets];
      thread::packet<T> of_dn[packets];
#pragma unroll
      for (int i = 0; i < packets; ++i) {
        const index_t k = column_of(group, i);
        of_x[i] = {&x[row][k], 1, count_before(x.columns, k, wide), aligned_x};
        of_dn[i] = thread::packet<T>::load_some(&problem.dn(row, k), 1, count_before(x.columns, k, wide), true);
      }
#pragma unroll
      for (int i = 0; i < packets; ++i) {
        const int used = count_before(x.columns, column_of(group, i), wide);
        const int counted = exists && standardize.scale != 0 ? used : 0;
        const auto raw = of_x[i].get();
        norm.gamma.read(column_of(group, i), used, g[i]);
#pragma unroll
        for (int j = 0; j < wide; ++j) {
          const real dn = j < counted ? convert<real>(of_dn[i][j]) : 0;
          u[i][j] = j < counted ? standardize(convert<real>(raw[j])) : 0;
          g[i][j] *= dn;
          means[0] += g[i][j];
          means[1] += g[i][j] * u[i][j];
          if (is_own) {
            of_gamma[i][j] += dn * u[i][j];
            of_beta[i][j] += dn;
          }
        }
      }
    }
    if (problem.dx.data == nullptr) continue;
    teams.all_sum(means);
    const real offset = norm.kind == norm_kind::layer ? means[0] * share : 0;
    const real slope = norm.kind != norm_kind::none ? means[1] * share : 0;
#pragma unroll
    for (int i = 0; i < packets; ++i) {
      const index_t k = column_of(blockIdx.y, i);
#pragma unroll
      for (int j = 0; j < wide; ++j) g[i][j] = (g[i][j] - offset - u[i][j] * slope) * standardize.scale;
      if (exists && k < x.columns) {
#pragma unroll 1
        for (const row_set<const T>& other : problem.other_dx) {
          if (other.data == nullptr) continue;
          const T* const from = &other[row][k];
          const auto terms = thread::packet<T>::load_some(from, other.stride, count_before(x.columns, k, wide),
                                                          other.stride == 1 && is_aligned(from, packet_bytes));
#pragma unroll
          for (int j = 0; j < wide; ++j) g[i][j] += convert<real>(terms[j]);
        }
        thread::pack<T>(g[i]).store_some(&problem.dx[row][k], problem.dx.stride, count_before(x.columns, k, wide),
                                         aligned_dx);
      }
    }
  }

#pragma unroll
  for (int i = 0; i < 2 * packets; ++i) {
    if (!parameters.targets[i % 2].is_wanted()) continue;
    auto& sums = i % 2 == 0 ? of_gamma[i / 2] : of_beta[i / 2];
    teams.transposed().all_sum(sums);
    const index_t k = column_of(blockIdx.y, i / 2);
    const int used = teams.row() == 0 ? count_before(x.columns, k, wide) : 0;
    thread::pack<real>(sums).store_some(&parameters.part(i % 2, static_cast<int>(blockIdx.x))(k, 0), 1, used, false);
  }
}

/// The grid of that kernel, and the scratch for its blocks' sums.
template <class T>
class HEDDLE_PER_MODULE planned_norm_backward {
  using real = accumulator_t<T>;
  static constexpr int own_columns = norm_backward_packets<T> * packet_size<T>;

 public:
  planned_norm_backward(gpu_context& call, index_t rows, index_t columns, const sum_target& dgamma,
                        const sum_target& dbeta)
      : teams(ceil_div<index_t>(columns, own_columns), false),
        groups(static_cast<int>(ceil_div<index_t>(larger<index_t>(columns, 1), teams.lanes() * own_columns))),
        parameters(call, {dgamma, dbeta},
                   static_cast<int>(smaller<index_t>(ceil_div<index_t>(rows, teams.rows()),
                                                     larger(call.device().multiprocessors / groups, 1)))) {}

  row_teams<norm_backward_threads> teams;
  int groups;
  scratch_sums<real> parameters;
};

/// The rows of x must be contiguous.
template <class T>
static void norm_backward(gpu_context& call, const planned_norm_backward<T>& plan,
                          const norm_backward_problem<T>& problem) {
  call.launch(norm_backward_kernel<T>,
              dependent(call, {plan.parameters.get().parts, norm_backward_threads, 0, false, plan.groups}), problem,
              plan.parameters.get(), plan.teams, aligns_to_packets(problem.input.x), aligns_to_packets(problem.dx));
  add_up<T>(call, plan.parameters.get());
}

}  // namespace heddle::detail
