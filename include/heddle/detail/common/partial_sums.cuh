#pragma once

#include <cuda/std/array>

#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/common/row_teams.cuh>
#include <heddle/detail/common/sum_target.cuh>

namespace heddle::detail {

/// Matrices of sums that several blocks work out in parts. The parts of each lie one after the other, and are dense.
template <class Real>
struct partial_sums {
  static constexpr int max_targets = 4;

  cuda::std::array<sum_target, max_targets> targets;
  int parts = 0;
  Real* first[max_targets] = {};

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t size_of(int target) const {
    return targets[target].rows * targets[target].columns;
  }

  /// The elements of scratch that place() needs.
  [[nodiscard]] index_t size() const {
    index_t total = 0;
    for (int i = 0; i < max_targets; ++i) total += round_up<index_t>(size_of(i) * parts, packet_size<Real>);
    return total;
  }

  void place(Real* scratch) {
    for (int i = 0; i < max_targets; ++i) {
      first[i] = scratch;
      scratch += round_up<index_t>(size_of(i) * parts, packet_size<Real>);
    }
  }

  [[nodiscard]] HEDDLE_DEVICE matrix<Real> part(int target, int index) const {
    const sum_target& whole = targets[target];
    return {first[target] + index * size_of(target), whole.rows, whole.columns, whole.columns, 1};
  }
};

/// Such sums, with the scratch for their parts.
template <class Real>
class HEDDLE_PER_MODULE scratch_sums {
 public:
  scratch_sums(gpu_context& call, const cuda::std::array<sum_target, 4>& targets, int parts, bool needs_scratch = true)
      : sums_{targets, parts}, memory_(call.scratch<Real>(needs_scratch ? sums_.size() : 0)) {
    if (memory_) sums_.place(memory_.get());
  }

  [[nodiscard]] const partial_sums<Real>& get() const { return sums_; }

 private:
  partial_sums<Real> sums_;
  std::unique_ptr<Real[], gpu_context::scratch_deleter> memory_;
};

inline constexpr int add_up_threads = 256;

/// blockIdx.y is the target, and a team takes an entry.
template <class T>
static __global__ void __launch_bounds__(add_up_threads)
    add_up_kernel(const __grid_constant__ partial_sums<accumulator_t<T>> sums, row_teams<add_up_threads> teams) {
  wait_for_previous_kernel();
  launch_dependents();
  const int target = static_cast<int>(blockIdx.y);
  const index_t size = sums.size_of(target);
  for (index_t first = index_t{blockIdx.x} * teams.rows(); first < size; first += index_t{gridDim.x} * teams.rows()) {
    const index_t entry = first + teams.row();
    accumulator_t<T> sum[] = {0};
#pragma unroll 4
    for (int part = teams.lane(); part < (entry < size ? sums.parts : 0); part += teams.lanes()) {
      sum[0] += sums.first[target][part * size + entry];
    }
    teams.all_sum(sum);
    const sum_target& to = sums.targets[target];
    if (entry < size && teams.lane() == 0) to.write<T>(entry / to.columns, entry % to.columns, sum[0]);
  }
}

/// Adds the parts in a fixed order, and writes the targets, which go with data of type T.
template <class T>
static void add_up(gpu_context& call, const partial_sums<accumulator_t<T>>& sums) {
  index_t most = 0;
  int targets = 0;
  for (int i = 0; i < sums.max_targets; ++i) {
    most = larger(most, sums.size_of(i));
    if (sums.size_of(i) > 0) targets = i + 1;
  }
  const row_teams<add_up_threads> teams(smaller(ceil_div(sums.parts, 16), 32), true);
  const index_t blocks = smaller<index_t>(ceil_div<index_t>(most, teams.rows()), 32 * call.device().multiprocessors);
  call.launch(add_up_kernel<T>, dependent(call, {blocks, add_up_threads, 0, false, targets}), sums, teams);
}

}  // namespace heddle::detail
