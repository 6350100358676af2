#pragma once

#include <optional>

#include <heddle/block/pipeline.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/block/tile_product.cuh>
#include <heddle/detail/common/dependent_launch.cuh>
#include <heddle/detail/gated_linear/panel_place.cuh>
#include <heddle/detail/gated_linear/register_norm.cuh>

// What the kernels for narrow rows and 16-bit arithmetic share. They run on Hopper. In such layers the norm and the
// epilogue cost more than the products, and a main loop's consumers, which keep in step, cannot hide their latency. So
// the weights stay in shared memory, and each warpgroup works on its own: it takes 64 rows into registers, normalises
// them there, and multiplies them by each chunk of the weights. A chunk is 64 outputs of the value and of the gate.
//
// A load waits for the stores before it, so in most of them a tile's first loads go ahead of the last stores of the
// tile before.
//
// Their loops are about as long as the instruction cache. So each has a version, IsWhole, for rows that come in whole
// packets, without the code for others. Those for the widest rows have only that.

namespace heddle::detail {

/// The most inputs that leave registers for four warpgroups, and for two. Three have room for those half-way between.
inline constexpr int narrow_inputs = 128;
inline constexpr int wide_inputs = 384;

inline constexpr int most_resident_chunks = 8;

/// Where a kernel is built without wgmma, its launch bound is one warp. That is how the host can tell.
template <int Warpgroups>
inline constexpr int resident_launch_bound = HEDDLE_HAS_WGMMA ? Warpgroups * warpgroup_size : warp_size;

struct resident_plan {
  int row_tiles;
  int chunks, chunks_per_block;
  grid size;  ///< blockIdx.x counts groups of chunks, and blockIdx.y shares of the rows
};

/// The plan for a kernel, unless this file lacks it or the chunks need more than `most_groups`.
template <int Warpgroups, class... Parameters>
std::optional<resident_plan> plan_resident(gpu_context& call, void (*kernel)(Parameters...), index_t positions,
                                           index_t chunks, int chunk_bytes, std::size_t other_bytes,
                                           int most_groups = INT32_MAX) {
  const device_state& device = call.device();
  const index_t row_tiles = ceil_div<index_t>(positions, 64);
  const int most_chunks =
      smaller((device.shared_bytes_per_block - static_cast<int>(other_bytes)) / chunk_bytes, most_resident_chunks);
  most_groups = smaller(most_groups, device.multiprocessors);
  if (row_tiles < 1 || row_tiles > INT32_MAX / 2 || chunks < 1 || chunks > index_t{most_chunks} * most_groups ||
      call.launch_bound(kernel) != Warpgroups * warpgroup_size)
    return {};
  // Blocks share out the chunks when those do not fit in one, or when the rows are too few to fill the device.
  const index_t to_fill = smaller<index_t>(Warpgroups * device.multiprocessors / row_tiles, most_groups);
  const int per_block = static_cast<int>(ceil_div(chunks, larger(ceil_div<index_t>(chunks, most_chunks), to_fill)));
  const int groups = ceil_div(static_cast<int>(chunks), per_block);
  const grid size{groups, Warpgroups * warpgroup_size, other_bytes + per_block * chunk_bytes, false,
                  static_cast<int>(smaller<index_t>(row_tiles, device.multiprocessors / groups))};
  return resident_plan{static_cast<int>(row_tiles), static_cast<int>(chunks), per_block, dependent(call, size)};
}

/// A thread's view of its block's work.
template <int Warpgroups>
class resident_block {
 public:
  // The shuffle tells the compiler that the warp's number is uniform.
  HEDDLE_DEVICE explicit resident_block(const resident_plan& plan)
      : warp(warp::permute(thread_id() / warp_size, 0)),
        first_chunk(static_cast<int>(blockIdx.x) * plan.chunks_per_block),
        chunks(smaller(plan.chunks_per_block, plan.chunks - first_chunk)),
        first_tile(warp / 4 * row_blocks() + static_cast<int>(blockIdx.y)),
        tile_step(Warpgroups * row_blocks()),
        tiles_(plan.row_tiles) {}

  /// Copies `count` parameters from `first` on, with zeros from `end` on. The threads take turns, so
  /// that the loads of several calls overlap.
  template <class Vector>
  HEDDLE_DEVICE void stage(float* to, const Vector& from, index_t first, index_t end, int count) {
    constexpr unsigned threads = Warpgroups * warpgroup_size;
#pragma unroll 1
    for (int k = static_cast<int>((thread_id() + 16 * threads - staged_) % threads); k < count; k += threads)
      to[k] = first + k < end ? from[first + k] : 0;
    staged_ += count;
  }

  template <int Inputs, class Input>
  HEDDLE_DEVICE void stage(norm_table<Inputs>& to, const Input& input) {
    stage(to.gamma, input.norm.gamma, 0, input.x.columns, Inputs);
    stage(to.beta, input.norm.beta, 0, input.x.columns, Inputs);
  }

  /// Asks L2 for a tile's rows of a view.
  template <class View, class Order>
  HEDDLE_DEVICE void prefetch(const View& view, const Order& order, int tile) const {
    if (warp % 4 == 0 && elect_one()) block::prefetch_rows(view, order.next_row(index_t{tile} * 64));
  }

  /// Ping-pong scheduling: these go around a tile's products. Left alone, two warpgroups fall into step, and neither's
  /// norm overlaps the other's products.
  HEDDLE_DEVICE void take_turn(int tile) const {
    if (Warpgroups == 2 && tile >= row_blocks()) ping_pong_wait(warp / 4);
  }
  HEDDLE_DEVICE void pass_turn(int tile) const {
    if (Warpgroups == 2 && tile + row_blocks() < tiles_) ping_pong_arrive(warp / 4);
  }

  int warp, first_chunk, chunks;
  int first_tile, tile_step;  ///< of this warpgroup

 private:
  static HEDDLE_DEVICE int row_blocks() { return static_cast<int>(gridDim.y); }

  int tiles_;
  unsigned staged_ = 0;
};

/// Tiles of weights that come in once. Each member takes a `list`, which calls its argument with (slot, tiles, source,
/// row tile, steps) for each run of tiles; slots are distinct, and below Slots.
template <class Tile, int Slots = most_resident_chunks>
class resident_weights {
  using ring = block::pipeline<Tile>;

 public:
  /// The whole block calls, and a barrier must follow before wait(). It may have one itself.
  template <class List>
  HEDDLE_DEVICE void start(const List& list, int warp, int warps) {
    bool is_left = false;
    list([&](int slot, Tile* tiles, const auto& source, int row_tile, int steps) {
      const ring own(barriers_[slot], tiles, steps, source);
      is_left = is_left || !own.uses_tma();
      if (slot % warps != warp || !elect_one()) return;
      own.initialize(1);
      typename ring::position at;
#pragma unroll 1
      for (int step = 0; step < steps && own.uses_tma(); ++step, at = own.next(at))
        own.fill_by_tma(at, source, {row_tile, step});
    });
    if (!is_left) return;
    __syncthreads();
    list([&](int slot, Tile* tiles, const auto& source, int row_tile, int steps) {
      const ring own(barriers_[slot], tiles, steps, source);
      typename ring::position at;
#pragma unroll 1
      for (int step = 0; step < steps && !own.uses_tma(); ++step, at = own.next(at)) {
        if constexpr (is_copied<decltype(source)>) {
          if ((slot * steps + step) % (warps / 4) == warp / 4) own.fill(at, source, {row_tile, step});
        } else {
          block::tile_copy<Tile>::by_block(tiles[step], source, {row_tile, step});
        }
      }
    });
    fence_async_proxy();
  }

  /// Each warp calls once, before its first product or its end.
  template <class List>
  HEDDLE_DEVICE void wait(const List& list) {
    list([&](int slot, Tile* tiles, const auto& source, int /*row_tile*/, int steps) {
      const ring own(barriers_[slot], tiles, steps, source);
      typename ring::position at;
#pragma unroll 1
      for (int step = 0; step < steps && is_copied<decltype(source)>; ++step, at = own.next(at))
        static_cast<void>(own.wait(at));
    });
  }

 private:
  template <class Source>
  static constexpr bool is_copied = std::is_same_v<std::decay_t<Source>, block::tile_source<typename Tile::element>>;

  typename ring::storage barriers_[Slots];
};

/// Starts sums = biases + a * the tiles, which are `steps` of them.
template <class Product, int Steps>
HEDDLE_DEVICE void start_layer(typename Product::sums& sums, const float* biases,
                               const typename Product::a_registers (&a)[Steps], const typename Product::b_tile* tiles,
                               int steps, bool is_transposed) {
  sums.zip([](float& sum, float bias) { sum = bias; }, biases);
  Product::start(sums, a, tiles, steps, is_transposed);
}

}  // namespace heddle::detail
