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

/// An operand lies in shared memory in swizzled lines of 128 or 64 bytes, from a multiple of this.
inline constexpr int swizzle_alignment = 1024;

/// Where a byte of such a line lies: the number of each 128 bytes, modulo 8, permutes their pieces of 16.
template <int LineBytes>
HEDDLE_DEVICE int swizzled(unsigned line, unsigned byte) {
  return static_cast<int>(line * LineBytes + (byte ^ (line % 8 * LineBytes / 128 * 16)));
}

/// Describes an operand to wgmma, by the address of its first line over 16. If its lines run along its rows and not
/// along k, each 64 rows are `panel_bytes` apart.
template <int LineBytes = 128>
HEDDLE_DEVICE std::uint64_t swizzled_descriptor(unsigned start, int panel_bytes = 16) {
  constexpr std::uint64_t eight_line_stride = std::uint64_t{8 * LineBytes / 16} << 32;
  constexpr std::uint64_t swizzle_mode = std::uint64_t{LineBytes == 128 ? 1 : 2} << 62;
  return swizzle_mode | eight_line_stride | (start + (panel_bytes / 16 << 16));
}

HEDDLE_DEVICE unsigned descriptor_start(const void* first_line) { return (shared_address(first_line) & 0x3ffff) / 16; }

// clang-format off
#define HEDDLE_NAMES_64 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define HEDDLE_NAMES_128 HEDDLE_NAMES_64 ", " \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define HEDDLE_NAMES_256 HEDDLE_NAMES_128 ", " \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
  "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, " \
  "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
  "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define HEDDLE_SUMS_8(i) "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3])
#define HEDDLE_SUMS_32(i) HEDDLE_SUMS_8(i), HEDDLE_SUMS_8((i) + 4), HEDDLE_SUMS_8((i) + 8), HEDDLE_SUMS_8((i) + 12)
#define HEDDLE_SUMS_64(i) HEDDLE_SUMS_32(i), HEDDLE_SUMS_32((i) + 16)
#define HEDDLE_SUMS_128(i) HEDDLE_SUMS_64(i), HEDDLE_SUMS_64((i) + 32)
#define HEDDLE_SUMS_256(i) HEDDLE_SUMS_128(i), HEDDLE_SUMS_128((i) + 64)
#define HEDDLE_TYPED_WGMMA(n, type, names, ...)                                                     \
  asm volatile(HEDDLE_SM90A("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type " {"    \
                            HEDDLE_NAMES_##n "}, " names ";") : HEDDLE_SUMS_##n(0) : __VA_ARGS__)
#define HEDDLE_WGMMA(n, ...)                                                                        \
  if constexpr (N == (n) && std::is_same_v<T, __half>) HEDDLE_TYPED_WGMMA(n, "f16", __VA_ARGS__);   \
  if constexpr (N == (n) && !std::is_same_v<T, __half>) HEDDLE_TYPED_WGMMA(n, "bf16", __VA_ARGS__)
// clang-format on

// NOLINTBEGIN(readability-non-const-parameter): the instruction writes d
/// Starts d[64, N] += a[64, 16] * b[N, 16]^T, for N of 64, 128 or 256. Each warp has 16 rows, laid out as for mma.sync:
/// `a` is one fragment, and `d` N / 8 of them side by side. A transposed operand's lines run along its rows.
template <class T, int N = 64, bool TransposedB = false>
HEDDLE_DEVICE void wgmma(float* d, const unsigned (&a)[4], std::uint64_t b) {
#define HEDDLE_OPERANDS "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int{TransposedB})
  HEDDLE_WGMMA(64, "{%32, %33, %34, %35}, %36, 1, 1, 1, %37", HEDDLE_OPERANDS);
  HEDDLE_WGMMA(128, "{%64, %65, %66, %67}, %68, 1, 1, 1, %69", HEDDLE_OPERANDS);
  HEDDLE_WGMMA(256, "{%128, %129, %130, %131}, %132, 1, 1, 1, %133", HEDDLE_OPERANDS);
#undef HEDDLE_OPERANDS
}

/// The same with `a` in shared memory.
template <class T, int N, bool TransposedA, bool TransposedB>
HEDDLE_DEVICE void wgmma(float* d, std::uint64_t a, std::uint64_t b) {
#define HEDDLE_OPERANDS "l"(a), "l"(b), "n"(int{TransposedA}), "n"(int{TransposedB})
  HEDDLE_WGMMA(64, "%32, %33, 1, 1, 1, %34, %35", HEDDLE_OPERANDS);
  HEDDLE_WGMMA(128, "%64, %65, 1, 1, 1, %66, %67", HEDDLE_OPERANDS);
  HEDDLE_WGMMA(256, "%128, %129, 1, 1, 1, %130, %131", HEDDLE_OPERANDS);
#undef HEDDLE_OPERANDS
}
// NOLINTEND(readability-non-const-parameter)

#undef HEDDLE_WGMMA
#undef HEDDLE_TYPED_WGMMA
#undef HEDDLE_SUMS_256
#undef HEDDLE_SUMS_128
#undef HEDDLE_SUMS_64
#undef HEDDLE_SUMS_32
#undef HEDDLE_SUMS_8
#undef HEDDLE_NAMES_256
#undef HEDDLE_NAMES_128
#undef HEDDLE_NAMES_64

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

/// A barrier for one of up to four warpgroups.
HEDDLE_DEVICE void sync_warpgroup(int warpgroup) { asm volatile("bar.sync %0, 128;" ::"r"(3 + warpgroup) : "memory"); }

/// A warpgroup gives up its registers beyond Count, or waits until it has that many. Only sm_90a can; elsewhere these
/// do nothing.
template <int Count>
HEDDLE_DEVICE void lower_registers() {
#if HEDDLE_HAS_WGMMA
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
#endif
}
template <int Count>
HEDDLE_DEVICE void raise_registers() {
#if HEDDLE_HAS_WGMMA
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
#endif
}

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
