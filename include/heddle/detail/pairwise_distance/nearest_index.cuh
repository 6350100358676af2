#pragma once

#include <heddle/detail/common/index_build.cuh>
#include <heddle/detail/pairwise_distance/select.cuh>
#include <heddle/detail/pairwise_distance/tuning.cuh>
#include <heddle/warp/nearest_in_index.cuh>

// Neighbours in up to three dimensions, from a spatial index.

namespace heddle::detail {

/// A warp takes a few queries that are adjacent along the curve, one after another, so that their leaves stay in L1.
template <class T>
struct ordered_queries {
  spatial_points<T> points;
  const int* order;  ///< null for the order in which they are
  bool are_indexed;  ///< whether they are the index's own points, and take its order
  int in_warp;
};

template <class T, class Metric, class Filter, class Lists, bool IsLong, class Real = accumulator_t<T>>
static __global__ void __launch_bounds__(selection_threads)
    nearest_in_index_kernel(const __grid_constant__ ordered_queries<T> queries,
                            const __grid_constant__ spatial_index<Real> index, const __grid_constant__ Metric metric,
                            const __grid_constant__ Filter filter, const __grid_constant__ Lists lists) {
  using top = warp::top_k<Real>;
  wait_for_previous_kernel();
  launch_dependents();
  const index_t first = (index_t{blockIdx.x} * blockDim.x + thread_id()) / warp_size * queries.in_warp;
  const index_t place = smaller(first + lane_id() % queries.in_warp, queries.points.size() - 1);
  struct {
    Real position[3];
    int b, i, set;
  } own;
  const auto [entry, row] = queries.points.by_rows.divide(place);
  own.b = static_cast<int>(entry);
  index_t number = queries.order != nullptr ? queries.order[place] : place;
  if (queries.are_indexed) number = place - row + index.index_at(place);
  own.i = static_cast<int>(queries.points.load(number, own.position));
  own.set = static_cast<int>(queries.points.sets.set_of(number));

  const int count = lists.count();
  __builtin_assume((count > warp_size) == IsLong);
  auto* const buffer =
      &block::dynamic_storage<typename top::item>() + thread_id() / warp_size * top::buffer_size(count);
  const int turns = count_before(queries.points.size(), first, queries.in_warp);
#pragma unroll 1
  for (int turn = 0; any_lane(turn < turns); ++turn) {
    const auto query = warp::permute(own, turn);
    top list(count, {warp_size}, buffer);
    warp::nearest_in_index(list, index, query.position, query.set, metric,
                           [&](int j) { return filter.keeps_on_device(query.b, query.i, j); });
    list.finish();
    lists.write(query.b, query.i, 0, list);
    __syncwarp();
  }
}

/// Whether the index is worth compiling. Dimensions is the points' if the view's type fixes it, else -1.
template <index_t Dimensions, class Pairs>
inline constexpr bool may_use_index = Dimensions <= 3 && suits_index<typename Pairs::metric_type>;

/// Returns false if its scratch is refused.
template <class Pairs, class Filter, class Lists>
static bool try_nearest_in_index(gpu_context& call, const Pairs& pairs, const segment_arguments& sets,
                                 const pair_costs& costs, const Filter& filter, const Lists& lists) {
  using T = typename Pairs::element;
  using real = typename Pairs::real;
  using metric = typename Pairs::metric_type;
  const spatial_points<T> p(pairs.p, sets.p_offsets, sets.count());
  const spatial_points<T> q(pairs.q, sets.q_offsets, sets.count());
  if (larger(larger(p.size(), q.size()), q.sets.sets) > index_tree<real>::max_size || !can_call_cub(call)) return false;
  const bool is_own = p == q;
  const bool sorts_queries = !is_own && costs.sorts_queries();
  const auto index_bytes = static_cast<index_t>(spatial_index<real>::bytes(q.size(), q.sets.sets));
  const index_t sort_bytes =
      larger(curve_order_bytes(call, q.size()), curve_order_bytes(call, sorts_queries ? p.size() : 1));
  spare_memory memory(call, costs.may_grow_graphs() || lists.count() > warp_size);
  const spatial_index<real> index(memory.take<char>(index_bytes), index_bytes, q.size(), q.sets.sets);
  char* const for_sorts = memory.take<char>(sort_bytes);
  if (!memory.is_whole()) return false;

  const auto search = [&](const int* order) {
    const index_t for_work = p.size() / (index_t{256} * costs.multiprocessors);
    const ordered_queries<T> queries{p, order, is_own,
                                     static_cast<int>(larger<index_t>(smaller<index_t>(for_work, 8), 1))};
    const grid size =
        selection_grid<warp::top_k<real>>({ceil_div<index_t>(p.size(), queries.in_warp), warp_size}, lists.count());
    call.launch(lists.count() > warp_size ? nearest_in_index_kernel<T, metric, Filter, Lists, true>
                                          : nearest_in_index_kernel<T, metric, Filter, Lists, false>,
                dependent(call, size), queries, index, pairs.metric, filter, lists);
  };
  call.with_scratch_from(for_sorts, sort_bytes, [&] {
    fill_index(call, q, {}, index, call.faults(reporter::nearest_neighbors));
    with_curve_order(call, p, index.tree().sets, sorts_queries, search);
  });
  return true;
}

}  // namespace heddle::detail
