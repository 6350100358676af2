#pragma once

#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/radius_neighbors/edges.cuh>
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
        result.own_image = index.tree().origins[result.row].wraps;
        HEDDLE_UNROLL
        for (int k = 0; k < 3; ++k) result.own_image[k] -= result.query.wraps[k];
      }
    }
    result.cutoff = cutoffs[result.row];
    return result;
  }
};

inline constexpr int search_threads = 128;
inline constexpr int search_warps = search_threads / warp_size;
template <class Real>
inline constexpr int search_blocks = min_blocks_per_sm(sizeof(Real) == 4 ? 6 : 4);

/// A warp has `in_warp` queries. Fewer than 32 suit rows that are too few to fill the GPU.
template <class Problem>
HEDDLE_DEVICE auto own_query(const Problem& problem, int in_warp) {
  const index_t place = (index_t{blockIdx.x} * search_warps + thread_id() / warp_size) * in_warp + lane_id();
  return lane_id() < in_warp && place < problem.rows() ? problem.at(place) : row_query<typename Problem::real>{};
}

template <class Problem, class Real = typename Problem::real>
static __global__ void __launch_bounds__(search_threads, search_blocks<Real>)
    count_neighbors_kernel(const __grid_constant__ Problem problem, int in_warp, index_t* counts) {
  using search = warp::radius_search<Real>;
  __shared__ typename search::storage shared[search_warps];
  wait_for_previous_kernel();
  launch_dependents();
  const row_query<Real> own = own_query(problem, in_warp);
  index_t count = 0;
  const bool is_within_limit =
      search::run(shared[thread_id() / warp_size], problem.index, own.query, own.cutoff, [&](const auto& batch) {
        const int side = compare_shifts(batch.image(), own.own_image);
        int found = 0;
        batch.for_each([&](const neighbor<Real>& near) {
          if (problem.filter.keeps_on_device(own.row, near.index, side)) ++found;
        });
        count += found;
      });
  if (!is_within_limit) problem.faults.report(fault::images, own.row);
  if (own.row >= 0) counts[own.row] = count;
}

/// Each lane collects its row's edges in shared memory, and the whole warp writes them out, so that stores coalesce.
template <class Problem, class Outputs, class Real = typename Problem::real>
static __global__ void __launch_bounds__(search_threads, search_blocks<Real>)
    fill_neighbors_kernel(const __grid_constant__ Problem problem, int in_warp, const __grid_constant__ Outputs out) {
  using search = warp::radius_search<Real>;
  constexpr int pitch = (warp_size + 1) * sizeof(int);
  constexpr int most_held = warp_size - search::batch_size;
  __shared__ typename search::storage shared[search_warps];
  __shared__ int lists[search_threads * pitch / sizeof(int)];  // of columns, or with geometry of places
  wait_for_previous_kernel();
  launch_dependents();
  const row_query<Real> own = own_query(problem, in_warp);
  edge_range room = own.row >= 0 ? out.room_for(own.row) : edge_range{};
  // Offsets in bytes keep an append to two instructions.
  const auto entry = [&](int offset) -> int& {
    return *reinterpret_cast<int*>(reinterpret_cast<char*>(lists) + offset);
  };
  const int bottom = thread_id() * pitch;
  int top = bottom;

  // Empties the lists that hold more than `most`. Each lane gets an entry, in write(exists, lane of its row, entry).
  const auto drain = [&](int most, const auto& write) {
    const int held = (top - bottom) >> 2;
    unsigned lanes = __ballot_sync(all_lanes, int{held > most});
    if (lanes == 0) return;
    const int fitting = count_before(room.end, room.begin, held);
    const int first = bottom - lane_id() * (pitch - int{sizeof(int)});
#pragma unroll 1
    while (lanes != 0) {
      const int lane = warp_size - 1 - __clz(static_cast<int>(lanes));
      lanes ^= 1U << lane;
      write(lane_id() < warp::permute(fitting, lane), lane, entry(first + lane * pitch));
    }
    __syncwarp();
    if (held > most) {
      room.begin += held;
      top = bottom;
    }
  };
  const auto drain_columns = [&](int most) {
    auto* const next = &out.columns[room.begin];
    const index_t step = lane_id() * out.columns.stride;
    drain(most, [&](bool exists, int lane, int column) {
      auto* const to = warp::permute(next, lane) + step;
      __builtin_assume(__isGlobal(to));
      if (exists) *to = column;
    });
  };

  const Real cutoff = room.begin < room.end ? own.cutoff : -1;
  search::run(shared[thread_id() / warp_size], problem.index, own.query, cutoff, [&](const auto& batch) {
    const int side = compare_shifts(batch.image(), own.own_image);
    batch.for_each([&](const neighbor<Real>& near) {
      if (!problem.filter.keeps_on_device(own.row, near.index, side)) return;
      entry(top) = Outputs::has_geometry ? near.place : near.index;
      top += sizeof(int);
    });
    if constexpr (Outputs::has_geometry) {
      drain(batch.ends_image() ? 0 : most_held, [&](bool exists, int lane, int place) {
        const spatial_query<Real> query = warp::permute(own.query, lane);
        const index_t edge = warp::permute(room.begin, lane) + lane_id();
        if (exists) out.write(edge, problem.index, query, batch.recall(query, place));
      });
    } else {
      drain_columns(most_held);
    }
  });
  if constexpr (!Outputs::has_geometry) drain_columns(0);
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
}

}  // namespace heddle::detail
