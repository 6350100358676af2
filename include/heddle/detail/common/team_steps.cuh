#pragma once

#include <heddle/core/cpu_context.cuh>
#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/common/row_teams.cuh>

// Steps that loop and sum, written once for both executors. Each is called with its index and a team.

namespace heddle::detail {

inline constexpr int team_step_threads = 256;
using step_teams = row_teams<team_step_threads>;

/// The threads that share a step. Every step of a launch must make the same calls of sum().
struct gpu_team {
  step_teams teams;
  bool is_idle;  ///< it lies past the last step, and only keeps the others company

  /// Calls visit(i) for each i below `count`, on one of its threads.
  template <class Visit>
  HEDDLE_DEVICE void for_each(index_t count, const Visit& visit) const {
#pragma unroll 4
    for (index_t i = teams.lane(); i < (is_idle ? 0 : count); i += teams.lanes()) visit(i);
  }

  /// Gives all of its threads the sum of term(i).
  template <class Term>
  HEDDLE_DEVICE double sum(index_t count, const Term& term) const {
    double own[] = {0};
    for_each(count, [&](index_t i) { own[0] += term(i); });
    teams.all_sum(own);
    return own[0];
  }

  [[nodiscard]] HEDDLE_DEVICE bool is_leader() const { return !is_idle && teams.lane() == 0; }
};

/// The same for one thread.
struct solo_team {
  template <class Visit>
  HEDDLE_HOST_DEVICE void for_each(index_t count, const Visit& visit) const {
    for (index_t i = 0; i < count; ++i) visit(i);
  }

  template <class Term>
  HEDDLE_HOST_DEVICE double sum(index_t count, const Term& term) const {
    double total = 0;
    for_each(count, [&](index_t i) { total += term(i); });
    return total;
  }

  [[nodiscard]] static HEDDLE_HOST_DEVICE bool is_leader() { return true; }
};

template <class Step>
static __global__ void __launch_bounds__(team_step_threads)
    team_step_kernel(const __grid_constant__ Step step, index_t count, step_teams teams) {
  wait_for_previous_kernel();
  launch_dependents();
#pragma unroll 1
  for (index_t first = index_t{blockIdx.x} * teams.rows(); first < count; first += index_t{gridDim.x} * teams.rows()) {
    const index_t own = first + teams.row();
    step(smaller(own, count - 1), gpu_team{teams, own >= count});
  }
}

/// Calls step(i, team) for each i below `count`, in any order.
template <class Step>
static void for_each_team(gpu_context& call, index_t count, const step_teams& teams, const Step& step) {
  call.launch(team_step_kernel<Step>, dependent(call, {ceil_div<index_t>(count, teams.rows()), team_step_threads}),
              step, count, teams);
}

template <class Step>
void for_each_team(cpu_context& call, index_t count, const step_teams& /*teams*/, const Step& step) {
  for (index_t i = 0; i < count && call.ok(); ++i) step(i, solo_team{});
}

}  // namespace heddle::detail
