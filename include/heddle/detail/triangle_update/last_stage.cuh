#pragma once

#include <heddle/detail/triangle_update/copy_rows.cuh>
#include <heddle/detail/triangle_update/gated_stages.cuh>

namespace heddle::detail {

/// The output norm, projection and gate. In place, a kernel that shares a row among blocks, or reads it twice, could
/// see outputs where z was: it gets copies of z instead, `spare_lines` lines at a time.
template <index_t Width, class Problem, class T, class Tile>
static void run_last_stage(gpu_context& call, const Problem& problem, T* spare, index_t spare_lines, Tile choice) {
  using one = cuda::std::array<Problem, 1>;
  const row_set<const T>& z = problem.gate_input.x;
  if (static_cast<const void*>(z.data) != problem.y.data) {
    run_gated_stages<Width>(call, one{problem}, choice);
  } else if (!try_hopper_gated_linear<Width>(call, one{problem}, choice, /*whole_rows=*/true)) {
    Problem part = problem;
    for (index_t first = 0; first < problem.rows.end; first = part.rows.end) {
      part.rows.first = first;
      part.rows.end = smaller(first + spare_lines * problem.rows.line, problem.rows.end);
      part.gate_input.x = copy_rows(call, z, first, part.rows.end, spare);
      run_gated_stages<Width>(call, one{part}, choice);
    }
  }
}

}  // namespace heddle::detail
