#pragma once

#include <cuda_pipeline_primitives.h>

#include <cstring>
#include <type_traits>

#include <heddle/arch/math.cuh>
#include <heddle/arch/memory.cuh>
#include <heddle/core/numeric.cuh>

namespace heddle::thread {

/// N adjacent elements in registers, which move by vector loads and stores: one for each 16 bytes.
///
/// One thread calls each member, in device code. There is no shared storage and no barrier. An address, in global or
/// shared memory, must be a multiple of the packet's size in bytes, or of 16 if that is less. A new packet holds zeros.
///
/// The elements are kept as raw words, so a load need not have arrived until one is read: load several packets, and
/// then use them.
///
/// @tparam T A trivially copyable type.
/// @tparam N The number of elements. `N * sizeof(T)` is a power of two, and by default 16.
///
/// ```cpp
/// #include <heddle/thread/packet.cuh>
///
/// // Each thread doubles eight halves.
/// __global__ void twice(const __half* x, __half* y) {
///   const int first = 8 * (blockIdx.x * blockDim.x + threadIdx.x);
///   const auto eight = heddle::thread::packet<__half>::load(x + first);
///   float values[8];
///   for (int i = 0; i < 8; ++i) values[i] = 2 * heddle::convert<float>(eight[i]);
///   heddle::thread::pack<__half>(values).store(y + first);
/// }
/// ```
template <class T, int N = packet_size<T>>
class packet {
  static constexpr int bytes = N * sizeof(T);
  static_assert(detail::is_power_of_two(bytes), "heddle::thread::packet: N * sizeof(T) must be a power of two");
  static_assert(std::is_trivially_copyable_v<T>, "heddle::thread::packet: T must be trivially copyable");

 public:
  static constexpr int size = N;  ///< the number of elements

  /// Reads from[0, N).
  static HEDDLE_DEVICE packet load(const T* from) {
    packet result;
#pragma unroll
    for (int i = 0; i < word_count; ++i) result.words_[i] = reinterpret_cast<const word*>(from)[i];
    return result;
  }

  /// For the edge of an array, or any layout: the first `used` of N elements that are `stride` apart, and then zeros.
  /// `aligned` promises that the stride is 1 and that the address suits load(); `used` may still be less
  /// than N. Replace the zeros before a maximum or a softmax.
  static HEDDLE_DEVICE packet load_some(const T* from, index_t stride, int used, bool aligned) {
    if (aligned && used >= N) return load(from);
    packet result;
#pragma unroll
    for (int i = 0; i < N; ++i, from += stride) {
      if (i < used) result.set(i, *from);
    }
    return result;
  }

  /// Writes to[0, N).
  HEDDLE_DEVICE void store(T* to) const {
#pragma unroll
    for (int i = 0; i < word_count; ++i) reinterpret_cast<word*>(to)[i] = words_[i];
  }

  /// The counterpart of load_some: writes only the first `used` elements.
  HEDDLE_DEVICE void store_some(T* to, index_t stride, int used, bool aligned) const {
    if (aligned && used >= N) {
      store(to);
      return;
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
      if (i < used) to[i * stride] = (*this)[i];
    }
  }

  /// A store to global memory that is first in line to leave the caches.
  HEDDLE_DEVICE void store_streaming(T* to) const {
#pragma unroll
    for (int i = 0; i < word_count; ++i) __stcs(reinterpret_cast<word*>(to) + i, words_[i]);
  }

  /// Element i. The packet stays in registers only if i is a constant once loops are unrolled.
  HEDDLE_DEVICE T operator[](int i) const {
    T item;
    if constexpr (sizeof(T) == 2 && N > 1) {
      // Reading half a register would make the compiler keep each element in one of its own.
      unsigned pair = 0;
      memcpy(&pair, reinterpret_cast<const char*>(words_) + i / 2 * sizeof pair, sizeof pair);
      const auto bits = static_cast<unsigned short>(pair >> (i % 2 * 16));
      memcpy(static_cast<void*>(&item), &bits, sizeof item);
    } else {
      memcpy(static_cast<void*>(&item), reinterpret_cast<const char*>(words_) + i * sizeof(T), sizeof(T));
    }
    return item;
  }

  /// Replaces element i, which should be a constant, as for reading.
  HEDDLE_DEVICE void set(int i, T item) { memcpy(reinterpret_cast<char*>(words_) + i * sizeof(T), &item, sizeof(T)); }

 private:
  using word = detail::word_t<detail::smaller(bytes, packet_bytes)>;
  static constexpr int word_count = detail::larger<int>(bytes / sizeof(word), 1);

  word words_[word_count] = {};
};

/// packet::load_some in two steps, so that the loads of several packets overlap whatever their alignment.
///
/// The constructor starts the loads, and get() waits for them. Adjacent 16-bit elements move in 32-bit words, but no
/// byte outside them is read. One thread calls; there is no shared storage and no barrier.
///
/// @tparam T, N As for a packet.
///
/// ```cpp
/// #include <heddle/thread/packet.cuh>
///
/// // Adds the first few of eight halves from two rows of any alignment.
/// __global__ void add_rows(const __half* a, const __half* b, int used, float* y) {
///   const heddle::thread::pending_packet<__half> of_a(a, 1, used, false);
///   const heddle::thread::pending_packet<__half> of_b(b, 1, used, false);
///   const auto first = of_a.get();
///   const auto second = of_b.get();
///   for (int i = 0; i < 8; ++i) y[i] = heddle::convert<float>(first[i]) + heddle::convert<float>(second[i]);
/// }
/// ```
template <class T, int N = packet_size<T>>
class pending_packet {
  static constexpr bool pairs_up = sizeof(T) == 2 && N > 1;

 public:
  pending_packet() = default;

  /// As for load_some, with `used` from 0 to N.
  HEDDLE_DEVICE pending_packet(const T* from, index_t stride, int used, bool aligned) {
    if constexpr (pairs_up) {
      if (stride != 1 || (aligned && used == N)) {
        const auto whole = packet<T, N>::load_some(from, stride, used, aligned);
        memcpy(static_cast<void*>(&body_), &whole, sizeof whole);
        return;
      }
      const auto* halves = reinterpret_cast<const unsigned short*>(from);
      has_head_ = used > 0 && !detail::is_aligned(from, sizeof(unsigned));
      rest_ = used - int{has_head_};
      if (has_head_) head_ = *halves++;
#pragma unroll
      for (int i = 0; i < N / 2; ++i) {
        if (2 * i + 1 < rest_) body_.set(i, reinterpret_cast<const unsigned*>(halves)[i]);
      }
      if (rest_ % 2 != 0) tail_ = halves[rest_ - 1];
    } else {
      body_ = packet<T, N>::load_some(from, stride, used, aligned);
    }
  }

  /// The loaded elements, with zeros after the first `used`.
  [[nodiscard]] HEDDLE_DEVICE packet<T, N> get() const {
    if constexpr (pairs_up) {
      unsigned words[N / 2];
      unsigned before = head_ << 16;
#pragma unroll
      for (int i = 0; i < N / 2; ++i) {
        const unsigned word = 2 * i + 1 == rest_ ? tail_ : body_[i];
        words[i] = __funnelshift_l(before, word, has_head_ ? 16 : 0);
        before = word;
      }
      packet<T, N> result;
      memcpy(static_cast<void*>(&result), words, sizeof result);
      return result;
    } else {
      return body_;
    }
  }

 private:
  std::conditional_t<pairs_up, packet<unsigned, detail::larger(N / 2, 1)>, packet<T, N>> body_;
  unsigned head_ = 0, tail_ = 0;
  int rest_ = 0;  ///< elements after the head, if they were loaded as words
  bool has_head_ = false;
};

/// N values rounded to T, as a packet. Floats become 16-bit values two at a time.
template <class T, class Real, int N>
HEDDLE_DEVICE packet<T, N> pack(const Real (&values)[N]) {
  packet<T, N> result;
  if constexpr (detail::is_16_bit<T> && N % 2 == 0) {
    unsigned words[N / 2];
#pragma unroll
    for (int i = 0; i < N; i += 2) {
      words[i / 2] = detail::pack_pair<T>(convert<float>(values[i]), convert<float>(values[i + 1]));
    }
    memcpy(static_cast<void*>(&result), words, sizeof result);
  } else {
#pragma unroll
    for (int i = 0; i < N; ++i) result.set(i, convert<T>(values[i]));
  }
  return result;
}

/// Starts a copy of N elements, aligned as a packet, from global to shared memory. From sm_80, one of 4, 8 or 16 bytes
/// is a `cp.async`, which takes no registers; any other is a plain load and store.
///
/// ```cpp
/// #include <heddle/thread/packet.cuh>
///
/// // 128 threads reverse 512 floats that start on 16 bytes.
/// __global__ void reverse(const float* x, float* y) {
///   alignas(16) __shared__ float tile[512];
///   heddle::thread::copy_async<4>(tile + 4 * threadIdx.x, x + 4 * threadIdx.x);
///   heddle::thread::wait_for_copies();
///   __syncthreads();
///   for (int i = threadIdx.x; i < 512; i += 128) y[i] = tile[511 - i];
/// }
/// ```
template <int N, class T>
HEDDLE_DEVICE void copy_async(T* to, const T* from) {
  constexpr int bytes = N * sizeof(T);
  if constexpr (bytes == 4 || bytes == 8 || bytes == 16) {
    __pipeline_memcpy_async(to, from, bytes);
  } else {
    packet<T, N>::load(from).store(to);
  }
}

/// As copy_async, for the first `used` of N elements of 4, 8 or 16 bytes in all. The others become zeros.
///
/// If none are used, `from` may point anywhere. If any are, compute-sanitizer's memcheck wants all N to be allocated.
template <int N, class T>
HEDDLE_DEVICE void copy_some_async(T* to, const T* from, int used) {
  if constexpr (detail::has_async_copies && N == 1 && sizeof(T) < packet_bytes) {
    detail::copy_if_or_zero<sizeof(T)>(to, from, used != 0);
  } else if constexpr (detail::has_async_copies) {
    detail::copy_or_zero<N * sizeof(T)>(to, from, used * static_cast<int>(sizeof(T)));
  } else {
    packet<T, N>::load_some(from, 1, used, true).store(to);
  }
}

/// Waits for this thread's copy_async calls. Other threads see the data after a barrier.
HEDDLE_DEVICE void wait_for_copies() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
}

}  // namespace heddle::thread
