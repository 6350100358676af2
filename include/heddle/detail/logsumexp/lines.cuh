#pragma once

#include <heddle/core/folded.cuh>

namespace heddle::detail {

/// The arrays of one shape that a pass goes along: its inputs, and then its output if it maps.
struct line_arrays {
  static constexpr int most = 3;

  argument views[most];
  int count = 0;
  int axis;

  line_arrays(std::initializer_list<argument> all, int axis) : axis(axis) {
    for (const argument& each : all) views[count++] = each;
  }

  [[nodiscard]] index_t length() const { return views[0].extents[axis]; }
  [[nodiscard]] index_t lines() const { return views[0].extents.without(axis).size(); }
};

/// The same arrays as [batch..., outer, length, inner], so that a box of the last three axes is contiguous in each as
/// far as may be. One more view has the lines' row-major numbers for offsets.
struct boxed_arrays {
  argument views[line_arrays::most + 1];
  int count;

  HEDDLE_OUTLINE explicit boxed_arrays(const line_arrays& of) : count(of.count) {
    struct axis {
      index_t extent = 1;
      index_t stride[line_arrays::most + 1] = {};
    };
    const auto axis_at = [&](int place, index_t lines_after) {
      axis result{of.views[0].extents[place]};
      for (int k = 0; k < count; ++k) result.stride[k] = of.views[k].stride[place];
      result.stride[count] = lines_after;
      return result;
    };

    // The other axes, fastest first. The last array is the output, or the only input, so it is seldom broadcast.
    axis others[max_rank];
    int rank = 0;
    index_t lines_after = 1;
    for (int place = of.views[0].extents.rank - 1; place >= 0; --place) {
      if (place == of.axis || of.views[0].extents[place] == 1) continue;
      const axis next = axis_at(place, lines_after);
      lines_after *= next.extent;
      bool merges = rank > 0;
      for (int k = 0; merges && k <= count; ++k) {
        merges = next.stride[k] == others[rank - 1].stride[k] * others[rank - 1].extent;
      }
      if (merges) {
        others[rank - 1].extent *= next.extent;
      } else {
        others[rank++] = next;
      }
    }
    // Moves an array's fastest axis to `place`, unless it is already before that.
    const auto bring = [&](int k, int place) {
      int best = place;
      for (int at = 0; at < rank; ++at) {
        const auto distance = [&](int of_axis) { return static_cast<std::uint64_t>(others[of_axis].stride[k] - 1); };
        if (distance(at) < distance(best)) best = at;
      }
      if (best > place) std::swap(others[place], others[best]);
    };
    if (rank > 1) bring(0, 0);
    for (int k = 1; k < count && rank > 2; ++k) bring(k, 1);

    rank = larger(rank, 2);
    const axis along = axis_at(of.axis, 0);
    for (int k = 0; k <= count; ++k) {
      if (k < count) views[k] = of.views[k];
      views[k].extents.rank = rank + 1;
      for (int place = 0; place <= rank; ++place) {
        const axis& next = place == 1 ? along : others[larger(place - 1, 0)];
        views[k].extents.extent[rank - place] = next.extent;
        views[k].stride[rank - place] = next.stride[k];
      }
    }
  }

  /// Of one of the last three axes.
  [[nodiscard]] index_t extent(int axis) const { return views[0].extents[axis - 3]; }
  [[nodiscard]] index_t stride(int k, int axis) const { return views[k].stride[views[k].extents.rank - 3 + axis]; }
  [[nodiscard]] axis_group batch(int k) const { return {views[k], 0, views[k].extents.rank - 3}; }
};

}  // namespace heddle::detail
