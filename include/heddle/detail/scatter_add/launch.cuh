#pragma once

#include <algorithm>
#include <utility>

#include <heddle/detail/scatter_add/elements.cuh>
#include <heddle/detail/scatter_add/slices.cuh>
#include <heddle/detail/scatter_add/tables.cuh>

namespace heddle::detail {

/// Rank is that of x and y.
template <int Rank, class T, class Y, class Indices, class Counts>
static void run_scatter(gpu_context& call, const scatter_problem<T, Y, Indices, Counts>& problem,
                        [[maybe_unused]] const slice_axes& axes) {
  if constexpr (is_absent<Counts>) {
    // Sorting the indices that many lines share costs little, and their sums then move in packets.
    const index_t lines = problem.x.outer.size * problem.x.inner.size;
    const bool shares_sort = !is_per_element<Indices> && lines > 4 && lines * problem.x.length > 1 << 19;
    if (!shares_sort && try_scatter_tables(call, problem)) return;
  }
  if constexpr (Rank > 1 && !is_per_element<Indices>) {
    if (problem.x.outer.size * problem.x.inner.size > 1) {
      scatter_slices(call, problem, axes);
      return;
    }
  }
  scatter_elements(call, problem);
}

/// Sorts a line's indices, unless they are those of the line before, and adds up each run in double.
template <int Rank, class T, class Y, class Indices, class Counts>
void run_scatter(cpu_context& call, const scatter_problem<T, Y, Indices, Counts>& problem, const slice_axes& /*axes*/) {
  const index_t length = problem.x.length;
  const auto sorted = call.scratch<std::pair<index_t, index_t>>(length);
  for (index_t line = 0; line < problem.x.outer.size * problem.x.inner.size && call.ok(); ++line) {
    const index_t o = line / problem.x.inner.size;
    const index_t i = line % problem.x.inner.size;
    const bool has_new_indices = line == 0 || is_per_element<Indices>;
    if (has_new_indices) {
      for (index_t j = 0; j < length; ++j) sorted[j] = {problem.target_of(o, j, i), j};
      std::sort(sorted.get(), sorted.get() + length);
    }
    for (index_t begin = 0, end = 0; begin < length; begin = end) {
      const index_t target = sorted[begin].first;
      double sum = 0;
      for (; end < length && sorted[end].first == target; ++end)
        sum += convert<double>(problem.x.line(o, i)[sorted[end].second]);
      if (target < 0) continue;
      Y& element = problem.y.line(o, i)[target];
      element = convert<Y>(convert<double>(element) + sum);
      if constexpr (!is_absent<Counts>) {
        if (has_new_indices) add_count(problem.counts.lines.line(o, i)[target], end - begin);
      }
    }
  }
}

}  // namespace heddle::detail
