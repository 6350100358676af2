#pragma once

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

/// How a key's bits are shared between the set and the curve. Fewer points need fewer, which spares the sort passes.
struct curve_keys {
  curve_keys(index_t points, index_t sets, index_t columns)
      : dimensions(static_cast<int>(larger<index_t>(columns, 1))) {
    const int set_bits = bits_for(sets);
    // Enough for the usual set to be a line or a cluster in a void, and for one set to have all points.
    const int wanted = larger(bits_for(points / larger<index_t>(sets, 1)) + 2, bits_for(points) / dimensions + 5);
    const int for_passes = (round_up(set_bits + wanted * dimensions, 8) - set_bits) / dimensions;
    levels = smaller(smaller(for_passes, (63 - set_bits) / dimensions), 31);
    max_key = (std::uint64_t{1} << (set_bits + levels * dimensions)) - 1;
  }

  int dimensions, levels = 0;
  std::uint64_t max_key = 0;

 private:
  static int bits_for(index_t count) {
    int bits = 0;
    while (index_t{1} << bits < count) ++bits;
    return bits;
  }
};

/// Step on each point. One that is in no set gets the least or the greatest key, and so the stable sort leaves it where
/// it is. One that is not finite goes to its set's end.
template <class T>
struct write_key {
  using real = accumulator_t<T>;

  spatial_points<T> points;
  const indexed_set* sets;
  curve_keys bits;
  std::uint64_t* keys;
  int* order;

  HEDDLE_HOST_DEVICE void operator()(index_t at) const {
    const index_t set = points.sets.last_before(at);
    const int curve_bits = bits.levels * bits.dimensions;
    const std::uint64_t last = (std::uint64_t{1} << curve_bits) - 1;
    std::uint64_t key = at < points.sets[set] ? 0 : last;
    if (points.sets.holds(set, at)) {
      real position[3];
      cell_shift wraps;
      points.load(at, position);
      sets[set].cell.wrap(position, wraps);
      const auto side = static_cast<double>(1U << bits.levels);
      std::uint32_t cell[3];
      bool is_finite = true;
      HEDDLE_UNROLL
      for (int k = 0; k < 3; ++k) {
        const double along = ((position[k] - sets[set].centre[k]) * sets[set].inverse_side + 0.5) * side;
        cell[k] = static_cast<std::uint32_t>(std::fmin(std::fmax(along, 0.), side - 1));
        is_finite = is_finite && std::isfinite(position[k]);
      }
      if (is_finite) key = hilbert_key(cell, bits.dimensions, bits.levels);
    }
    keys[at] = static_cast<std::uint64_t>(set) << curve_bits | key;
    order[at] = static_cast<int>(at);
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
