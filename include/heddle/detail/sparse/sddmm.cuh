#pragma once

#include <heddle/block/csr_tile.cuh>
#include <heddle/detail/sparse/partition.cuh>
#include <heddle/detail/sparse/problem.cuh>
#include <heddle/thread/packet.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::detail {

/// A group of `lanes` lanes takes one edge and head at a time, Wide adjacent features to a lane.
struct sddmm_plan {
  int lanes;
  divisor by_heads;
};

/// Whole warps, `threads` threads in all, score `count` edges from `first` on; the i-th lies in row row_of(i).
template <int Wide, class Problem, class RowOf>
HEDDLE_DEVICE void score_edges(const Problem& problem, const sddmm_plan& plan, index_t first, index_t count, int thread,
                               int threads, RowOf row_of) {
  using T = typename Problem::element;
  using real = typename Problem::real;
  constexpr int in_flight = 4;
  const int groups = threads / plan.lanes;
  const int lane = thread & (plan.lanes - 1);
  const index_t pairs = count * problem.p.heads;

#pragma unroll 1
  for (index_t done = 0; done < pairs; done += groups * in_flight) {
    const index_t own = done + thread / plan.lanes * in_flight;
    divisor::result place[in_flight];  // the edge among these, and the head
    index_t columns[in_flight];
#pragma unroll
    for (int k = 0; k < in_flight; ++k) {
      place[k] = plan.by_heads.divide(smaller(own + k, pairs - 1));
      columns[k] = problem.columns[first + place[k].quotient];
    }
    const T* p[in_flight];
    const T* q[in_flight];
#pragma unroll
    for (int k = 0; k < in_flight; ++k) {
      columns[k] = problem.columns.resolve(columns[k], first + place[k].quotient);
      p[k] = &problem.p.first(row_of(place[k].quotient), 0) + place[k].remainder * problem.p.head_stride;
      q[k] = &problem.q.first(columns[k], 0) + place[k].remainder * problem.q.head_stride;
    }

    real sums[in_flight] = {};
#pragma unroll 1
    for (index_t f = lane * Wide; f < problem.p.first.columns; f += plan.lanes * Wide) {
      thread::packet<T, Wide> these[in_flight];
      thread::packet<T, Wide> those[in_flight];
#pragma unroll
      for (int k = 0; k < in_flight; ++k) {
        these[k] = thread::packet<T, Wide>::load(p[k] + (Wide > 1 ? f : f * problem.p.first.column_stride));
        if (columns[k] >= 0)
          those[k] = thread::packet<T, Wide>::load(q[k] + (Wide > 1 ? f : f * problem.q.first.column_stride));
      }
#pragma unroll
      for (int i = 0; i < in_flight * Wide; ++i) {
        const int k = i / Wide;
        const auto one = convert<real>(these[k][i % Wide]);
        const auto other = convert<real>(those[k][i % Wide]);
        if constexpr (Problem::has_term) {
          sums[k] += convert<real>(problem.term(one, other, place[k].remainder, f + i % Wide));
        } else {
          sums[k] += one * other;
        }
      }
    }
    warp::all_sum(sums, warp::lane_group{plan.lanes});

#pragma unroll
    for (int k = 0; k < in_flight; ++k) {
      if (lane != (k & (plan.lanes - 1)) || own + k >= pairs) continue;
      const index_t edge = first + place[k].quotient;
      real score = columns[k] >= 0 ? sums[k] : real{0};
      if constexpr (Problem::has_epilogue && Problem::rank == 3) {
        score = convert<real>(problem.epilogue(edge, place[k].remainder, score));
      } else if constexpr (Problem::has_epilogue) {
        score = convert<real>(problem.epilogue(edge, score));
      }
      problem.scores(edge, place[k].remainder) = convert<typename Problem::output>(score);
    }
  }
}

inline constexpr int sddmm_capacity = 1024;

/// By tiles; or, with no tiles or with broken offsets, a warp per row.
template <class Problem, int Wide>
static __global__ void __launch_bounds__(sparse_threads)
    sddmm_kernel(const __grid_constant__ Problem problem, sddmm_plan plan, graph_partition partition) {
  using tile_type = block::csr_tile<sparse_threads, sddmm_capacity>;
  __shared__ typename tile_type::storage shared;
  if (partition.tiles == 0 || partition.is_broken()) {
    for_each_warp_job(problem.rows.size(), [&](index_t row) {
      const edge_range edges = problem.rows[row];
      score_edges<Wide>(problem, plan, edges.begin, edges.end - edges.begin, lane_id(), warp_size,
                        [=](index_t /*i*/) { return row; });
    });
    return;
  }
  for (index_t t = blockIdx.x; t < partition.tiles; t += gridDim.x) {
    const tile_type tile(shared, partition.starts[t], partition.starts[t + 1]);
    tile.assign(problem.rows.offsets);
    tile.share_rows();
    __syncthreads();
    score_edges<Wide>(problem, plan, tile.start().edge, tile.edges(), thread_id(), sparse_threads,
                      [&](index_t i) { return tile.start().row + tile.row_of(static_cast<int>(i)); });
    __syncthreads();
  }
}

template <class Problem>
static void run_sddmm(gpu_context& call, const Problem& problem) {
  constexpr int wide = packet_size<typename Problem::element>;
  const index_t features = problem.p.first.columns;
  const auto packs = [](const auto& side) { return side.first.rows_align_to(wide) && side.head_stride % wide == 0; };
  const bool packed = features % wide == 0 && packs(problem.p) && packs(problem.q);
  const auto kernel = packed ? sddmm_kernel<Problem, wide> : sddmm_kernel<Problem, 1>;
  // Eight lanes read a whole line of the cache at once; more would only add to the shuffles and the bookkeeping.
  const sddmm_plan plan{smaller(lanes_to_cover(packed ? features / wide : features), packed ? 8 : 16),
                        divisor(problem.p.heads)};
  if (problem.rows.edge_count <= small_graph_edges) {
    call.launch(kernel, warp_grid(problem.rows.size()), problem, plan, graph_partition{});
  } else {
    const auto scratch = partition_graph(call, problem.rows, sddmm_capacity);
    call.launch(kernel, {scratch.get().tiles, sparse_threads}, problem, plan, scratch.get());
  }
}

}  // namespace heddle::detail
