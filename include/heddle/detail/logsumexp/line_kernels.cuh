#pragma once

#include <heddle/arch/dependent_launch.cuh>
#include <heddle/detail/logsumexp/box_of_lines.cuh>
#include <heddle/detail/logsumexp/tuning.cuh>

// The kernels of every pass, axis and layout.

namespace heddle::detail {

/// A prologue may take any number of registers.
template <class Prologue>
constexpr int line_blocks() {
  return is_absent<Prologue> ? min_blocks_per_sm(2) : 1;
}

/// Every thread gets the state of its whole line, or of the block's part if the parts meet in scratch.
template <class State>
static HEDDLE_DEVICE State merge_line(const line_job& job, const State& own) {
  const State in_block = job.teams.merge(own, shared_at<State>(job.team_slots));
  return job.cluster > 1 ? merge_in_cluster(job.teams, in_block, shared_at<State>(job.cluster_slots)) : in_block;
}

/// For lines that a block or a cluster holds whole, which are read once.
template <class T, class Y, class Pass, class Prologue>
static __global__ void __launch_bounds__(most_line_threads, line_blocks<Prologue>())
    held_lines_kernel(index_t first_batch, const __grid_constant__ line_job job, const __grid_constant__ Pass pass,
                      const __grid_constant__ Prologue prologue) {
  const box_of_lines<T, Y, Pass, Prologue> box(job, pass, prologue, job.box_of(first_batch, blockIdx.x));
  box.load();
  const auto take = [&](int number, const auto& share, const auto& merge) {
    const auto line = box.line_at(number);
    typename decltype(box)::state all;
    if (line.exists) box.reduce(line, share, all);
    const bool leads = merge(all);
    if constexpr (Pass::maps) {
      if (line.exists) box.map(line, share, all);
    } else if (line.exists && leads) {
      line.rule.finish(all);
    }
  };
  const auto take_alone = [&](const auto& share) {
#pragma unroll 1
    for (int number = thread_id(); number < box.lines(); number += static_cast<int>(blockDim.x)) {
      take(number, share, [](const auto& /*all*/) { return true; });
    }
  };
  if (job.length == 2) {
    take_alone(whole_line<2>{});
  } else if (job.length == 3) {
    take_alone(whole_line<3>{});
  } else if (job.length == 4) {
    take_alone(whole_line<4>{});
  } else {
    // Lines that need no merging may be more than the threads.
    const bool merges = job.teams.lanes() > 1 || job.cluster > 1;
    const auto share = box.own_share();
    int number = job.teams.line(thread_id());
#pragma unroll 1
    do {
      take(number, share, [&](auto& all) {
        if (merges) all = merge_line(job, all);
        return !merges || (job.teams.lane(thread_id()) == 0 && cluster::rank() == 0);
      });
      number += static_cast<int>(blockDim.x);
    } while (!merges && number < box.lines());
  }
  if constexpr (Pass::maps) box.store();
  if (job.cluster > 1) cluster::leave();
}

/// For longer lines. A block reduces its part, a box at a time, and then maps it on the way back. If the parts meet in
/// scratch, one launch only writes `part_states`, as [lines, parts], and another only maps with `line_states`.
template <class T, class Y, class Pass, class Prologue, class State>
static __global__ void __launch_bounds__(most_line_threads, line_blocks<Prologue>())
    streamed_lines_kernel(index_t first_batch, const __grid_constant__ line_job job, const __grid_constant__ Pass pass,
                          const __grid_constant__ Prologue prologue, State* part_states, const State* line_states) {
  // The second launch starts with what the first read last, which is still in L2.
  box_number at = job.box_of(first_batch, line_states != nullptr ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
  const unsigned part = at.along;
  const unsigned begin = part * job.steps;
  const unsigned end = smaller(begin + job.steps, job.along.boxes);
  wait_for_previous_kernel();
  launch_dependents();
  State all;
#pragma unroll 1
  for (at.along = begin; at.along < end && line_states == nullptr; ++at.along) {
    const box_of_lines<T, Y, Pass, Prologue> box(job, pass, prologue, at);
    box.template load<Pass::reduced_inputs>();
    const auto line = box.line_at(job.teams.line(thread_id()));
    if (line.exists) box.reduce(line, box.own_share(), all);
    __syncthreads();
    if (at.along + 1 < end) continue;
    all = merge_line(job, all);
    if (!line.exists || job.teams.lane(thread_id()) != 0) continue;
    if (part_states != nullptr) {
      part_states[line.row * job.parts + part] = all;
    } else if constexpr (!Pass::maps) {
      if (part == 0) line.rule.finish(all);
    }
  }
  if constexpr (Pass::maps) {
#pragma unroll 1
    for (at.along = end; at.along-- > begin && part_states == nullptr;) {
      const box_of_lines<T, Y, Pass, Prologue> box(job, pass, prologue, at);
      const auto line = box.line_at(job.teams.line(thread_id()));
      if (line_states != nullptr) all = line_states[line.row];
      box.load();
      if (line.exists) box.map(line, box.own_share(), all);
      box.store();
      __syncthreads();
    }
  }
  if (job.cluster > 1) cluster::leave();
}

inline constexpr int merge_threads = 256;

/// A team merges the states of a line's parts, and finishes the line or leaves its state for the launch that maps.
template <class State, class Pass>
static __global__ void __launch_bounds__(merge_threads)
    merge_parts_kernel(index_t first_job, const State* part_states, index_t lines, index_t parts, line_teams teams,
                       const __grid_constant__ Pass pass, [[maybe_unused]] State* line_states) {
  const index_t row = (first_job + blockIdx.x) * (merge_threads / teams.lanes()) + teams.line(thread_id());
  const int lane = teams.lane(thread_id());
  wait_for_previous_kernel();
  launch_dependents();
  State all;
#pragma unroll 4
  for (index_t part = lane; part < (row < lines ? parts : 0); part += teams.lanes())
    all.merge(part_states[row * parts + part]);
  all = teams.merge(all, shared_at<State>(0));
  if (lane != 0 || row >= lines) return;
  if constexpr (Pass::maps) {
    line_states[row] = all;
  } else {
    pass.line(row, 0).finish(all);
  }
}

}  // namespace heddle::detail
