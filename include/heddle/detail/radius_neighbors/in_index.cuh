#pragma once

#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/radius_neighbors/edges.cuh>
#include <heddle/detail/radius_neighbors/row_lists.cuh>
#include <heddle/detail/radius_neighbors/search_log.cuh>
#include <heddle/warp/neighbors.cuh>

// The two passes in up to three dimensions, over a spatial index.

namespace heddle::detail {

template <class Real>
struct row_query {
  spatial_query<Real> query;
  int row = -1;
  Real cutoff = -1;
  cell_shift own_image = {};  ///< where the pair (row, row) has a shift of 0
};

template <class Real, class Filter>
struct index_problem {
  using real = Real;

  spatial_index<Real> index;
  spatial_points<Real> p;
  const int* order;  ///< of p's rows; null for the order in which they are
  bool is_own;       ///< whether the rows are the index's own points, in its order, and `p` only counts them
  row_cutoffs<Real> cutoffs;
  Filter filter;
  fault_sink faults;
  search_log log;

  [[nodiscard]] HEDDLE_HOST_DEVICE index_t rows() const { return p.size(); }

  [[nodiscard]] HEDDLE_HOST_DEVICE row_query<Real> at(index_t place) const {
    row_query<Real> result;
    if (is_own) {
      result.row = index.index_at(place);
      result.query = index.query_at(place);
    } else {
      result.row = order != nullptr ? order[place] : static_cast<int>(place);
      Real position[3];
      p.load(result.row, position);
      const index_t set = p.sets.set_of(result.row);
      result.query = index.query(position, set);
      if (set >= 0 && result.query.set < 0) faults.report(fault::wraps, result.row);
      if (Filter::compares_indices && result.row < index.size()) {
        result.own_image = index_access::tree(index).origins[result.row].wraps;
        HEDDLE_UNROLL
        for (int k = 0; k < 3; ++k) result.own_image[k] -= result.query.wraps[k];
      }
    }
    result.cutoff = cutoffs[result.row];
    return result;
  }
};

template <class Real, bool HasGeometry = false>
inline constexpr int search_blocks = min_blocks_per_sm((sizeof(Real) == 4 ? 6 : 4) - int{HasGeometry});

/// A warp has `in_warp` queries. Fewer than 32 suit rows that are too few to fill the GPU.
template <class Problem>
HEDDLE_DEVICE auto own_query(const Problem& problem, int in_warp) {
  const index_t place = search_warp() * in_warp + lane_id();
  return lane_id() < in_warp && place < problem.rows() ? problem.at(place) : row_query<typename Problem::real>{};
}

template <class Problem, class Real = typename Problem::real>
static __global__ void __launch_bounds__(search_threads, search_blocks<Real>)
    count_neighbors_kernel(const __grid_constant__ Problem problem, int in_warp,
                           index_t* counts) {  // NOLINT(readability-non-const-parameter): it is written
  using search = warp::radius_search<Real>;
  __shared__ typename search::storage shared[search_warps];
  wait_for_previous_kernel();
  launch_dependents();
  const row_query<Real> own = own_query(problem, in_warp);
  index_t count = 0;
  search_log::writer log(problem.log);
  const bool is_within_limit =
      search::run(shared[thread_id() / warp_size], problem.index, own.query, own.cutoff, [&](const auto& batch) {
        const int side = compare_shifts(batch.image(), own.own_image);
        const unsigned edges = batch.select(
            [&](const neighbor<Real>& near) { return problem.filter.keeps_on_device(own.row, near.index, side); });
        count += __popc(edges);
        log.add(batch, edges);
      });
  log.finish(own.row, count);
  if (!is_within_limit) problem.faults.report(fault::images, own.row);
  if (own.row >= 0) counts[own.row] = count;
}

/// Searches again, for the warps that have no whole log.
template <class Problem, class Outputs, class Real = typename Problem::real>
static __global__ void __launch_bounds__(search_threads, search_blocks<Real, Outputs::has_geometry>)
    fill_neighbors_kernel(const __grid_constant__ Problem problem, int in_warp, const __grid_constant__ Outputs out) {
  using search = warp::radius_search<Real>;
  constexpr int most_held = row_lists::capacity - search::batch_size;
  __shared__ typename search::storage shared[search_warps];
  __shared__ row_lists::storage entries;  // columns, or with geometry places
  wait_for_previous_kernel();
  launch_dependents();
  if (problem.log.is_whole()) return;
  const row_query<Real> own = own_query(problem, in_warp);
  const edge_range room = own.row >= 0 ? out.room_for(own.row) : edge_range{};
  row_lists lists(entries, room);
  const Real cutoff = room.begin < room.end ? own.cutoff : -1;
  search::run(shared[thread_id() / warp_size], problem.index, own.query, cutoff, [&](const auto& batch) {
    const int side = compare_shifts(batch.image(), own.own_image);
    batch.for_each([&](const neighbor<Real>& near) {
      if (problem.filter.keeps_on_device(own.row, near.index, side))
        lists.push(Outputs::has_geometry ? near.place : near.index);
    });
    if constexpr (Outputs::has_geometry) {
      lists.drain(batch.ends_image() ? 0 : most_held, [&](int count, int lane, int place) {
        const spatial_query<Real> query = warp::permute(own.query, lane);
        const neighbor<Real> found = batch.recall(query, lane_id() < count ? place : 0);
        out.write_run(warp::permute(lists.next_edge(), lane), count, problem.index, query, found);
      });
    } else {
      lists.drain_into(out.columns, most_held);
    }
  });
  if constexpr (!Outputs::has_geometry) lists.drain_into(out.columns, 0);
}

/// It follows fill_neighbors_kernel, which lets it start once the offsets are written, and runs beside that one's few
/// searches. So only its last block waits.
template <class Outputs>
static __global__ void __launch_bounds__(search_threads)
    replay_log_kernel(const __grid_constant__ search_log log, const __grid_constant__ Outputs out) {
  __shared__ search_log::storage shared[search_warps];
  launch_dependents();
  log.replay(with_held_address(shared[thread_id() / warp_size]), out.offsets, out.columns);
  if (blockIdx.x + 1 == gridDim.x) wait_for_previous_kernel();
}

inline int queries_in_warp(const device_state& device, index_t rows) {
  return count_before(ceil_div<index_t>(rows, index_t{16} * device.multiprocessors), 0, warp_size);
}

template <class Real, class Filter, class... Parameters, class Last>
static void launch_search(gpu_context& call, void (*kernel)(Parameters...), const index_problem<Real, Filter>& problem,
                          const Last& last) {
  const int in_warp = larger(queries_in_warp(call.device(), problem.rows()), 1);
  const index_t blocks = ceil_div<index_t>(problem.rows(), in_warp * search_warps);
  call.launch(kernel, dependent(call, {blocks, search_threads}), problem, in_warp, last);
}

template <class Real, class Filter>
static void count_edges(gpu_context& call, const index_problem<Real, Filter>& problem, index_t* counts) {
  launch_search(call, count_neighbors_kernel<index_problem<Real, Filter>>, problem, counts);
}

template <class Real, class Filter, class Outputs>
static void fill_edges(gpu_context& call, const index_problem<Real, Filter>& problem, const Outputs& out) {
  launch_search(call, fill_neighbors_kernel<index_problem<Real, Filter>, Outputs>, problem, out);
  if constexpr (!Outputs::has_geometry) {
    const index_t blocks = problem.log.exists() ? ceil_div<index_t>(problem.rows(), search_threads) : 0;
    call.launch(replay_log_kernel<Outputs>, dependent(call, {blocks, search_threads}), problem.log, out);
  }
}

}  // namespace heddle::detail
