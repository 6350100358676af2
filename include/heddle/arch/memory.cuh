#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

#include <heddle/core/config.cuh>
#include <heddle/core/numeric.cuh>

namespace heddle::detail {

/// The built-in type that moves that many bytes, a power of two, in one access.
template <int Bytes>
using word_t = std::conditional_t<
    Bytes == 1, unsigned char,
    std::conditional_t<Bytes == 2, unsigned short,
                       std::conditional_t<Bytes == 4, unsigned, std::conditional_t<Bytes == 8, uint2, uint4>>>>;

HEDDLE_DEVICE unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

HEDDLE_DEVICE std::uint64_t global_address(const void* pointer) { return __cvta_generic_to_global(pointer); }

/// Starts to bring global memory into L2.
HEDDLE_DEVICE void prefetch(const void* pointer) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global_address(pointer)));
}

template <class T>
HEDDLE_DEVICE T* from_global_address(std::uint64_t address) {
  return static_cast<T*>(__cvta_global_to_generic(address));
}

}  // namespace heddle::detail
