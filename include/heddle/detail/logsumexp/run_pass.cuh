#pragma once

#include <heddle/core/options.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/logsumexp/cpu.cuh>
#include <heddle/detail/logsumexp/line_kernels.cuh>
#include <heddle/detail/logsumexp/line_plan.cuh>

namespace heddle::detail {

/// The kernel's argument and its grid for one of the batch.
HEDDLE_OUTLINE inline std::pair<line_job, grid> lay_out_lines(const boxed_arrays& arrays, const line_planner& planner,
                                                              const line_cut& cut, int inputs, int state_bytes) {
  const auto [teams, threads] = planner.teams(cut);
  const auto offsets = [&](int k) {
    const auto step = [&](int axis) { return static_cast<std::uint64_t>(arrays.stride(k, axis) * cut.box[axis]); };
    return box_offsets{arrays.batch(k), step(0), step(1), step(2)};
  };
  line_job job{};
  int bytes = 0;
  for (int k = 0; k < arrays.count; ++k) {
    staged_array& next = k < inputs ? job.inputs[k] : job.output;
    next = {arrays.views[k].data, offsets(k), block::box_plan(arrays.views[k], cut.box), bytes};
    if (k == inputs && planner.shares_box(job.inputs[0].plan, next.plan)) {
      next.start = 0;
    } else {
      bytes += next.plan.bytes();
    }
  }
  job.team_slots = bytes;
  if (teams.spans_warps()) bytes += threads * state_bytes;
  job.cluster_slots = bytes;
  if (cut.is_clustered) bytes += larger(threads / teams.lanes(), warp_size) * state_bytes;

  job.rows = offsets(arrays.count);
  job.length = arrays.extent(1);
  job.outer_rows = arrays.stride(arrays.count, 0);
  job.inner_rows = arrays.stride(arrays.count, 2);
  job.outer = {arrays.extent(0), cut.box[0]};
  job.along = {arrays.extent(1), cut.box[1]};
  job.inner = {arrays.extent(2), cut.box[2]};
  job.steps = static_cast<unsigned>(cut.steps);
  job.parts = static_cast<unsigned>(cut.parts);
  job.cluster = cut.is_clustered ? job.parts : 1;
  job.by_cluster = divisor32(job.cluster);
  job.by_inner_boxes = divisor32(job.inner.boxes);
  job.by_parts = divisor32(job.parts / job.cluster);
  job.by_outer_boxes = divisor32(job.outer.boxes);
  job.by_box_inner = divisor32(cut.box[2]);
  job.teams = teams;
  job.takes_packets = planner.takes_packets(teams.lanes());
  grid size{cut.parts * job.outer.boxes * job.inner.boxes, threads, static_cast<std::size_t>(bytes)};
  size.cluster = static_cast<int>(job.cluster);
  return {job, size};
}

/// Short lines take none, and nor do contiguous ones that one block could hold, unless they are long and few.
inline bool may_take_scratch(const line_arrays& arrays, const device_state& device) {
  bool fits = arrays.length() * arrays.views[0].element_size <= device.shared_bytes_per_block;
  for (int k = 0; k < arrays.count; ++k) fits = fits && arrays.views[k].stride[arrays.axis] == 1;
  const bool is_few = arrays.length() >= 16384 && arrays.lines() < device.multiprocessors / 4;
  return arrays.length() >= least_length_for_scratch && (!fits || is_few);
}

/// Step row, for lines with no elements.
template <class State, class Pass>
struct finish_empty_line {
  Pass pass;

  HEDDLE_DEVICE void operator()(index_t row) const { pass.line(row, 0).finish(State{}); }
};

/// The inputs hold T and the output Y. There is at least one line, and if the pass maps, at least one element.
template <class T, class Y, class Pass, class Prologue = absent>
static void run_pass(gpu_context& call, const line_arrays& given, const Pass& pass, const Prologue& prologue = {}) {
  using state = typename Pass::template state<accumulator_t<T>>;
  const index_t lines = given.lines();
  if constexpr (!Pass::maps) {
    if (given.length() == 0) return for_each_index(call, lines, finish_empty_line<state, Pass>{pass});
  }
  const boxed_arrays arrays(given);
  const line_planner planner(arrays, Pass::maps, sizeof(state), call.device());
  const bool is_long = given.length() * index_t{sizeof(T)} > least_split_bytes / 64;
  line_cut cut = planner.cut(is_long && has_clusters(call), may_take_scratch(given, call.device()));
  const auto launch = [&](auto kernel, bool follows, auto... states) {
    const auto [job, each] = lay_out_lines(arrays, planner, cut, Pass::inputs, sizeof(state));
    grid size = follows ? dependent(call, each) : each;
    const index_t most = larger<index_t>(grid::max_blocks / each.blocks, 1);
    call.require(each.blocks <= grid::max_blocks, given.views[0], " is larger than any memory");
    for (index_t first = 0; first < job.rows.batch.size; first += most) {
      size.blocks = each.blocks * smaller(job.rows.batch.size - first, most);
      call.launch(kernel, size, first, job, pass, prologue, states...);
    }
  };
  const auto streamed = streamed_lines_kernel<T, Y, Pass, Prologue, state>;
  if (cut.is_held()) return launch(held_lines_kernel<T, Y, Pass, Prologue>, /*follows=*/false);
  if (cut.parts == 1 || cut.is_clustered) return launch(streamed, /*follows=*/false, nullptr, nullptr);

  const auto states = call.scratch<state>(lines * (cut.parts + int{Pass::maps}));
  if (!states) return;
  state* const line_states = states.get() + lines * cut.parts;
  launch(streamed, /*follows=*/false, states.get(), nullptr);
  line_teams teams;
  while (teams.lanes() < smaller<index_t>(cut.parts / 4, merge_threads)) ++teams.lane_bits;
  call.launch_jobs(merge_parts_kernel<state, Pass>,
                   dependent(call, {ceil_div<index_t>(lines, merge_threads / teams.lanes()), merge_threads,
                                    merge_threads * sizeof(state)}),
                   states.get(), lines, cut.parts, teams, pass, line_states);
  if constexpr (Pass::maps) {
    cut.parts = ceil_div<index_t>(given.length(), cut.box[1]);
    cut.steps = 1;
    launch(streamed, /*follows=*/true, nullptr, line_states);
  }
}

}  // namespace heddle::detail
