#pragma once

#include <cuda_runtime.h>

#include <heddle/arch/memory.cuh>

// The functions are static, so that link-time optimisation cannot give a kernel those of another architecture.

namespace heddle::cluster {

/// The most blocks that every GPU with clusters allows in one.
inline constexpr int most_blocks = 8;

/// How many blocks this one's cluster has.
///
/// In a launch without clusters, and in code for a GPU before sm_90, each block is a cluster of one. The grid is
/// one-dimensional, for all functions of this header.
static HEDDLE_DEVICE int size() {
#if __CUDA_ARCH__ >= 900
  return static_cast<int>(__clusterSizeInBlocks());
#else
  return 1;
#endif
}

/// This block's place in its cluster, from 0 to size() - 1.
static HEDDLE_DEVICE int rank() {
#if __CUDA_ARCH__ >= 900
  return static_cast<int>(__clusterRelativeBlockRank());
#else
  return 0;
#endif
}

/// A barrier for all threads of the cluster, after which each sees what the others wrote before it.
static HEDDLE_DEVICE void sync() {
#if __CUDA_ARCH__ >= 900
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
#else
  __syncthreads();
#endif
}

/// The barrier with which all threads end the kernel, once they have used what they read.
///
/// No block may end while another still reads its shared memory. Unlike sync(), it does not wait for their writes.
static HEDDLE_DEVICE void leave() {
#if __CUDA_ARCH__ >= 900
  __cluster_barrier_arrive_relaxed();
  __cluster_barrier_wait();
#endif
}

/// What the block of that rank holds at the place where this block has `own`, in shared memory.
///
/// Any thread may call, after a sync() that follows the other block's write. There is no barrier.
///
/// @tparam T A trivially copyable type.
///
/// ```cpp
/// #include <heddle/block/cluster.cuh>
///
/// // Each block of 256 threads gets the row of the next block in its cluster.
/// __global__ void rotate_rows(const float* x, float* y) {
///   namespace cluster = heddle::cluster;
///   __shared__ float own[256];
///   own[threadIdx.x] = x[blockIdx.x * 256 + threadIdx.x];
///   cluster::sync();
///   y[blockIdx.x * 256 + threadIdx.x] = cluster::read(own + threadIdx.x, (cluster::rank() + 1) % cluster::size());
///   cluster::leave();
/// }
/// ```
template <class T>
static HEDDLE_DEVICE T read(const T* own, [[maybe_unused]] int rank) {
#if __CUDA_ARCH__ >= 900
  return *static_cast<const T*>(__cluster_map_shared_rank(own, rank));
#else
  return *own;
#endif
}

}  // namespace heddle::cluster
