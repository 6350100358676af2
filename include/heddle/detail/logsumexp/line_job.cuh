#pragma once

#include <heddle/block/staged_box.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/detail/logsumexp/line_teams.cuh>

namespace heddle::detail {

/// A box's numbers along [batch, outer, length, inner].
struct box_number {
  index_t batch;
  unsigned outer, along, inner;
};

/// Where an array's boxes start.
struct box_offsets {
  axis_group batch;
  std::uint64_t outer, along, inner;  ///< from one box to the next

  HEDDLE_DEVICE index_t operator()(const box_number& at) const {
    return (at.batch > 0 ? batch(at.batch) : 0) +
           static_cast<index_t>(at.outer * outer + at.along * along + at.inner * inner);
  }
};

struct staged_array {
  const void* data;
  box_offsets offsets;
  block::box_plan plan;
  int start;  ///< in shared memory
};

/// How many boxes there are along an axis, and their extents.
struct box_axis {
  unsigned boxes;
  int size, last_size;

  box_axis() = default;
  box_axis(index_t extent, int size)
      : boxes(static_cast<unsigned>(ceil_div<index_t>(extent, size))),
        size(size),
        last_size(static_cast<int>((extent - 1) % size + 1)) {}

  [[nodiscard]] HEDDLE_DEVICE int size_of(unsigned box) const { return box + 1 < boxes ? size : last_size; }
};

/// All that the kernels need but the pass, so that one function works it out for every type.
struct line_job {
  staged_array inputs[2], output;
  box_offsets rows;  ///< these give a line's number
  index_t length;
  index_t outer_rows, inner_rows;
  box_axis outer, along, inner;
  unsigned steps, parts, cluster;
  divisor32 by_cluster, by_inner_boxes, by_parts, by_outer_boxes, by_box_inner;
  line_teams teams;
  bool takes_packets;             ///< whether the lines are contiguous, and aligned alike in all the arrays
  int team_slots, cluster_slots;  ///< in shared memory

  /// A block's box, with its part of the lines for `along`. A cluster's blocks are adjacent, and otherwise those that
  /// take the same positions are.
  [[nodiscard]] HEDDLE_DEVICE box_number box_of(index_t first_batch, unsigned block) const {
    const auto [in_strips, rank] = by_cluster.divide(block);
    const auto [in_parts, inner_box] = by_inner_boxes.divide(in_strips);
    const auto [in_slabs, part] = by_parts.divide(in_parts);
    const auto [batch, outer_box] = by_outer_boxes.divide(in_slabs);
    return {first_batch + batch, outer_box, rank + part, inner_box};
  }
};

template <class T>
HEDDLE_DEVICE T* shared_at(int start) {
  return reinterpret_cast<T*>(&block::dynamic_storage<char>() + start);
}

}  // namespace heddle::detail
