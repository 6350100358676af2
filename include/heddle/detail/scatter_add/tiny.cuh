#pragma once

#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/scatter_add/problem.cuh>

// Sorting takes several launches. With few indices, it is quicker for each element of y to look through all of them.

namespace heddle::detail {

inline constexpr index_t tiny_scatter_length = 256;
inline constexpr index_t tiny_scatter_comparisons = index_t{1} << 24;

template <class T, class Y, class Indices>
struct collect_step {
  scatter_problem<T, Y, Indices, absent> problem;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    using real = accumulator_t<T>;
    const auto& x = problem.x;
    const auto& y = problem.y;
    const index_t i = at % y.inner.size;
    const index_t target = at / y.inner.size % y.length;
    const index_t o = at / y.inner.size / y.length;
    const strided<const T> terms = x.line(o, i);
    real sum = 0;
    for (index_t j = 0; j < x.length; ++j) {
      // Loading the term whether or not it counts spares a load that depends on the index.
      const auto term = convert<real>(terms[j]);
      if (problem.target_of(o, j, i) == target) sum += term;
    }
    Y& element = y.line(o, i)[target];
    element = convert<Y>(convert<real>(element) + sum);
  }
};

/// Returns false, having done nothing, unless the scatter is tiny.
template <class T, class Y, class Indices>
static bool try_tiny_scatter(gpu_context& call, const scatter_problem<T, Y, Indices, absent>& problem) {
  const auto& x = problem.x;
  const auto& y = problem.y;
  const index_t outputs = y.outer.size * y.length * y.inner.size;
  if (outputs == 0 || x.length > tiny_scatter_length || outputs > tiny_scatter_comparisons / x.length) return false;
  for_each_index(call, outputs, collect_step<T, Y, Indices>{problem});
  return true;
}

}  // namespace heddle::detail
