#pragma once

#include <cuda/std/bit>

#include <heddle/detail/common/point_sets.cuh>
#include <heddle/detail/common/sort.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/functors/spatial_index.cuh>

// Sorts the points of each set along a Hilbert curve. The order decides only how fast a search is.

namespace heddle::detail {

/// The place of a cell along the Hilbert curve through a grid of 2^levels cells a side, after J. Skilling, "Programming
/// the Hilbert curve" (2004). Each level reflects and exchanges the axes of those below it.
template <int Dimensions>
HEDDLE_HOST_DEVICE std::uint64_t hilbert_key(std::uint32_t (&cell)[3], int levels) {
  std::uint64_t key = 0;
  HEDDLE_NO_UNROLL
  for (std::uint32_t level = 1U << levels >> 1; level > 0; level >>= 1) {
    const std::uint32_t below = level - 1;
    key <<= Dimensions;
    HEDDLE_UNROLL
    for (int k = 0; k < Dimensions; ++k) {
      const bool is_set = (cell[k] & level) != 0;
      const std::uint32_t differ = is_set ? 0 : (cell[0] ^ cell[k]) & below;
      key |= is_set ? 1U << (Dimensions - 1 - k) : 0;
      cell[0] ^= is_set ? below : differ;
      cell[k] ^= differ;
    }
  }
  HEDDLE_UNROLL
  for (int shift = 1; shift < 64; shift *= 2) key ^= key >> shift;  // from the Gray code
  return key;
}

HEDDLE_HOST_DEVICE std::uint64_t hilbert_key(std::uint32_t (&cell)[3], int dimensions, int levels) {
  if (dimensions == 1) return cell[0];
  return dimensions == 2 ? hilbert_key<2>(cell, levels) : hilbert_key<3>(cell, levels);
}

/// Each point owns as many keys, and a set's curve fills those of its points. So a large set has a fine curve, however
/// many sets there are. Fewer points need fewer bits, which spares the sort passes.
class curve_keys {
 public:
  curve_keys(index_t points, index_t sets, index_t columns)
      : dimensions(static_cast<int>(larger<index_t>(columns, 1))) {
    // Enough for the usual set to be a line or a cluster in a void, and for one set to have all points. As many sets as
    // points tell nothing of their sizes.
    const int of_points = bits_for(points);
    const int of_usual = sets < points ? bits_for(points / larger<index_t>(sets, 1)) : of_points;
    const int wanted = larger(of_points - of_usual + (of_usual + 2) * dimensions, of_points + 5 * dimensions);
    const int bits = smaller(round_up(wanted + 1, 8), 64);
    each_ = smaller(bits - of_points, 63);
    max_key = ~std::uint64_t{0} >> (64 - bits);
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE std::uint64_t first_of(index_t point) const {
    return static_cast<std::uint64_t>(point) << each_;
  }

  /// The levels of the curve of a set.
  [[nodiscard]] HEDDLE_HOST_DEVICE int levels_for(index_t size) const {
    const int bits = each_ + cuda::std::bit_width(static_cast<unsigned>(size)) - 1;
    return smaller(dimensions == 3 ? bits / 3 : bits >> (dimensions - 1), 31);
  }

  int dimensions;
  std::uint64_t max_key = 0;

 private:
  static int bits_for(index_t count) {
    return cuda::std::bit_width(static_cast<unsigned>(larger<index_t>(count, 1) - 1));
  }

  int each_ = 0;  ///< the bits of a point's keys
};

/// Step on each point. One that is in no set stays where it is, and one that is not finite goes to its set's end.
template <class T>
struct write_key {
  using real = accumulator_t<T>;

  spatial_points<T> points;
  const indexed_set* sets;
  curve_keys bits;
  std::uint64_t* keys;
  int* order;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const index_t set = points.sets.set_of(at);
    keys[at] = set >= 0 ? key_in_set(at, set) : bits.first_of(at);
    order[at] = static_cast<int>(at);
  }

  [[nodiscard]] HEDDLE_HOST_DEVICE std::uint64_t key_in_set(index_t at, index_t set) const {
    const int levels = bits.levels_for(points.sets[set + 1] - points.sets[set]);
    real position[3];
    cell_shift wraps;
    points.load(at, position);
    sets[set].cell.wrap(position, wraps);
    const auto side = static_cast<double>(1U << levels);
    std::uint32_t cell[3];
    bool is_finite = true;
    HEDDLE_UNROLL
    for (int k = 0; k < 3; ++k) {
      const double along = ((position[k] - sets[set].centre[k]) * sets[set].inverse_side + 0.5) * side;
      cell[k] = static_cast<std::uint32_t>(std::fmin(std::fmax(along, 0.), side - 1));
      is_finite = is_finite && std::isfinite(position[k]);
    }
    if (!is_finite) return bits.first_of(points.sets[set + 1]) - 1;
    return bits.first_of(points.sets[set]) + hilbert_key(cell, bits.dimensions, levels);
  }
};

/// The scratch that with_curve_order takes.
template <class Unused = void>
static index_t curve_order_bytes(gpu_context& call, index_t count) {
  constexpr index_t slack = 3 * gpu_context::scratch_alignment;
  return 2 * count * index_t{sizeof(std::uint64_t) + sizeof(int)} + slack +
         sort_workspace_bytes<std::uint64_t, int>(call, count);
}

/// Calls use(order) with the points' numbers along the curves of an index's sets, or with null unless `sorts`.
template <class Context, class T, class Use>
static void with_curve_order(Context& call, const spatial_points<T>& points, const indexed_set* sets, bool sorts,
                             const Use& use) {
  const index_t count = sorts && points.sets.sets > 0 ? points.size() : 0;
  const curve_keys bits(count, points.sets.sets, points.all.first.columns);
  const auto keys = call.template scratch<std::uint64_t>(2 * count);
  const auto order = call.template scratch<int>(2 * count);
  for_each_index(call, count, write_key<T>{points, sets, bits, keys.get(), order.get()});
  const int* const sorted = sort_pairs(call, keys.get(), order.get(), count, bits.max_key).second;
  if (call.ok()) use(count > 0 ? sorted : nullptr);
}

}  // namespace heddle::detail
