#pragma once

#include <cuda.h>

#include <heddle/arch/mbarrier.cuh>
#include <heddle/arch/wgmma.cuh>
#include <heddle/core/driver.cuh>

// Hopper's tensor memory accelerator (TMA), and the clusters of blocks to which it can multicast.

namespace heddle::detail {

#if __CUDA_ARCH__ == 900
constexpr bool has_tma = true;
#else
constexpr bool has_tma = false;
#endif

/// Plain sm_90 has the instruction too, but ptxas warns that it may be slow there.
constexpr bool has_multicast = HEDDLE_HAS_WGMMA != 0;

/// Describes `lines` contiguous lines of `length` elements, `pitch` bytes apart, in each of `batch` matrices that are
/// `batch_pitch` bytes apart. They are read in boxes of `box_lines` lines of 128 bytes, swizzled and padded with zeros.
/// Returns whether TMA can. It needs a current context.
HEDDLE_PER_MODULE HEDDLE_OUTLINE inline bool describe_lines(CUtensorMap& map, const void* data, int element_size,
                                                            index_t lines, index_t length, index_t pitch, index_t batch,
                                                            index_t batch_pitch, int box_lines) {
  constexpr index_t max_extent = index_t{1} << 30;  // a box's coordinates are ints, and may lie past the end
  if (lines == 1) pitch = round_up<index_t>(length * element_size, packet_bytes);
  if (smaller(lines, length) < 1 || larger(lines, length) > max_extent || pitch < length * element_size) return false;
  if (batch == 1) batch_pitch = pitch;
  if (batch < 1 || batch > max_extent || batch_pitch < 1 || batch_pitch % packet_bytes != 0) return false;
  if (pitch % packet_bytes != 0 || !is_aligned(data, packet_bytes)) return false;
  const CUtensorMapDataType wide = element_size == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32 : CU_TENSOR_MAP_DATA_TYPE_UINT64;
  const cuuint64_t extents[] = {static_cast<cuuint64_t>(length), static_cast<cuuint64_t>(lines),
                                static_cast<cuuint64_t>(batch)};
  const cuuint64_t strides[] = {static_cast<cuuint64_t>(pitch), static_cast<cuuint64_t>(batch_pitch)};
  const cuuint32_t box[] = {static_cast<cuuint32_t>(128 / element_size), static_cast<cuuint32_t>(box_lines), 1};
  const cuuint32_t steps[] = {1, 1, 1};
  return driver().encode_tensor_map(
             &map, element_size == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16 : wide, 3, const_cast<void*>(data), extents,
             strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

/// Starts to copy the box at (entry, line, position). With `multicasts`, it lands in both blocks of a cluster of two,
/// and counts at the barrier of each.
HEDDLE_DEVICE void load_box([[maybe_unused]] void* to, [[maybe_unused]] const CUtensorMap& map,
                            [[maybe_unused]] int entry, [[maybe_unused]] int line, [[maybe_unused]] int position,
                            [[maybe_unused]] mbarrier& landed, [[maybe_unused]] bool multicasts) {
#define HEDDLE_LOAD_BOX(mode, blocks)                                                                                  \
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes" mode                      \
               " [%0], [%1, {%2, %3, %6}], [%4]" blocks ";" ::"r"(shared_address(to)),                                 \
               "l"(&map), "r"(position), "r"(line), "r"(shared_address(&landed)), "h"(std::uint16_t{0b11}), "r"(entry) \
               : "memory")
#if HEDDLE_HAS_WGMMA
  if (multicasts) {
    HEDDLE_LOAD_BOX(".multicast::cluster", ", %5");
    return;
  }
#endif
#if __CUDA_ARCH__ == 900
  HEDDLE_LOAD_BOX("", "");
#else
  __trap();
#endif
#undef HEDDLE_LOAD_BOX
}

/// The same for contiguous bytes, whose addresses and number are multiples of 16.
HEDDLE_DEVICE void load_bytes([[maybe_unused]] void* to, [[maybe_unused]] const void* from, [[maybe_unused]] int bytes,
                              [[maybe_unused]] mbarrier& landed, [[maybe_unused]] bool multicasts) {
#define HEDDLE_LOAD_BYTES(mode, blocks)                                                                                \
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes" mode " [%0], [%1], %2, [%3]" blocks \
               ";" ::"r"(shared_address(to)),                                                                          \
               "l"(global_address(from)), "r"(bytes), "r"(shared_address(&landed)), "h"(std::uint16_t{0b11})           \
               : "memory")
#if HEDDLE_HAS_WGMMA
  if (multicasts) {
    HEDDLE_LOAD_BYTES(".multicast::cluster", ", %4");
    return;
  }
#endif
#if __CUDA_ARCH__ == 900
  HEDDLE_LOAD_BYTES("", "");
#else
  __trap();
#endif
#undef HEDDLE_LOAD_BYTES
}

/// True in one lane of a whole warp. Unlike a test of the lane's number, it lets the compiler use uniform registers.
HEDDLE_DEVICE bool elect_one() {
  unsigned is_elected = 0;
#if __CUDA_ARCH__ >= 900
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(is_elected));
#endif
  return is_elected != 0;
}

/// A barrier for the whole cluster, after which its blocks may use each other's mbarriers. From sm_90.
HEDDLE_DEVICE void sync_cluster() {
#if __CUDA_ARCH__ >= 900
  asm volatile("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::
                   : "memory");
#endif
}

}  // namespace heddle::detail
