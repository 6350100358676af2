#pragma once

#include <cstdint>

#include <heddle/detail/common/checked_csr.cuh>
#include <heddle/thread/edge_fold.cuh>
#include <heddle/warp/permute.cuh>

// Reductions over ranges of any lengths, with no scratch. A team of one or more groups of lanes takes each range. Those
// that are too long for it wait for the block's next level, whose teams are larger. A range's team depends only on
// the lengths, so the order of its sum is fixed.

namespace heddle::detail {

inline constexpr int max_team = 512;

struct team_plan {
  int lanes;    ///< in a group
  int team;     ///< the threads for a range at the first level: a power of two, from `lanes` to the block's
  int longest;  ///< the most terms that a group takes, but for the last level
};

/// A slice of a row, whose terms are `range`. A row of -1 stands for no job.
struct team_job {
  index_t row = -1, slice = 0;
  edge_range range;
};

/// A group's place in its team.
struct team_member {
  int number, members;
};

template <class Fold>
class fold_teams {
  using states = typename Fold::states;
  static constexpr int growth = 4;

 public:
  struct storage {
    alignas(packet_bytes) states parts[max_team];
    std::int16_t waiting[2][max_team];
    int waiting_count;
  };

  /// All threads of the grid call. For each i below `jobs`, the groups of a team call work(locate(i), member, combine).
  /// They must all call combine(fold, states), after which each holds the team's states, up to rounding.
  template <class Locate, class Work>
  static HEDDLE_DEVICE void run(storage& shared, const team_plan& plan, index_t jobs, Locate locate, Work work) {
    const int threads = static_cast<int>(blockDim.x);
    const int lane_bits = __ffs(plan.lanes) - 1;
    const int in_block = threads >> (__ffs(plan.team) - 1);
    if (thread_id() == 0) shared.waiting_count = 0;
    __syncthreads();
#pragma unroll 1
    for (index_t base = index_t{blockIdx.x} * in_block; base < jobs; base += index_t{gridDim.x} * in_block) {
      int count = count_before(jobs, base, in_block);
#pragma unroll 1
      for (int level = 0, team = plan.team; count > 0; ++level) {
        const int team_bits = __ffs(team) - 1;
        const team_member member{(thread_id() & (team - 1)) >> lane_bits, team >> lane_bits};
        bool defers = false;
#pragma unroll 1
        for (int first = 0; first < count; first += threads >> team_bits) {
          const int slot = first + (thread_id() >> team_bits);
          team_job job;
          if (slot < count) {
            const int own = level == 0 ? slot : shared.waiting[level % 2][slot];
            job = locate(base + own);
            if (team < threads && job.range.end - job.range.begin > plan.longest * member.members) {
              if ((thread_id() & (team - 1)) == 0) {
                shared.waiting[(level + 1) % 2][atomicAdd(&shared.waiting_count, 1)] = static_cast<std::int16_t>(own);
              }
              defers = true;
              job = {};
            }
          }
          work(job, member, [&](const Fold& fold, states& own) { combine(shared, fold, plan.lanes, team, own); });
        }
        count = __syncthreads_or(int{defers}) != 0 ? take_waiting_count(shared) : 0;
        // Few ranges share out the whole block.
        team = smaller(larger(team * growth, threads >> (32 - __clz(larger(count, 1) - 1))), threads);
      }
    }
  }

 private:
  static HEDDLE_DEVICE int take_waiting_count(storage& shared) {
    const int count = shared.waiting_count;
    __syncthreads();
    if (thread_id() == 0) shared.waiting_count = 0;
    __syncthreads();
    return count;
  }

  static HEDDLE_DEVICE void combine([[maybe_unused]] storage& shared, [[maybe_unused]] const Fold& fold,
                                    [[maybe_unused]] int lanes, [[maybe_unused]] int team,
                                    [[maybe_unused]] states& own) {
    if constexpr (has_state<Fold>) {
#pragma unroll 1
      for (int bit = lanes; bit < smaller(team, warp_size); bit *= 2) {
#pragma unroll
        for (auto& each : own) each = fold.combine(each, warp::permute(each, lane_id() ^ bit));
      }
      if (team <= warp_size) return;
      copy_states(shared.parts[thread_id()], own);
      __syncthreads();
      const int first = (thread_id() & -team) + (thread_id() & (lanes - 1));
      copy_states(own, shared.parts[first + team - warp_size]);
#pragma unroll 1
      for (int other = first + team - 2 * warp_size; other >= first; other -= warp_size) {
        prepend_states(fold, own, shared.parts[other]);
      }
      __syncthreads();
    }
  }
};

}  // namespace heddle::detail
