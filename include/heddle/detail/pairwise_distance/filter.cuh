#pragma once

#include <heddle/core/callable.cuh>
#include <heddle/core/options.cuh>
#include <heddle/core/view.cuh>
#include <heddle/functors/pairs.cuh>

// The options `where` and `exclude_self`, as one test of a pair.

namespace heddle::detail {

/// The test exists once for each side, so that a function which only runs on the other is a compile-time error.
template <class Function, bool Batched, bool ExcludesSelf>
struct pair_filter {
  static constexpr bool keeps_all = is_absent<Function> && !ExcludesSelf;
  Function function;

  [[nodiscard]] HEDDLE_DEVICE bool keeps_on_device([[maybe_unused]] index_t b, index_t i, index_t j) const {
    bool keeps = !ExcludesSelf || i != j;
    if constexpr (!is_absent<Function> && Batched) keeps = keeps && function(b, i, j);
    if constexpr (!is_absent<Function> && !Batched) keeps = keeps && function(i, j);
    return keeps;
  }

  [[nodiscard]] bool keeps_on_host([[maybe_unused]] index_t b, index_t i, index_t j) const {
    bool keeps = !ExcludesSelf || i != j;
    if constexpr (!is_absent<Function> && Batched) keeps = keeps && function(b, i, j);
    if constexpr (!is_absent<Function> && !Batched) keeps = keeps && function(i, j);
    return keeps;
  }
};

template <class Executor, class Points, class... Options>
inline constexpr bool is_valid_where =
    is_callable_with_index_if<Executor, function_t<where, Options...>, (rank_of<Points> > 2), index_t, index_t>();

template <class Points, class... Options>
auto find_filter(const Options&... options) {
  return pair_filter<function_t<where, Options...>, (rank_of<Points> > 2), has_option<exclude_self_t, Options...>>{
      find_function<where>(options...)};
}

}  // namespace heddle::detail
