#pragma once

#include <cuda_runtime.h>

#include <heddle/arch/memory.cuh>

// A thread block cluster, whose blocks read each other's shared memory. Eight of them hold 1.8 MB on an H100. The grid
// is one-dimensional. In a launch without clusters, and in code for a GPU before sm_90, each block is a cluster of one.
//
//     own[threadIdx.x] = x[cluster::rank() * 256 + threadIdx.x];
//     cluster::sync();
//     const float next = cluster::read(own + threadIdx.x, (cluster::rank() + 1) % cluster::size());
//     y[cluster::rank() * 256 + threadIdx.x] = next;
//     cluster::leave();
//
// The functions are static, so that link-time optimisation cannot give a kernel those of another architecture.

namespace heddle::cluster {

/// The most blocks that every GPU with clusters allows in one.
inline constexpr int most_blocks = 8;

/// How many blocks this one's cluster has.
static HEDDLE_DEVICE int size() {
#if __CUDA_ARCH__ >= 900
  return static_cast<int>(__clusterSizeInBlocks());
#else
  return 1;
#endif
}

/// This block's place among them.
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
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
#else
  __syncthreads();
#endif
}

/// No block may end while another still reads it, so all threads call this last, once they have used what they read.
/// Unlike sync(), it does not wait for their writes.
static HEDDLE_DEVICE void leave() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
#endif
}

/// What the block of that rank holds at the place where this block has `own`, in shared memory. Any thread may call. T
/// is trivially copyable.
template <class T>
static HEDDLE_DEVICE T read(const T* own, [[maybe_unused]] int rank) {
#if __CUDA_ARCH__ >= 900
  return *static_cast<const T*>(__cluster_map_shared_rank(own, rank));
#else
  return *own;
#endif
}

}  // namespace heddle::cluster
