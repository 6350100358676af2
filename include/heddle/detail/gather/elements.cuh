#pragma once

#include <heddle/core/numeric.cuh>
#include <heddle/detail/gather/problem.cuh>

// The caller's functions are called from device code, so that one which only runs on the host fails to compile.

namespace heddle::detail {

/// It must go through resolve_index. They are apart so that several loads can be in flight.
template <class Problem>
HEDDLE_DEVICE index_t load_index(const Problem& problem, index_t o, index_t j, index_t i) {
  if constexpr (is_computed<typename Problem::indices_type>) {
    return static_cast<index_t>(problem.indices.function(j));
  } else {
    return stored_index(problem.indices, o, j, i);
  }
}

template <class Problem>
HEDDLE_DEVICE index_t resolve_index(const Problem& problem, index_t value, index_t o, index_t j, index_t i) {
  return problem.rule.resolve(value, place_of(problem.indices, o, j, i));
}

/// What is stored for an element that came from `source`, which may be one of index_rule's marks.
template <class Problem>
HEDDLE_DEVICE typename Problem::output output_for(const Problem& problem, index_t source,
                                                  const typename Problem::input& element) {
  using output = typename Problem::output;
  if (source < 0) return source == index_rule::use_fill ? problem.fill : output{};
  if constexpr (Problem::is_copy) {
    return element;
  } else {
    return convert<output>(problem.transform(element));
  }
}

}  // namespace heddle::detail
