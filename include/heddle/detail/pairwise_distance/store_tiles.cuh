#pragma once

#include <heddle/arch/registers.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/detail/common/tile_grid.cuh>
#include <heddle/detail/pairwise_distance/strips.cuh>

// The matrix of distances by direct differences, a tile to a block.

namespace heddle::detail {

template <class Pairs, class Tile, class D, class Epilogue, int Run>
static __global__ void __launch_bounds__(distance_threads,
                                         min_blocks_per_sm(distance_blocks<typename Pairs::real, Tile>))
    store_distances_kernel(const __grid_constant__ Pairs pairs, const __grid_constant__ matrix_set<D> d,
                           const __grid_constant__ Epilogue epilogue, tile_grid<Tile::first, Tile::second> tiles) {
  using tile = block::distance_tile<typename Pairs::real, Tile::first, Tile::second, Run>;
  auto& shared = block::dynamic_storage<typename tile::storage>();
  for (index_t t = blockIdx.x; t < tiles.size(); t += gridDim.x) {
    typename tile::distances own;
    auto at = tiles[t];
    tile::compute(shared, pairs.p[at.b].from(at.i, 0), pairs.q[at.b].from(at.j, 0), pairs.metric, own);
    at = tiles[opaque_add(t, 0)];  // again, so that it holds no registers meanwhile
    tile::store(d[at.b].from(at.i, at.j), own, [&](int row, int column, typename Pairs::real distance) {
      return call_on_device(epilogue, at.b, at.i + row, at.j + column, distance);
    });
  }
}

/// d's rows must align to Run elements.
template <int Run, class Pairs, class Tile, class D, class Epilogue>
static void store_tiles(gpu_context& call, const Pairs& pairs, Tile /*tile*/, const matrix_set<D>& d,
                        const Epilogue& epilogue) {
  const tile_grid<Tile::first, Tile::second> tiles(d);
  call.launch(
      store_distances_kernel<Pairs, Tile, D, Epilogue, Run>,
      {tiles.size(), distance_threads, sizeof(distance_storage<typename Pairs::real, Tile::first, Tile::second>)},
      pairs, d, epilogue, tiles);
}

}  // namespace heddle::detail
