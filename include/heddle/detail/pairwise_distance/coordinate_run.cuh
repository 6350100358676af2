#pragma once

#include <heddle/detail/pairwise_distance/derivative.cuh>
#include <heddle/thread/packet.cuh>

// Vector loads and stores of a point's coordinates, for steps that run on both executors.

namespace heddle::detail {

/// The coordinates that a thread takes at once.
template <class T>
inline constexpr int run_width = larger(packet_size<T>, slope_run);

#ifdef __CUDA_ARCH__
template <class T>
using coordinate_run = thread::packet<T, run_width<T>>;
#else
/// What the CPU needs of a thread::packet.
template <class T>
struct coordinate_run {
  T values[run_width<T>] = {};

  static HEDDLE_HOST_DEVICE coordinate_run load(const T* from) { return load_some(from, 1, run_width<T>, true); }
  static HEDDLE_HOST_DEVICE coordinate_run load_some(const T* from, index_t stride, int used, bool /*aligned*/) {
    coordinate_run result;
    for (int i = 0; i < used; ++i) result.values[i] = from[i * stride];
    return result;
  }
  HEDDLE_HOST_DEVICE void store_some(T* to, index_t stride, int used, bool /*aligned*/) const {
    for (int i = 0; i < used; ++i) to[i * stride] = values[i];
  }
  HEDDLE_HOST_DEVICE T operator[](int i) const { return values[i]; }
  HEDDLE_HOST_DEVICE void set(int i, T value) { values[i] = value; }
};
#endif

}  // namespace heddle::detail
