#pragma once

#include <cstdint>

#include <heddle/functors/reducer.cuh>

// Options of the calls on pairs of points.

namespace heddle {

/// Option of nearest_neighbors, pairwise_reduce and radius_neighbors: only the pairs that pass a test count.
template <class Function>
struct where {
  /// Takes `(i, j)`, or `(b, i, j)` if the views have leading axes, and returns whether that pair counts. It may be
  /// called for a pair any number of times, or never.
  Function function;
};
template <class Function>
where(Function) -> where<Function>;

/// The type of `exclude_self`.
struct exclude_self_t {};
/// Option: the pairs (i, i) do not count. In a periodic cell, radius_neighbors still lists a point's other images.
inline constexpr exclude_self_t exclude_self;

/// Option: a ragged batch, in which only the pairs within a set count. Set s is rows `p_offsets[s]` up to
/// `p_offsets[s + 1]` of p, and likewise of q. Indices count from the start of the whole array.
template <class POffsets, class QOffsets>
struct segments {
  POffsets p_offsets;  ///< A view of `[sets + 1]` signed integers of 32 or 64 bits, which must not decrease.
  QOffsets q_offsets;  ///< The same for q, with the same length and element type.
};
template <class POffsets, class QOffsets>
segments(POffsets, QOffsets) -> segments<POffsets, QOffsets>;

/// Option of pairwise_reduce: a vector for each point of q, which that point's terms multiply.
template <class View>
struct values {
  View vectors;  ///< `[..., m, c]`, of the points' type, or of float for 16-bit points.
};
template <class View>
values(View) -> values<View>;

/// For pairwise_reduce with `values`, `reduce{softmax_mean{}}`: their mean, weighted by the softmax of the terms.
struct softmax_mean {};

/// Option of nearest_neighbors: which values come first. It may be chosen at run time.
enum class ranking : std::uint8_t { least_first, greatest_first };
/// Option of nearest_neighbors: the greatest values, in place of the least.
inline constexpr ranking largest = ranking::greatest_first;

}  // namespace heddle
