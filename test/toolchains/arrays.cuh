#pragma once

// Each file of this folder makes one call, with default tiles, for scripts/toolchains.py to compile. None is run.
// HEDDLE_ELEMENT chooses the data's type, and HEDDLE_STATIC_EXTENTS makes each last extent a constant.

#include <new>
#include <type_traits>

#include <heddle/core/executor.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/core/options.cuh>
#include <heddle/core/view.cuh>

#ifndef HEDDLE_ELEMENT
#define HEDDLE_ELEMENT float
#endif

using element = HEDDLE_ELEMENT;
using real = heddle::accumulator_t<element>;

struct arrays {
  void* memory;
  heddle::index_t n;

  /// A view of Rank axes. With static extents, the last is Width.
  template <class T, int Rank, int Width = 64, class... Extents>
  auto of(Extents... extents) const {
    if constexpr (sizeof...(Extents) + 1 < Rank) {
      return of<T, Rank, Width>(extents..., n);
    } else {
#ifdef HEDDLE_STATIC_EXTENTS
      return heddle::view(static_cast<T*>(memory), extents..., std::integral_constant<int, Width>{});
#else
      return heddle::view(static_cast<T*>(memory), extents..., n);
#endif
    }
  }
};

/// Returns call(tile) with an explicit tile, else call().
template <int First, int Second = 1, class Call>
heddle::status with_tile(Call call) {
#ifdef HEDDLE_EXPLICIT_TILE
  return call(heddle::tile<First, Second>{});
#else
  return call();
#endif
}
