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

/// One store of 16 bytes to global memory, which the compiler cannot split.
HEDDLE_DEVICE void store_global(std::uint64_t address, const uint4& words) {
  asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(words.x), "r"(words.y), "r"(words.z),
               "r"(words.w));
}

/// One load of 16 bytes from global memory if `is_wanted`, and else zeros. It needs no branch.
HEDDLE_DEVICE uint4 load_global(std::uint64_t address, bool is_wanted) {
  uint4 words = {};
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %5, 0; @p ld.global.v4.b32 {%0, %1, %2, %3}, [%4]; }"
               : "+r"(words.x), "+r"(words.y), "+r"(words.z), "+r"(words.w)
               : "l"(address), "r"(int{is_wanted})
               : "memory");
  return words;
}

/// Starts to fill 4, 8 or 16 aligned bytes of shared memory with `used` bytes of global memory, and then zeros. If none
/// are used, `from` may point anywhere. From sm_80.
template <int Bytes>
HEDDLE_DEVICE void copy_or_zero([[maybe_unused]] void* to, [[maybe_unused]] const void* from,
                                [[maybe_unused]] int used) {
#if __CUDA_ARCH__ >= 800
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(global_address(from)),
                 "r"(used)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(to)), "l"(global_address(from)),
                 "n"(Bytes), "r"(used)
                 : "memory");
  }
#else
  __trap();
#endif
}

/// The same for all of 4 or 8 bytes or none, in fewer instructions.
template <int Bytes>
HEDDLE_DEVICE void copy_if_or_zero([[maybe_unused]] void* to, [[maybe_unused]] const void* from,
                                   [[maybe_unused]] bool is_wanted) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred p; setp.eq.b32 p, %3, 0; cp.async.ca.shared.global [%0], [%1], %2, p; }" ::"r"(shared_address(to)),
      "l"(global_address(from)), "n"(Bytes), "r"(int{is_wanted})
      : "memory");
#else
  __trap();
#endif
}

#if __CUDA_ARCH__ >= 800
constexpr bool has_async_copies = true;
#else
constexpr bool has_async_copies = false;
#endif

template <class T>
HEDDLE_DEVICE T* from_global_address(std::uint64_t address) {
  return static_cast<T*>(__cvta_global_to_generic(address));
}

}  // namespace heddle::detail
