#pragma once

#include <heddle/detail/common/index_build.cuh>
#include <heddle/detail/pairwise_distance/joint_search.cuh>
#include <heddle/detail/pairwise_distance/select.cuh>
#include <heddle/detail/pairwise_distance/tuning.cuh>

// Neighbours in up to three dimensions, from a spatial index.

namespace heddle::detail {

/// A warp takes queries that are adjacent along the curve.
template <class T>
struct ordered_queries {
  spatial_points<T> points;
  const int* order;  ///< null for the order in which they are
  bool are_indexed;  ///< whether they are the index's own points, and take its order
};

/// How a warp goes about its queries. It searches for one at a time. In a joint pass, each is followed by a joint
/// search for the others, within a radius that it guesses from that one's. Those that are left then get a second pass,
/// in which many warps share them.
struct index_pass {
  static constexpr int min_sample = 16;  ///< the neighbours from which it guesses
  static constexpr int joint_searches = 2;
  static constexpr int min_joint_queries = 5;

  int in_warp = 1;  ///< a power of two
  int warp_bytes = 0;
  unsigned* left = nullptr;  ///< a bit for each query that the joint pass left, if there is one
  bool is_joint = false;
  float growth = 0;  ///< of the squared radius
  int budget = 0;
};

template <class T, class Metric, class Filter, class Lists, bool IsLong, class Real = accumulator_t<T>>
static __global__ void __launch_bounds__(selection_threads, min_blocks_per_sm(sizeof(Real) == 4 ? 5 : 3))
    nearest_in_index_kernel(const __grid_constant__ ordered_queries<T> queries, index_pass pass,
                            const __grid_constant__ spatial_index<Real> index, const __grid_constant__ Metric metric,
                            const __grid_constant__ Filter filter, const __grid_constant__ Lists lists) {
  using top = warp::top_k<Real>;
  wait_for_previous_kernel();
  launch_dependents();
  const index_t first = (index_t{blockIdx.x} * blockDim.x + thread_id()) / warp_size * pass.in_warp;
  unsigned left = __ballot_sync(all_lanes, int{lane_id() < count_before(queries.points.size(), first, pass.in_warp)});
  if (left != 0 && pass.left != nullptr && !pass.is_joint) left &= pass.left[first / warp_size] >> first % warp_size;
  if (!any_lane(left != 0)) return;
  const index_t place = smaller(first + (lane_id() & (pass.in_warp - 1)), queries.points.size() - 1);
  struct {
    spatial_query<Real> query;
    int b, i;
  } own;
  const auto [entry, row] = queries.points.by_rows.divide(place);
  own.b = static_cast<int>(entry);
  index_t number = queries.order != nullptr ? queries.order[place] : place;
  if (queries.are_indexed) number = place - row + index.index_at(place);
  own.i = static_cast<int>(queries.points.load(number, own.query.position));
  own.query.set = static_cast<int>(queries.points.sets.set_of(number));

  const int count = lists.count();
  __builtin_assume((count > warp_size) == IsLong);
  void* const shared = &block::dynamic_storage<char>() + thread_id() / warp_size * pass.warp_bytes;
#pragma unroll 1
  for (int turns = pass.is_joint ? pass.joint_searches : warp_size; turns > 0; --turns) {
    if (__popc(left) < (pass.is_joint ? pass.min_joint_queries : 1)) break;
    const auto one = warp::permute(own, __ffs(static_cast<int>(left)) - 1);
    left &= left - 1;
    top list(larger(count, pass.is_joint ? pass.min_sample : 0), {warp_size}, static_cast<typename top::item*>(shared));
    warp::nearest_in_index(list, index, one.query.position, one.query.set, metric,
                           [&](int j) { return filter.keeps_on_device(one.b, one.i, j); });
    list.finish();
    list.for_each([&, write = lists.row_writer(one.b, one.i)](int at, const auto& each) {
      if (at < count) write(at, each);
    });
    __syncwarp();
    if constexpr (sums_squares<Metric>) {
      using joint = joint_search<Real, Metric>;
      const Real squared_radius = pass.growth * joint::squares_for(metric, list.last().value);
      if (!(squared_radius > 64 * plain_range<Real>::min_sum)) continue;  // as it is in a single pass
      const bool waits = (left >> lane_id() & 1) != 0;
      joint search(*static_cast<typename joint::storage*>(shared), count, pass.budget);
      const bool is_done = search.run(index, own.query, waits ? squared_radius : -1, metric,
                                      [&](int j) { return filter.keeps_on_device(own.b, own.i, j); });
      if (is_done) search.write_result(lists.row_writer(own.b, own.i));
      left &= ~__ballot_sync(all_lanes, int{is_done});
      __syncwarp();
      if (search.gave_up()) break;
    }
  }
  if (pass.is_joint) pass.left[first / warp_size] = left;
}

template <class Real>
index_pass single_pass(const pair_costs& costs, int count, unsigned* left) {
  using top = warp::top_k<Real>;
  index_pass pass{1, top::buffer_size(count) * int{sizeof(typename top::item)}, left};
  // Queries that follow each other find their leaves in L1.
  while (pass.in_warp < 8 && costs.sets * costs.n > index_t{512} * costs.multiprocessors * pass.in_warp)
    pass.in_warp *= 2;
  return pass;
}

template <class Real, class Metric>
index_pass joint_pass(const pair_costs& costs, int count, unsigned* left) {
  const std::size_t bytes =
      sizeof(typename joint_search<Real, Metric>::storage) + sizeof(warp::candidate<Real>) * warp_size * count;
  // For points at random, about one query in a hundred has its last neighbour outside this volume.
  const double sample = larger(count, int{index_pass::min_sample});
  const double volume = count * std::exp(2.4 * std::sqrt(1. / count + 1 / sample)) / sample;
  const auto growth = static_cast<float>(std::pow(volume, 2. / static_cast<double>(costs.dimensions)));
  // About three times what those points take.
  const int budget = 200 + 10 * count + static_cast<int>(40 * costs.m / costs.n);
  return {warp_size, static_cast<int>(bytes), left, true, growth, budget};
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
  const bool sorts_queries = !is_own && costs.sorts_queries(lists.count());
  const auto index_bytes = static_cast<index_t>(spatial_index<real>::bytes(q.size(), q.sets.sets));
  const index_t sort_bytes =
      larger(curve_order_bytes(call, q.size()), curve_order_bytes(call, sorts_queries ? p.size() : 1));
  spare_memory memory(call, costs.may_grow_graphs() || lists.count() > warp_size);
  const spatial_index<real> index(memory.take<char>(index_bytes), index_bytes, q.size(), q.sets.sets);
  char* const for_sorts = memory.take<char>(sort_bytes);
  const bool is_joint =
      sums_squares<metric> && costs.searches_jointly(lists.count()) && !has_extreme_parameters<real>(pairs.metric);
  auto* const left = memory.take<unsigned>(is_joint ? ceil_div<index_t>(p.size(), warp_size) : 0);
  if (!memory.is_whole()) return false;

  const auto run = [&](const int* order, const index_pass& pass) {
    const int warps = pass.warp_bytes <= 12288 ? selection_threads / warp_size : 1;
    const grid size{ceil_div(p.size(), index_t{pass.in_warp} * warps), warps * warp_size,
                    static_cast<std::size_t>(warps) * pass.warp_bytes};
    call.launch(lists.count() > warp_size ? nearest_in_index_kernel<T, metric, Filter, Lists, true>
                                          : nearest_in_index_kernel<T, metric, Filter, Lists, false>,
                dependent(call, size), ordered_queries<T>{p, order, is_own}, pass, index, pairs.metric, filter, lists);
  };
  const auto search = [&](const int* order) {
    if (is_joint) run(order, joint_pass<real, metric>(costs, lists.count(), left));
    run(order, single_pass<real>(costs, lists.count(), left));
  };
  call.with_scratch_from(for_sorts, sort_bytes, [&] {
    fill_index(call, q, {}, index, call.faults(reporter::nearest_neighbors));
    with_curve_order(call, p, index_access::tree(index).sets, sorts_queries, search);
  });
  return true;
}

}  // namespace heddle::detail
