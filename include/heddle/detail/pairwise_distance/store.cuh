#pragma once

#include <heddle/detail/pairwise_distance/store_3d.cuh>
#include <heddle/detail/pairwise_distance/store_product.cuh>
#include <heddle/detail/pairwise_distance/store_tiles.cuh>
#include <heddle/detail/pairwise_distance/thin.cuh>

// The launcher of pairwise_distance.

namespace heddle::detail {

// In few dimensions the output's write is the limit, and small tiles overlap it best; in many, large tiles read shared
// memory least.
inline constexpr index_t few_dimensions = 8;

/// Whether the tensor cores are worth compiling. Dimensions is the points' if the view's type fixes it, else -1.
template <index_t Dimensions, class Pairs>
inline constexpr bool may_multiply =
    is_bilinear<typename Pairs::metric_type> && (Dimensions < 0 || Dimensions >= min_screen_depth);

template <class Pairs, class Tile, class D, class Epilogue>
static void store_any_tiles(gpu_context& call, const Pairs& pairs, Tile tile, const matrix_set<D>& d,
                            const Epilogue& epilogue) {
  if (d.rows_align_to(widest_run<Tile>)) {
    store_tiles<widest_run<Tile>>(call, pairs, tile, d, epilogue);
  } else {
    store_tiles<1>(call, pairs, tile, d, epilogue);
  }
}

template <index_t Dimensions, class Pairs, class D, class Epilogue>
static void store_directly(gpu_context& call, const Pairs& pairs, const matrix_set<D>& d, const Epilogue& epilogue) {
  using metric = typename Pairs::metric_type;
  // A bilinear metric has the tensor cores for many dimensions.
  constexpr bool may_be_many = (Dimensions < 0 || Dimensions > few_dimensions) && sizeof(typename Pairs::real) == 4 &&
                               !is_3d_metric<metric> && !is_bilinear<metric>;
  if constexpr (Dimensions < 0 || Dimensions == tile_3d::dimensions) {
    if (suits_tile_3d(pairs, d)) return store_3d(call, pairs, d, epilogue);
  }
  if (pairs.p.first.columns <= few_dimensions) {
    store_any_tiles(call, pairs, tile<(Dimensions > few_dimensions && may_be_many ? 128 : 64), 128>{}, d, epilogue);
  } else {
    store_any_tiles(call, pairs, tile<(may_be_many ? 128 : 64), 128>{}, d, epilogue);
  }
}

/// Returns false if its scratch is refused.
template <class Pairs, class D, class Epilogue>
static bool try_store_product(gpu_context& call, const Pairs& pairs, const pair_costs& costs, const matrix_set<D>& d,
                              const Epilogue& epilogue) {
  spare_memory memory(call, costs.may_grow_graphs());
  const planned_expansion<Pairs> work(memory, pairs, costs, costs.n);
  if (!memory.is_whole()) return false;
  write_operands(call, work);
  store_expansion</*IsConsistent=*/false, /*IsChunked=*/false>(call, work, 0, d, epilogue);
  return true;
}

template <class Pairs, class D, class Epilogue>
static bool try_store_thin(gpu_context& call, const Pairs& pairs, const pair_costs& costs, const matrix_set<D>& d,
                           const Epilogue& epilogue) {
  spare_memory memory(call, costs.may_grow_graphs());
  const planned_thin<Pairs> work(memory, costs, costs.n);
  if (memory.is_whole()) store_thin(call, work, pairs, d, epilogue);
  return memory.is_whole();
}

/// Returns false, with nothing written, if the metric is `cosine` itself and should take its copies of the points.
template <index_t Dimensions, class Pairs, class D, class Epilogue, class Tile>
static bool run_pairwise_distance(gpu_context& call, const Pairs& pairs, const matrix_set<D>& d,
                                  const Epilogue& epilogue, [[maybe_unused]] Tile choice, product_tolerance tolerance) {
  using metric = typename Pairs::metric_type;
  // The output's own rounding takes the other half of its last place.
  if (is_16_bit<D> && is_16_bit<typename Pairs::element> && sums_squares<metric> &&
      is_absent<decltype(epilogue.function)>) {
    tolerance.share = std::is_same_v<D, __half> ? 0x1p-11F : 0x1p-8F;
  }
  const pair_costs costs(call.device(), pairs, tolerance);
  if constexpr (std::is_same_v<metric, cosine>) {
    return try_store_thin(call, pairs, costs, d, epilogue);
  } else {
    if constexpr (may_multiply<Dimensions, Pairs>) {
      if (costs.best() == distance_method::product && try_store_product(call, pairs, costs, d, epilogue)) return true;
    }
    if (costs.best_direct() == distance_method::thin && try_store_thin(call, pairs, costs, d, epilogue)) return true;
    if constexpr (is_absent<Tile>) {
      store_directly<Dimensions>(call, pairs, d, epilogue);
    } else {
      store_any_tiles(call, pairs, choice, d, epilogue);
    }
    return true;
  }
}

}  // namespace heddle::detail
