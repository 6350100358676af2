#pragma once

#include <heddle/core/view.cuh>

namespace heddle {

/// Which of the two triangle updates to run. They differ in the pairs that are multiplied to give o[i, j].
enum class direction : std::uint8_t {
  incoming,  ///< the edges from each k to i and to j
  outgoing,  ///< the edges from i and from j to each k
};

/// The update over incoming edges: o[i, j] is the sum over k of a[k, i] * b[k, j].
inline constexpr direction incoming = direction::incoming;
/// The update over outgoing edges: o[i, j] is the sum over k of a[i, k] * b[j, k].
inline constexpr direction outgoing = direction::outgoing;

}  // namespace heddle
