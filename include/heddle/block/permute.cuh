#pragma once

#include <heddle/arch/lane.cuh>
#include <heddle/thread/packet.cuh>

namespace heddle::block {

/// Permutes a tile of elements through shared memory, so that both the reads and the writes are coalesced.
///
/// They are 16 bytes wide where their addresses allow. All threads of a one-dimensional block of any size call each
/// member, with the same arguments. Each member says which barriers it has.
///
/// @tparam T A trivially copyable type that is aligned to its size, of 1 to 16 bytes.
/// @tparam Capacity The most elements in a tile. With 0, the length is chosen at run time: the storage then comes last
///   in dynamic shared memory, and has storage_bytes().
///
/// ```cpp
/// #include <heddle/block/permute.cuh>
///
/// // Each block applies one permutation to a row of 1000 floats.
/// __global__ void permute_rows(const float* x, const int* sources, float* y) {
///   using mover = heddle::block::permute<float, 1000>;
///   __shared__ mover::storage shared;
///   mover row(shared);
///   row.load(x + blockIdx.x * 1000, 1000);
///   row.store(y + blockIdx.x * 1000, sources, 1000);
/// }
/// ```
template <class T, int Capacity = 0>
class permute {
  static_assert(alignof(T) == sizeof(T) && sizeof(T) <= packet_bytes,
                "heddle::block::permute: T must be aligned to its size, of at most 16 bytes");
  static constexpr int wide = packet_size<T>;

 public:
  /// Shared memory for the tile. It is free again when a store returns.
  class storage {
    alignas(packet_bytes) unsigned char bytes_[(Capacity + wide) * sizeof(T)];
  };

  /// The shared memory that a tile of so many elements takes.
  static HEDDLE_HOST_DEVICE constexpr std::size_t storage_bytes(index_t length) {
    return detail::round_up<index_t>(length + wide, wide) * sizeof(T);
  }

  /// Keeps its tile in that storage.
  HEDDLE_DEVICE explicit permute(storage& shared) : permute(reinterpret_cast<T*>(&shared)) {}

  /// Keeps its tile in any shared memory that is aligned to 16 bytes, and 16 bytes longer than the tile.
  HEDDLE_DEVICE explicit permute(T* shared) : storage_(shared), tile_(shared) {}

  /// Where the last load put its elements: in the storage, aligned as they were in global memory.
  [[nodiscard]] HEDDLE_DEVICE T* tile() const { return tile_; }

  /// Starts to copy from[0, count) to the front of the tile. No barrier: the caller may prepare `sources` meanwhile.
  HEDDLE_DEVICE void load(const T* from, int count) {
    tile_ = storage_ + misalignment(from);
    for_each_run(from, count,
                 [&](auto width, int i) { thread::copy_async<decltype(width)::value>(tile_ + i, from + i); });
  }

  /// Ends the load, with a barrier, for a caller who reads the tile itself.
  HEDDLE_DEVICE void wait() const {
    thread::wait_for_copies();
    __syncthreads();
  }

  /// to[i] = tile[i] for i < count, after a barrier of the caller's. It ends with a barrier.
  HEDDLE_DEVICE void store(T* to, int count) const {
    if (misalignment(to) == tile_ - storage_) {
      for_each_run(to, count, [&](auto width, int i) {
        thread::packet<T, decltype(width)::value>::load(tile_ + i).store(to + i);
      });
    } else {
#pragma unroll 4
      for (int i = detail::thread_id(); i < count; i += threads()) to[i] = tile_[i];
    }
    __syncthreads();
  }

  /// to[i] = tile[sources[i]] for i < count. `sources` are integers, aligned to 16 bytes, and may repeat.
  /// It starts and ends with a barrier.
  template <class Source>
  HEDDLE_DEVICE void store(T* to, const Source* sources, int count) const {
    wait();
    const int packed = misalignment(to) == 0 ? count - count % wide : 0;
#pragma unroll 2
    for (int i = detail::thread_id() * wide; i < packed; i += threads() * wide) {
      const auto places = thread::packet<Source, wide>::load(sources + i);
      thread::packet<T> items;
#pragma unroll
      for (int k = 0; k < wide; ++k) items.set(k, tile_[places[k]]);
      items.store(to + i);
    }
    // Each warp's single elements start on a sector, so that they fill whole ones.
    const int lead = static_cast<int>(reinterpret_cast<std::uintptr_t>(to + packed) % detail::sector_bytes / sizeof(T));
    int i = packed + detail::thread_id() - lead;
    while (i < packed) i += threads();
    // Sources in global memory could not be read past a store, so several are read first.
    constexpr int in_flight = 16;
#pragma unroll 1
    for (; i + (in_flight - 1) * threads() < count; i += in_flight * threads()) {
      Source places[in_flight];
#pragma unroll
      for (int k = 0; k < in_flight; ++k) places[k] = sources[i + k * threads()];
#pragma unroll
      for (int k = 0; k < in_flight; ++k) to[i + k * threads()] = tile_[places[k]];
    }
#pragma unroll 1
    for (; i < count; i += threads()) to[i] = tile_[sources[i]];
    __syncthreads();
  }

 private:
  static HEDDLE_DEVICE int threads() { return static_cast<int>(blockDim.x); }

  static HEDDLE_DEVICE int misalignment(const T* global) {
    return static_cast<int>(reinterpret_cast<std::uintptr_t>(global) % packet_bytes / sizeof(T));
  }

  /// Deals out global[0, count) as visit(width, i): whole packets, and single elements at both ends.
  template <class Visit>
  static HEDDLE_DEVICE void for_each_run(const T* global, int count, Visit visit) {
    const int head = detail::smaller((wide - misalignment(global)) % wide, count);
    const int packed = (count - head) / wide * wide;
    for (int i = detail::thread_id() * wide; i < packed; i += threads() * wide) {
      visit(std::integral_constant<int, wide>{}, head + i);
    }
#pragma unroll 1
    for (int i = detail::thread_id(); i < count - packed; i += threads()) {
      visit(std::integral_constant<int, 1>{}, i < head ? i : i + packed);
    }
  }

  T* storage_;
  T* tile_;
};

}  // namespace heddle::block
