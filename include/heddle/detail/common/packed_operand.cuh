#pragma once

#include <heddle/block/main_loop.cuh>
#include <heddle/detail/common/dependent_launch.cuh>

namespace heddle::detail {

/// An operand that cannot be read at full speed is copied first, if more tiles than this would read it.
inline constexpr int most_slow_reads = 2;

inline constexpr int pack_threads = 512;

template <class Tile, class T>
static __global__ void __launch_bounds__(pack_threads)
    pack_kernel(const __grid_constant__ block::tile_source<T> source, Tile* tiles, index_t count, int steps) {
  wait_for_previous_kernel();
  launch_dependents();
  for (index_t i = blockIdx.x; i < count; i += gridDim.x) {
    block::tile_copy<Tile>::by_block(tiles[i], source, {static_cast<int>(i / steps), static_cast<int>(i % steps)});
  }
}

/// A loop's B, whose elements have type T. It is packed into ready tiles if that is not the loop's type, or if it is
/// unaligned or must be split, and A has many rows.
template <class Loop, class T>
class HEDDLE_PER_MODULE packed_operand {
  using operand = typename Loop::a_tile::element;
  static constexpr bool is_same_type = std::is_same_v<operand, T>;

 public:
  using tile = typename Loop::product::b_tile;

  packed_operand(gpu_context& call, const block::tile_source<T>& b, index_t a_rows, bool is_required)
      : original(b),
        steps(block::tile_source<operand>::of_tiles(b, static_cast<tile*>(nullptr)).steps()),
        count(is_wanted(b, a_rows) ? ceil_div<index_t>(b.rows(), tile::rows) * steps : 0),
        memory_(is_required ? call.scratch<char>(count * sizeof(tile))
                            : call.optional_scratch<char>(count * sizeof(tile))) {}

  [[nodiscard]] bool is_packed() const { return memory_ != nullptr; }
  [[nodiscard]] tile* tiles() const { return reinterpret_cast<tile*>(memory_.get()); }

  [[nodiscard]] block::tile_source<operand> source() const {
    if constexpr (is_same_type) {
      if (!is_packed()) return original;
    }
    return block::tile_source<operand>::of_tiles(original, tiles());
  }

  block::tile_source<T> original;
  int steps;
  index_t count;

 private:
  static bool is_wanted(const block::tile_source<T>& b, index_t a_rows) {
    const bool is_slow = !std::is_same_v<typename tile::element, T> || !b.is_aligned();
    return !is_same_type || (is_slow && a_rows > most_slow_reads * Loop::rows);
  }

  std::unique_ptr<char[], gpu_context::scratch_deleter> memory_;
};

template <class Loop, class T>
static void pack(gpu_context& call, const packed_operand<Loop, T>& b) {
  if (!b.is_packed()) return;
  call.launch(pack_kernel<typename Loop::product::b_tile, T>, dependent(call, {b.count, pack_threads}), b.original,
              b.tiles(), b.count, b.steps);
}

}  // namespace heddle::detail
