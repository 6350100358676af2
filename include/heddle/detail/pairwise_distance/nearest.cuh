#pragma once

#include <heddle/detail/pairwise_distance/bands.cuh>
#include <heddle/detail/pairwise_distance/nearest_index.cuh>
#include <heddle/detail/pairwise_distance/nearest_tiles.cuh>
#include <heddle/detail/pairwise_distance/screen_and_refine.cuh>

// The launcher of nearest_neighbors.

namespace heddle::detail {

/// Selects from stored distances. Returns false if its scratch is refused.
template <index_t Dimensions, class Pairs, class Filter, class Lists>
static bool try_nearest_in_bands(gpu_context& call, const Pairs& pairs, const pair_costs& costs, distance_method method,
                                 const Filter& filter, const Lists& lists) {
  using real = typename Pairs::real;
  const index_t rows = rows_in_band<real>(costs);
  if (method == distance_method::tiles && rows < min_tile_rows) method = distance_method::thin;
  const auto plan_for = [&](index_t height) {
    return plan_selection(call.device(), costs.sets, height, costs.m, lists.count());
  };
  const auto partials_for = [&](index_t height) { return lists.partials_for(height, plan_for(height).spans); };
  spare_memory memory(call, costs.may_grow_graphs() || lists.count() > warp_size);
  auto* const partials =
      memory.take<typename Lists::partial>(larger(partials_for(rows), partials_for((costs.n - 1) % rows + 1)));
  const auto visit = [&](index_t first_row, const matrix_set<real>& d) {
    const strip_plan plan = plan_for(d.first.rows);
    const Lists output = lists.band(first_row, d.first.rows, plan, partials);
    select_neighbors(call, band_source<real, Filter>{d, first_row, filter, lists.sign}, output, plan, costs.m / 16);
    merge_spans(call, output);
  };
  return for_each_band<Dimensions, band_use::neighbors>(call, memory, pairs, costs, method, rows, visit);
}

/// Works out each pair as it is offered, which suits short rows of short points.
template <class Pairs, class Filter, class Lists>
static void nearest_by_pairs(gpu_context& call, const Pairs& pairs, const pair_costs& costs, const Filter& filter,
                             const Lists& lists) {
  const strip_plan plan = plan_selection(call.device(), costs.sets, costs.n, costs.m, lists.count());
  const auto partials = call.scratch<typename Lists::partial>(lists.partials_for(costs.n, plan.spans));
  const Lists output = lists.band(0, costs.n, plan, partials.get());
  const index_t columns = costs.m / filter.sets;
  const index_t for_work = smaller(index_t{costs.multiprocessors} * 1024 / plan.jobs, columns);
  select_neighbors(call, pair_source<Pairs, Filter>{pair_evaluator<Pairs>(pairs), filter, lists.sign}, output, plan,
                   larger(columns / 16, for_work));
  merge_spans(call, output);
}

/// Returns false, with nothing written, if the metric is `cosine` itself and should take its copies of the points.
template <index_t Dimensions, class Pairs, class D, class Index, class Filter, class Tile>
static bool run_nearest_neighbors(gpu_context& call, const Pairs& pairs, [[maybe_unused]] const segment_arguments& sets,
                                  const row_set<D>& distances, const row_set<Index>& indices, const Filter& filter,
                                  ranking order, [[maybe_unused]] Tile choice) {
  using real = typename Pairs::real;
  const pair_costs costs(call.device(), pairs);
  const neighbor_lists<real, D, Index> lists{distances, indices, static_cast<real>(order == largest ? -1 : 1), costs.n};
  if constexpr (std::is_same_v<typename Pairs::metric_type, cosine>) {
    return try_nearest_in_bands<Dimensions>(call, pairs, costs, distance_method::thin, filter, lists);
  } else {
    if constexpr (may_use_index<Dimensions, Pairs>) {
      if (order != largest && costs.suits_index(lists.count(), filter.sets) &&
          try_nearest_in_index(call, pairs, sets, costs, filter, lists)) {
        return true;
      }
    }
    const bool fits_tiles = lists.count() <= warp_size;
    const double in_tiles = fits_tiles ? costs.tiles(/*walks_rows=*/true, filter.sets) : infinity<double>;
    const double by_pairs = costs.by_pairs(filter.sets);
    if constexpr (!Filter::is_ragged) {
      const double direct = smaller(in_tiles, by_pairs);
      // Direct differences keep the ties of whole numbers, which is worth more than a product in few dimensions.
      const distance_method method =
          costs.may_grow_graphs() || !fits_tiles ? costs.best_for_neighbors() : costs.best_direct();
      const double in_bands = costs.for_neighbors(method);
      if constexpr (may_multiply<Dimensions, Pairs>) {
        if (costs.screen(lists.count()) < smaller(direct, in_bands) &&
            try_screen_and_refine(call, pairs, costs, filter, lists)) {
          return true;
        }
      }
      if (in_bands < direct && try_nearest_in_bands<Dimensions>(call, pairs, costs, method, filter, lists)) {
        return true;
      }
    }
    if (in_tiles < by_pairs) {
      nearest_in_tiles(call, pairs, value_or(choice, default_row_tile<real>{}), filter, lists);
    } else {
      nearest_by_pairs(call, pairs, costs, filter, lists);
    }
    return true;
  }
}

}  // namespace heddle::detail
