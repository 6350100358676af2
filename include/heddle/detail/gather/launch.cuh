#pragma once

#include <utility>

#include <heddle/core/options.cuh>
#include <heddle/detail/gather/by_element.cuh>
#include <heddle/detail/gather/cpu.cuh>
#include <heddle/detail/gather/direct.cuh>
#include <heddle/detail/gather/long_outputs.cuh>
#include <heddle/detail/gather/long_rows.cuh>
#include <heddle/detail/gather/staged.cuh>
#include <heddle/detail/gather/tiny.cuh>

namespace heddle::detail {

template <class Element>
inline constexpr bool is_stageable = alignof(Element) == sizeof(Element) && sizeof(Element) <= packet_bytes;

template <class Problem, class Tile>
static void run_gather(gpu_context& call, Problem problem, Tile /*tile*/) {
  using Element = typename Problem::input;
  // The outer and inner axes play the same part, and the kernels want the contiguous one inside.
  if (problem.y.outer.size > 1 && problem.y.outer.has_runs_of(1)) {
    std::swap(problem.x.outer, problem.x.inner);
    std::swap(problem.y.outer, problem.y.inner);
    if constexpr (is_per_element<typename Problem::indices_type>) {
      std::swap(problem.indices.lines.outer, problem.indices.lines.inner);
      std::swap(problem.indices.outer_places, problem.indices.inner_places);
    }
  }
  if (is_tiny_gather(problem)) {
    launch_tiny_gather(call, problem);
    return;
  }
  if constexpr (is_stageable<Element> && sizeof(Element) <= sizeof(std::uint64_t)) {
    if (try_long_gather(call, problem)) return;
  }
  if constexpr (is_stageable<Element> && !is_per_element<typename Problem::indices_type>) {
    if (try_long_output_gather(call, problem)) return;
  }
  if (is_per_element<typename Problem::indices_type> && try_element_gather(call, problem)) return;
  if constexpr (is_stageable<Element>) {
    constexpr int elements = std::conditional_t<is_absent<Tile>, tile<0>, Tile>::first;
    static_assert(is_absent<Tile> || elements > 0, "heddle::gather: the tile must hold at least one element");
    const gather_staging staging = plan_gather_staging(problem, call.device(), elements);
    if (staging.rows > 0) {
      launch_staged_gather(call, problem, staging);
      return;
    }
  }
  const bool has_short_runs = problem.y.inner.size < 8 && problem.y.inner.size * sizeof(Element) % packet_bytes != 0;
  if (!has_short_runs || !try_element_gather(call, problem)) direct_gather(call, problem);
}

}  // namespace heddle::detail
