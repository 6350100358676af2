#pragma once

#include <heddle/core/gpu_context.cuh>
#include <heddle/detail/triangle_update/general.cuh>
#include <heddle/detail/triangle_update/hopper.cuh>

namespace heddle::detail {

using default_stage_tile = tile<128, 64>;

/// The Hopper kernel's tuning table, by the gate's width. A separate input for the value gets what registers remain.
inline constexpr int hopper_depth_step = 128;
inline constexpr int hopper_max_depth = 384;
constexpr int hopper_warpgroups(bool shares_input, int gate_depth) {
  if (gate_depth > 128) return 2;
  return shares_input ? 4 : 3;
}
template <bool SharesInput, int GateDepth>
using hopper_shape_for = hopper_shape<SharesInput || GateDepth <= 256 ? GateDepth : 128, GateDepth,
                                      hopper_warpgroups(SharesInput, GateDepth)>;

template <class Problem, class Rows>
bool suits_hopper(const Rows& rows) {
  const bool whole_runs = rows.columns > 0 && rows.columns % packet_size<typename Problem::element> == 0;
  return whole_runs && rows.columns <= INT32_MAX / 4 &&
         (is_plane_set<Rows> ? rows.stride <= hopper_max_rows : aligns_to_packets(rows));
}

/// Launches the Hopper kernel and returns true, if this file holds it and it suits the problems. With `whole_rows`,
/// only if a row is read by just the threads that write it.
template <class Shape, class Problem, std::size_t Count>
static bool try_hopper_shape(gpu_context& call, const cuda::std::array<Problem, Count>& problems, bool whole_rows) {
  using layout = hopper_layout<Problem, Shape>;
  static_assert(Count <= 2);
  const Problem& common = problems[0];
  const auto kernel = hopper_gated_linear_kernel<Problem, Count, Shape>;
  if (common.input.x.columns > Shape::depth || call.launch_bound(kernel) != Shape::threads) return false;

  const index_t pitch = plane_pitch(common.rows.line);
  const index_t lines = (common.rows.end - common.rows.first) / common.rows.line;
  if (common.rows.first + lines * pitch > hopper_max_rows) return false;
  const int tiles = ceil_div(static_cast<int>(lines * pitch), layout::value_matmul::rows);
  const int multiprocessors = call.device().multiprocessors;
  const int chunk_bytes = sizeof(typename layout::chunk);
  const int max_chunks = (call.device().shared_bytes_per_block - layout::other_bytes) / chunk_bytes;
  const int chunks_per_problem = ceil_div(static_cast<int>(common.y.columns), layout::value_matmul::columns);
  const int chunks = int{Count} * chunks_per_problem;
  if (whole_rows && chunks > max_chunks) return false;

  // Blocks split the outputs when the weights do not fit in one, or when the rows are too few to fill the device.
  const int to_fill = whole_rows ? 1 : multiprocessors / tiles;
  const int chunks_per_block = ceil_div(chunks, larger(ceil_div(chunks, max_chunks), to_fill));
  const int groups = ceil_div(chunks, chunks_per_block);
  const index_t row_blocks = smaller<index_t>(tiles, larger(multiprocessors / groups, 1));
  const std::size_t bytes = chunks_per_block * chunk_bytes + layout::other_bytes;
  call.launch(kernel, {row_blocks * groups, Shape::threads, bytes}, problems,
              hopper_plan{tiles, chunks_per_problem, chunks_per_block, groups, divisor(pitch)});
  return true;
}

/// Width is the gate's inputs if the view's type fixes them, else -1.
template <index_t Width, int Depth = hopper_depth_step, class Problem, std::size_t Count, class Tile>
static bool try_hopper_gated_linear([[maybe_unused]] gpu_context& call,
                                    [[maybe_unused]] const cuda::std::array<Problem, Count>& problems,
                                    [[maybe_unused]] Tile choice, [[maybe_unused]] bool whole_rows = false) {
  if constexpr (!is_16_bit<typename Problem::arithmetic> || !is_absent<Tile> || Depth > hopper_max_depth) {
    return false;
  } else {
    if constexpr (Width <= Depth && (Width < 0 || Width > Depth - hopper_depth_step || !Problem::shares_input)) {
      const Problem& common = problems[0];
      const auto& gate_x = common.input_of_gate().x;
      const bool suits = gate_x.columns <= Depth && suits_hopper<Problem>(gate_x) &&
                         suits_hopper<Problem>(common.input.x) && suits_hopper<Problem>(common.y);
      if (suits && try_hopper_shape<hopper_shape_for<Problem::shares_input, Depth>>(call, problems, whole_rows))
        return true;
    }
    return try_hopper_gated_linear<Width, Depth + hopper_depth_step>(call, problems, choice, whole_rows);
  }
}

/// Runs problems that differ only in their weights and where their y starts. An explicit tile takes the general path.
template <index_t Width, class Problem, std::size_t Count, class Tile>
static void run_gated_stages(gpu_context& call, const cuda::std::array<Problem, Count>& problems, Tile choice) {
  if (try_hopper_gated_linear<Width>(call, problems, choice)) return;
  for (const Problem& each : problems) launch_general_gated_linear(call, each, value_or(choice, default_stage_tile{}));
}

}  // namespace heddle::detail
