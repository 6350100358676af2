#pragma once

#include <cstdint>

// Options that choose among pairs of points.

namespace heddle {

/// Option: only the pairs for which function(i, j) holds count, or function(b, i, j) if the views have leading axes.
/// It may be called for a pair any number of times, or never.
template <class Function>
struct where {
  Function function;
};
template <class Function>
where(Function) -> where<Function>;

/// The type of `exclude_self`.
struct exclude_self_t {};
/// Option: the pairs (i, i) do not count.
inline constexpr exclude_self_t exclude_self;

/// Option of nearest_neighbors: which values come first. It may be chosen at run time.
enum class ranking : std::uint8_t { least_first, greatest_first };
/// Option of nearest_neighbors: the greatest values, in place of the least.
inline constexpr ranking largest = ranking::greatest_first;

}  // namespace heddle
