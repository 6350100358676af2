#pragma once

#include <heddle/core/view.cuh>

namespace heddle {

/// Which edges of a triangle update meet in o[i, j].
enum class direction : std::uint8_t { incoming, outgoing };

/// o[i, j] = the sum over k of a[k, i] * b[k, j].
inline constexpr direction incoming = direction::incoming;
/// o[i, j] = the sum over k of a[i, k] * b[j, k].
inline constexpr direction outgoing = direction::outgoing;

}  // namespace heddle
