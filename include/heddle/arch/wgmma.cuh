#pragma once

#include <cstdint>
#include <cuda/ptx>

#include <heddle/arch/memory.cuh>
#include <heddle/core/numeric.cuh>

/// 1 while compiling device code for sm_90a, the only target with warpgroup products; else 0.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define HEDDLE_HAS_WGMMA 1
#else
#define HEDDLE_HAS_WGMMA 0
#endif

// For other targets these compile, so that one kernel's source serves them all, but trap if they run.
#if HEDDLE_HAS_WGMMA
#define HEDDLE_SM90A(instruction) instruction
#else
#define HEDDLE_SM90A(instruction) "trap;"
#endif

namespace heddle::detail {

inline constexpr int warpgroup_size = 4 * warp_size;

/// B lies in shared memory in rows of 128 bytes along k. Row n keeps its 16-byte piece p at p ^ (n % 8), and each eight
/// rows start on a multiple of this.
inline constexpr int swizzle_alignment = 1024;

HEDDLE_DEVICE std::uint64_t swizzled_descriptor(const void* first_row) {
  constexpr std::uint64_t eight_row_stride = std::uint64_t{swizzle_alignment / 16} << 32;
  constexpr std::uint64_t swizzle_128_bytes = std::uint64_t{1} << 62;
  constexpr std::uint64_t unused_leading_offset = 1 << 16;
  return swizzle_128_bytes | eight_row_stride | unused_leading_offset | (shared_address(first_row) & 0x3ffff) / 16;
}

/// Starts d[64, 64] += a[64, 16] * b[64, 16]^T. Each warp has 16 rows, laid out as for mma.sync: `a` is one fragment,
/// and `d` eight of them side by side.
template <class T>
HEDDLE_DEVICE void wgmma(float (&d)[32], const unsigned (&a)[4], std::uint64_t b) {
#define HEDDLE_EIGHT(i)                                                                                 \
  "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3]), "+f"(d[(i) + 4]), "+f"(d[(i) + 5]), \
      "+f"(d[(i) + 6]), "+f"(d[(i) + 7])
#define HEDDLE_WGMMA(types)                                                                                      \
  asm volatile(                                                                                                  \
      HEDDLE_SM90A(                                                                                              \
          "wgmma.mma_async.sync.aligned.m64n64k16.f32." types                                                    \
          " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, "         \
          "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, {%32, %33, %34, %35}, %36, 1, 1, 1, 0;") \
      : HEDDLE_EIGHT(0), HEDDLE_EIGHT(8), HEDDLE_EIGHT(16), HEDDLE_EIGHT(24)                                     \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))
  if constexpr (std::is_same_v<T, __half>) {
    HEDDLE_WGMMA("f16.f16");
  } else {
    HEDDLE_WGMMA("bf16.bf16");
  }
#undef HEDDLE_WGMMA
#undef HEDDLE_EIGHT
}

/// Orders this warp's writes of registers before the products that follow.
HEDDLE_DEVICE void wgmma_fence() { asm volatile(HEDDLE_SM90A("wgmma.fence.sync.aligned;")::: "memory"); }

HEDDLE_DEVICE void wgmma_commit() { asm volatile(HEDDLE_SM90A("wgmma.commit_group.sync.aligned;")::: "memory"); }

/// Waits until at most Pending committed groups are unfinished.
template <int Pending>
HEDDLE_DEVICE void wgmma_wait() {
  asm volatile(HEDDLE_SM90A("wgmma.wait_group.sync.aligned %0;")::"n"(Pending) : "memory");
}

/// The ping-pong schedule: warpgroups 0 and 1 take turns, and each wait is matched by one arrival of the other.
HEDDLE_DEVICE void ping_pong_wait(int warpgroup) { asm volatile("bar.sync %0, 256;" ::"r"(1 + warpgroup)); }
HEDDLE_DEVICE void ping_pong_arrive(int warpgroup) { asm volatile("bar.arrive %0, 256;" ::"r"(2 - warpgroup)); }

/// Lets the tensor cores see this thread's stores to shared memory, once a barrier has followed.
HEDDLE_DEVICE void fence_async_proxy() {
#if __CUDA_ARCH__ >= 900
  cuda::ptx::fence_proxy_async(cuda::ptx::space_shared);
#endif
}

/// Asks L2 for a range of global memory; the address and the size are multiples of 16.
HEDDLE_DEVICE void prefetch_range(const void* global, int bytes) {
  asm volatile(HEDDLE_SM90A("cp.async.bulk.prefetch.L2.global [%0], %1;")::"l"(global), "r"(bytes));
}

}  // namespace heddle::detail

#undef HEDDLE_SM90A
