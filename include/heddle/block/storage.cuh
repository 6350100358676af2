#pragma once

#include <cstddef>

#include <heddle/arch/memory.cuh>

namespace heddle::block {

/// The dynamic shared memory to ask for at the launch of a kernel that calls `dynamic_storage<Storage>()`.
template <class Storage>
HEDDLE_HOST_DEVICE constexpr std::size_t dynamic_storage_bytes() {
  return sizeof(Storage) + (alignof(Storage) > packet_bytes ? alignof(Storage) : 0);
}

/// The start of the block's dynamic shared memory as a Storage, aligned as that type needs.
///
/// Unlike a `__shared__` variable, it may be larger than 48 KB. Any thread may call, and all get the same object. There
/// is no barrier.
///
/// A piece that uses shared memory has a member type `storage`, and takes a reference to one as its first argument.
/// That type carries its alignment, needs no initialising, and is trivial. So it may be a `__shared__` variable, a
/// member of a struct or union that is one, or lie here. Each piece says when its storage is free again.
///
/// @tparam Storage A piece's `storage`, or any trivial type.
///
/// ```cpp
/// #include <heddle/block/storage.cuh>
///
/// using table = float[16384];
///
/// __global__ void reverse(float* x) {
///   table& shared = heddle::block::dynamic_storage<table>();
///   for (int i = threadIdx.x; i < 16384; i += blockDim.x) shared[i] = x[i];
///   __syncthreads();
///   for (int i = threadIdx.x; i < 16384; i += blockDim.x) x[i] = shared[16383 - i];
/// }
///
/// void launch(float* x) {
///   constexpr int bytes = heddle::block::dynamic_storage_bytes<table>();
///   cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
///   reverse<<<1, 256, bytes>>>(x);
/// }
/// ```
template <class Storage>
HEDDLE_DEVICE Storage& dynamic_storage() {
  extern __shared__ uint4 dynamic_shared_words[];
  char* start = reinterpret_cast<char*>(dynamic_shared_words);
  if constexpr (alignof(Storage) > packet_bytes) start += -detail::shared_address(start) % unsigned{alignof(Storage)};
  return *reinterpret_cast<Storage*>(start);
}

}  // namespace heddle::block
