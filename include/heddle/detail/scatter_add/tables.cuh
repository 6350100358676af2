#pragma once

#include <heddle/block/storage.cuh>
#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/common/row_teams.cuh>
#include <heddle/detail/scatter_add/table_plan.cuh>
#include <heddle/warp/all_reduce.cuh>

// A scatter with no sort, for lines whose targets fit in shared memory. A block adds the terms of some lines into a
// table there. Its warps take turns at the table, so the order of each sum is fixed.

namespace heddle::detail {

/// Adds up the values of the lanes that share a key below 2^bits, in a fixed order. The first of them gets the sum and
/// keeps its key, and the others' keys become -1. A lane whose key is -1 takes no part. All 32 lanes call.
template <class Real>
HEDDLE_DEVICE void merge_equal_keys(int& key, int bits, Real& value) {
  unsigned same = __ballot_sync(all_lanes, key >= 0);
  // Votes on each bit are quicker than __match_any_sync.
#pragma unroll
  for (int bit = 0; bit < scatter_table_bits; ++bit) {
    if (bit % 4 == 0 && bit >= bits) break;
    const bool is_set = (key & 1 << bit) != 0;
    same &= __ballot_sync(all_lanes, is_set) ^ (is_set ? 0 : all_lanes);
  }
  if (key < 0) same = 0;
  if ((same & cuda::ptx::get_sreg_lanemask_lt()) != 0) key = -1;
  int next = __ffs(static_cast<int>(same & cuda::ptx::get_sreg_lanemask_gt())) - 1;
  while (any_lane(next >= 0)) {  // pointer jumping
    const Real later = warp::permute(value, next);
    const int after = warp::permute(next, next);
    if (next >= 0) value += later;
    next = next >= 0 ? after : -1;
  }
}

/// Adds a tile's sums to y. sum_of(slot) is called for the slots from `first` on that are `step` apart.
template <int Items, class T, class Y, class Index, class SumOf>
HEDDLE_DEVICE void add_slots(const table_scatter<T, Y, Index>& scatter, const table_tile& tile, int first, int step,
                             SumOf sum_of) {
  using real = accumulator_t<T>;
  Y* const corner = scatter.y.at(tile.outer, 0, tile.inner);
  real sums[Items];
  int offsets[Items];
  Y before[Items] = {};
#pragma unroll
  for (int k = 0; k < Items; ++k) {
    const int slot = first + k * step;
    sums[k] = slot < scatter.plan.slots ? sum_of(slot) : real{0};
    offsets[k] = scatter.y.offset(scatter.plan.targets.place(slot));
    if (sums[k] != 0) before[k] = corner[offsets[k]];
  }
#pragma unroll
  for (int k = 0; k < Items; ++k) {
    if (sums[k] != 0) corner[offsets[k]] = convert<Y>(convert<real>(before[k]) + sums[k]);
  }
}

template <class T, class Y, class Index>
static __global__ void __launch_bounds__(most_table_warps* warp_size)
    scatter_table_kernel(index_t first_job, const __grid_constant__ table_scatter<T, Y, Index> scatter) {
  using real = accumulator_t<T>;
  constexpr int items = table_terms_in_flight;
  const table_plan& plan = scatter.plan;
  const int threads = static_cast<int>(blockDim.x);
  const int own_warp = thread_id() / warp_size;
  real* const table = &block::dynamic_storage<real>();
  const auto [chunk, tile_number] = plan.by_tiles.divide(first_job + blockIdx.x);
  const table_tile tile = plan.tile(tile_number);
  const index_t first_term = chunk * plan.terms.middle;
  const box_place ends{tile.outer_count, count_before(plan.length, first_term, plan.terms.middle), tile.inner_count};
  const int count = ((ends.o - 1) * plan.terms.middle + ends.j) * plan.terms.width;
  const T* const x = scatter.x.at(tile.outer, first_term, tile.inner);
  const Index* const indices = scatter.indices.at(tile.outer, first_term, tile.inner);

  T elements[items] = {};
  Index stored[items] = {};
  int line_slots[items];  // of target 0, or -1 for no term
  const auto load = [&](int first) {
#pragma unroll
    for (int k = 0; k < items; ++k) {
      const box_place at = plan.terms.place(first + k * warp_size);
      const bool exists = at.o < ends.o && at.j < ends.j && at.i < ends.i;
      line_slots[k] = exists ? at.o * plan.targets.middle * plan.targets.width + at.i : -1;
      if (exists) stored[k] = indices[scatter.indices.offset(at)];
      if (exists) elements[k] = x[scatter.x.offset(at)];
    }
  };
  wait_for_previous_kernel();
  launch_dependents();
  const int own_first = own_warp * warp_size * items + lane_id();
  load(own_first);
  for (int slot = thread_id(); slot < plan.slots; slot += threads) table[slot] = 0;
  __syncthreads();

#pragma unroll 1
  for (int done = 0; done < count; done += threads * items) {
    int slots[items];
    real values[items];
#pragma unroll
    for (int k = 0; k < items; ++k) {
      int target = static_cast<int>(stored[k]);
      if (line_slots[k] >= 0 && (stored[k] < 0 || stored[k] >= plan.targets.middle)) {
        target = scatter.resolve(stored[k], tile, first_term, done + own_first + k * warp_size);
      }
      slots[k] = line_slots[k] >= 0 && target >= 0 ? line_slots[k] + target * plan.targets.width : -1;
      values[k] = convert<real>(elements[k]);
    }
    if (done + threads * items < count) load(done + threads * items + own_first);
#pragma unroll
    for (int k = 0; k < items; ++k) {
      if (plan.terms.width < warp_size) merge_equal_keys(slots[k], plan.slot_bits, values[k]);
      // This shortens the chain of additions to a target that takes most of the terms.
      if (k > 0 && slots[k] == slots[k - 1]) {
        values[k] += values[k - 1];
        slots[k - 1] = -1;
      }
    }
#pragma unroll 1
    for (int turn = 0; turn * warp_size < threads; ++turn) {
      if (turn == own_warp) {
#pragma unroll
        for (int k = 0; k < items; ++k) {
          if (slots[k] >= 0) table[slots[k]] += values[k];
          __syncwarp();
        }
      }
      __syncthreads();
    }
  }

  if (scatter.parts != nullptr) {
    real* const part = scatter.parts + (first_job + blockIdx.x) * plan.slots;
    for (int slot = thread_id(); slot < plan.slots; slot += threads) part[slot] = table[slot];
    return;
  }
#pragma unroll 1
  for (int first = thread_id(); first < plan.slots; first += items * threads) {
    add_slots<items>(scatter, tile, first, threads, [&](int slot) { return table[slot]; });
  }
}

inline constexpr int table_join_threads = 256;

/// A team adds up the chunks' sums for a slot.
template <class T, class Y, class Index>
static __global__ void __launch_bounds__(table_join_threads)
    join_tables_kernel(index_t first_job, const __grid_constant__ table_scatter<T, Y, Index> scatter,
                       row_teams<table_join_threads> teams, divisor by_slots) {
  wait_for_previous_kernel();
  const index_t entries = scatter.plan.tiles * scatter.plan.slots;
  const index_t entry = (first_job + blockIdx.x) * teams.rows() + teams.row();
  accumulator_t<T> sum[] = {0};
#pragma unroll 8
  for (index_t chunk = teams.lane(); chunk < (entry < entries ? scatter.plan.chunks : 0); chunk += teams.lanes()) {
    sum[0] += scatter.parts[chunk * entries + entry];
  }
  teams.all_sum(sum);
  if (entry >= entries || teams.lane() > 0) return;
  const auto [tile, slot] = by_slots.divide(entry);
  add_slots<1>(scatter, scatter.plan.tile(tile), static_cast<int>(slot), 0, [&](int /*slot*/) { return sum[0]; });
}

/// Returns false, having done nothing, if tables do not suit the problem or their scratch is refused.
template <class T, class Y, class Indices>
static bool try_scatter_tables(gpu_context& call, const scatter_problem<T, Y, Indices, absent>& problem) {
  using real = accumulator_t<T>;
  auto scatter = plan_table_scatter(problem, call.device());
  if (!scatter) return false;
  using Index = typename decltype(scatter)::value_type::index;
  const table_plan& plan = scatter->plan;
  const index_t jobs = plan.chunks * plan.tiles;
  const auto parts = call.scratch<real>(plan.chunks > 1 ? jobs * plan.slots : 0, /*is_required=*/false);
  if (plan.chunks > 1 && !parts) return false;
  scatter->parts = parts.get();
  call.launch_jobs(scatter_table_kernel<T, Y, Index>,
                   dependent(call, {jobs, plan.warps * warp_size, plan.slots * sizeof(real)}), *scatter);
  if (!parts) return true;
  const row_teams<table_join_threads> teams(static_cast<int>(smaller<index_t>(ceil_div<index_t>(plan.chunks, 16), 64)),
                                            true);
  call.launch_jobs(join_tables_kernel<T, Y, Index>,
                   dependent(call, {ceil_div<index_t>(plan.tiles * plan.slots, teams.rows()), table_join_threads}),
                   *scatter, teams, divisor(plan.slots));
  return true;
}

}  // namespace heddle::detail
