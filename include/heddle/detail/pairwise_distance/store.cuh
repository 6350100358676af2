#pragma once

#include <heddle/arch/registers.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/detail/common/tile_grid.cuh>
#include <heddle/detail/pairwise_distance/engines.cuh>
#include <heddle/detail/pairwise_distance/store_3d.cuh>

namespace heddle::detail {

template <class Engine, class D, class Epilogue, int Run>
static __global__ void __launch_bounds__(distance_threads, min_blocks_per_sm(Engine::blocks))
    store_distances_kernel(const __grid_constant__ Engine engine, const __grid_constant__ matrix_set<D> d,
                           const __grid_constant__ Epilogue epilogue, tile_grid<Engine::rows, Engine::columns> tiles) {
  using tile = typename Engine::template tile<Run>;
  auto& shared = block::dynamic_storage<typename Engine::storage>();
  Engine::start(shared);

  for (index_t t = blockIdx.x; t < tiles.size(); t += gridDim.x) {
    typename tile::distances own;
    auto at = tiles[t];
    engine.template compute<Run>(shared, at.b, at.i, at.j, own);
    at = tiles[opaque_add(t, 0)];  // again, so that it holds no registers meanwhile
    tile::store(d[at.b].from(at.i, at.j), own, [&](int row, int column, typename Engine::real distance) {
      return call_on_device(epilogue, at.b, at.i + row, at.j + column, distance);
    });
  }
}

template <class Engine, class D, class Epilogue>
static void store_distances(gpu_context& call, const Engine& engine, const matrix_set<D>& d, const Epilogue& epilogue) {
  constexpr int run = widest_run<Engine>;
  const tile_grid<Engine::rows, Engine::columns> tiles(d);
  // A persistent block takes many tiles, and adapts to what it finds in them.
  const index_t blocks = Engine::is_persistent
                             ? smaller<index_t>(tiles.size(), Engine::blocks * call.device().multiprocessors)
                             : tiles.size();
  call.launch(d.rows_align_to(run) ? store_distances_kernel<Engine, D, Epilogue, run>
                                   : store_distances_kernel<Engine, D, Epilogue, 1>,
              {blocks, distance_threads, sizeof(typename Engine::storage)}, engine, d, epilogue, tiles);
}

// The tuning table. In few dimensions the output's write is the limit, and small tiles overlap it best; in many, large
// tiles read shared memory least. Few columns get a tile of their own, which would otherwise be mostly padding.
inline constexpr index_t few_dimensions = 8;
inline constexpr index_t few_columns = 64;

/// Dimensions is the points' if the view's type fixes it, else -1.
template <index_t Dimensions, class Pairs, class D, class Epilogue, class Tile>
static void run_pairwise_distance(gpu_context& call, const Pairs& pairs, const matrix_set<D>& d,
                                  const Epilogue& epilogue, [[maybe_unused]] Tile choice) {
  const auto store = [&](const auto& engine) { store_distances(call, engine, d, epilogue); };
  if constexpr (!is_absent<Tile>) {
    store(direct_engine_for(pairs, choice));
  } else {
    constexpr bool may_be_many = (Dimensions < 0 || Dimensions > few_dimensions) && sizeof(typename Pairs::real) == 4 &&
                                 !is_3d_metric<typename Pairs::metric_type>;
    if (try_tensor_core_engine<Dimensions>(call, pairs, /*takes_root=*/false, store)) return;
    if constexpr (Dimensions < 0 || Dimensions == tile_3d::dimensions) {
      if (d.first.columns > few_columns && suits_tile_3d(pairs, d)) {
        store_3d(call, pairs, d, epilogue);
        return;
      }
    }
    if (d.first.columns <= few_columns) {
      store(direct_engine_for(pairs, tile<128, 32>{}));
    } else if (pairs.p.first.columns <= few_dimensions) {
      store(direct_engine_for(pairs, tile<(Dimensions > few_dimensions && may_be_many ? 128 : 64), 128>{}));
    } else {
      store(direct_engine_for(pairs, tile<(may_be_many ? 128 : 64), 128>{}));
    }
  }
}

}  // namespace heddle::detail
