#pragma once

#include <cstdint>
#include <cuda/cmath>
#include <type_traits>

#if defined(__CUDACC_VER_MAJOR__) && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1208
#error "Heddle needs CUDA 12.8 or later"
#endif

/// Marks a function that host and device code may both call, and that is always inlined.
#define HEDDLE_HOST_DEVICE __host__ __device__ __forceinline__
/// Marks a device function that is always inlined.
#define HEDDLE_DEVICE __device__ __forceinline__

// For host code that a call uses many times, and for what only failures reach. Inlining it costs seconds a file.
#define HEDDLE_OUTLINE [[gnu::noinline]]
#define HEDDLE_COLD [[gnu::cold, gnu::noinline]]

// For host code that calls the CUDA runtime. A shared library may hold a runtime of its own, with its own kernels and
// last error, so the loader must not give it another module's copy.
#define HEDDLE_PER_MODULE [[gnu::visibility("hidden")]]

// Comes before a __host__ __device__ template that calls a caller's function, which need only exist on the side where
// it is used.
#ifdef __NVCC__
#define HEDDLE_CALLS_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define HEDDLE_CALLS_EITHER_SIDE
#endif

// Host compilers warn about `#pragma unroll`, so __host__ __device__ code asks through these.
#ifdef __CUDA_ARCH__
#define HEDDLE_UNROLL _Pragma("unroll")
#define HEDDLE_NO_UNROLL _Pragma("unroll 1")
#else
/// `#pragma unroll` in device code, and nothing in host code. It is for loops in `__host__ __device__` functions.
#define HEDDLE_UNROLL
#define HEDDLE_NO_UNROLL
#endif

namespace heddle {

/// The type of every extent, stride and position.
using index_t = std::int64_t;

/// The bytes of a *packet*, which is the widest load or store that one thread can make.
inline constexpr int packet_bytes = 16;

/// How many elements of type T a packet of `packet_bytes` holds.
template <class T>
inline constexpr int packet_size = packet_bytes / sizeof(T);

namespace detail {

inline constexpr int warp_size = 32;
inline constexpr int sector_bytes = 32;  ///< the least that moves between the caches
inline constexpr int max_rank = 6;

/// Stands for an argument or option that the caller left out.
struct absent {};

template <class T>
inline constexpr bool is_absent = std::is_same_v<T, absent>;

using cuda::ceil_div;

// libcu++ has this one only from CUDA 13.
template <class Int>
HEDDLE_HOST_DEVICE constexpr Int round_up(Int a, Int multiple) {
  return ceil_div(a, multiple) * multiple;
}

// By value, unlike std::min and std::max, so that device code may pass constexpr variables.
template <class T>
HEDDLE_HOST_DEVICE constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
HEDDLE_HOST_DEVICE constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

/// How many of the `most` positions from `first` on lie before `end`.
HEDDLE_HOST_DEVICE constexpr int count_before(index_t end, index_t first, int most) {
  return static_cast<int>(larger<index_t>(smaller<index_t>(end - first, most), 0));
}

/// The second launch bound of a kernel that was tuned to the last register on Hopper. Other architectures need more
/// registers for the same code, so they get fewer blocks.
constexpr int min_blocks_per_sm(int on_hopper) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ != 900
  return larger(on_hopper * 3 / 4, 1);
#else
  return on_hopper;
#endif
}

HEDDLE_HOST_DEVICE constexpr bool is_power_of_two(index_t n) { return n > 0 && (n & (n - 1)) == 0; }

HEDDLE_HOST_DEVICE bool is_aligned(const void* pointer, int bytes) {
  return reinterpret_cast<std::uintptr_t>(pointer) % bytes == 0;
}

}  // namespace detail
}  // namespace heddle
