#pragma once

#include <heddle/core/cpu_context.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/detail/gather/problem.cuh>

namespace heddle::detail {

template <class Problem>
index_t source_on_host(const Problem& problem, index_t o, index_t j, index_t i) {
  if constexpr (is_computed<typename Problem::indices_type>) {
    return problem.rule.resolve(static_cast<index_t>(problem.indices.function(j)), j);
  } else {
    return problem.rule.resolve(stored_index(problem.indices, o, j, i), place_of(problem.indices, o, j, i));
  }
}

template <class Problem, class Tile>
void run_gather(cpu_context& /*call*/, const Problem& problem, Tile /*tile*/) {
  using output = typename Problem::output;
  const auto& y = problem.y;
  for (index_t o = 0; o < y.outer.size; ++o) {
    for (index_t j = 0; j < y.length; ++j) {
      for (index_t i = 0; i < y.inner.size; ++i) {
        const index_t source = source_on_host(problem, o, j, i);
        output& to = y.line(o, i)[j];
        if (source < 0) {
          to = source == index_rule::use_fill ? problem.fill : output{};
        } else if constexpr (Problem::is_copy) {
          to = problem.x.line(o, i)[source];
        } else {
          to = convert<output>(problem.transform(problem.x.line(o, i)[source]));
        }
      }
    }
  }
}

}  // namespace heddle::detail
