#pragma once

#include <heddle/block/csr_reduce.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/detail/sparse/join.cuh>
#include <heddle/thread/softmax.cuh>
#include <heddle/warp/all_reduce.cuh>
#include <heddle/warp/logsumexp.cuh>

// A tile finishes the rows that lie wholly in it. The parts of the others are joined into the place of the first row of
// the tile where they end, and a last kernel finishes their edges.

namespace heddle::detail {

template <class T, class Y, class Offset>
struct edge_softmax_problem {
  using element = T;
  using real = accumulator_t<T>;
  using state = thread::softmax_state<real>;

  checked_rows<Offset> rows;
  matrix<const T> scores;
  matrix<Y> y;

  HEDDLE_DEVICE void normalize(index_t edge, index_t head, const state& of_row) const {
    y(edge, head) = convert<Y>(of_row.softmax(convert<real>(scores(edge, head))));
  }
};

/// A warp per row and head. It needs no scratch and trusts no offset.
template <class Problem>
HEDDLE_DEVICE void edge_softmax_by_rows(const Problem& problem) {
  const index_t heads = problem.y.columns;
  for_each_warp_job(problem.rows.size() * heads, [&](index_t job) {
    const edge_range edges = problem.rows[job / heads];
    typename Problem::state state;
    for (index_t edge = edges.begin + lane_id(); edge < edges.end; edge += warp_size) {
      state.push(convert<typename Problem::real>(problem.scores(edge, job % heads)));
    }
    state = warp::all_merge(state);
    for (index_t edge = edges.begin + lane_id(); edge < edges.end; edge += warp_size) {
      problem.normalize(edge, job % heads, state);
    }
  });
}

/// A tile's rows by Lanes heads must fit in shared memory as states.
template <class Problem, int Lanes>
struct edge_softmax_storage {
  using real = typename Problem::real;
  using tile_type = block::csr_tile<sparse_threads, Lanes == 1 ? 8192 / int{sizeof(real)} : 512>;
  using reduce_type = block::csr_reduce<tile_type, real, int, logsumexp_reducer<real>, Lanes, 1>;

  typename tile_type::storage tile;
  typename reduce_type::storage reduce;
  typename Problem::state states[tile_type::capacity + 1][Lanes];
};

template <class Problem, int Lanes>
static __global__ void __launch_bounds__(sparse_threads, sizeof(typename Problem::real) == 8 ? 2 : 0)
    edge_softmax_merge_path_kernel(const __grid_constant__ Problem problem, graph_partition partition,
                                   row_carries<typename Problem::state> carries, index_t slices) {
  using storage = edge_softmax_storage<Problem, Lanes>;
  auto& shared = block::dynamic_storage<storage>();
  if (partition.is_broken()) return;

  for (index_t job = blockIdx.x; job < partition.tiles * slices; job += gridDim.x) {
    const index_t t = job / slices;
    const typename storage::tile_type tile(shared.tile, partition.starts[t], partition.starts[t + 1]);
    const feature_slice<1, false> slice(Lanes, job % slices, problem.y.columns);
    const feature_slice<1, false>::reader<typename Problem::element> scores(slice, problem.scores);
    const int lane = thread_id() % Lanes;
    storage::reduce_type::run(
        shared.reduce, tile, {}, problem.rows.offsets, own_edge<int>{},
        [](int /*column*/, index_t /*edge*/) { return 0; },
        [](index_t /*row*/, index_t /*edge*/, int /*column*/) { return 1.F; },
        [&](index_t edge, int /*column*/) { return scores(edge); },
        [&](int row, const auto& states) {
          if (!carries.store_if_carried(t, tile, row, slice, states)) shared.states[row][lane] = states[0];
        });
    tile.share_rows();
    __syncthreads();
    const int end = slice.has(0) ? tile.begin(tile.rows() - 1) : 0;
    for (int edge = tile.end(0) + thread_id() / Lanes; edge < end; edge += sparse_threads / Lanes) {
      problem.normalize(tile.start().edge + edge, slice.feature(0), shared.states[tile.row_of(edge)][lane]);
    }
    __syncthreads();
  }
}

/// With no tiles or with broken offsets, it does the whole softmax by rows instead.
template <class Problem>
static __global__ void __launch_bounds__(sparse_threads, sizeof(typename Problem::real) == 8 ? 2 : 0)
    edge_softmax_join_kernel(const __grid_constant__ Problem problem, graph_partition partition,
                             row_carries<typename Problem::state> carries) {
  if (partition.tiles == 0 || partition.is_broken()) {
    edge_softmax_by_rows(problem);
    return;
  }
  carries.join(problem.rows, partition, logsumexp_reducer<typename Problem::real>{},
               [&](index_t t, index_t /*row*/, const auto& slice, const auto& states) {
                 slice.for_each([&](int i) { carries.of(false)(t, slice.feature(i)) = states[i]; });
               });
}

/// A warp finishes the edges of a tile's first or last row.
template <class Problem>
static __global__ void __launch_bounds__(sparse_threads)
    edge_softmax_ends_kernel(const __grid_constant__ Problem problem, graph_partition partition,
                             row_carries<typename Problem::state> carries, divisor by_heads) {
  if (partition.is_broken()) return;
  const auto& offsets = problem.rows.offsets;
  for_each_warp_job(2 * partition.tiles, [&](index_t job) {
    const block::csr_position start = partition.starts[job / 2];
    const block::csr_position stop = partition.starts[job / 2 + 1];
    const index_t row = job % 2 == 0 ? start.row : stop.row;
    if (row == problem.rows.size() || (job % 2 == 1 && start.row == stop.row)) return;
    const index_t begin = larger<index_t>(offsets[row], start.edge);
    const index_t count = (smaller<index_t>(offsets[row + 1], stop.edge) - begin) * problem.y.columns;
    const auto* states = &carries.of(false)(partition.tile_of(problem.rows, row, offsets[row + 1]), 0);
    for (index_t i = lane_id(); i < count; i += warp_size) {
      const auto [edge, head] = by_heads.divide(i);
      problem.normalize(begin + edge, head, states[head]);
    }
  });
}

template <int Lanes, class Problem>
static void edge_softmax_merge_path(gpu_context& call, const Problem& problem) {
  using storage = edge_softmax_storage<Problem, Lanes>;
  static_assert(sizeof(storage) <= portable_shared_bytes);
  const index_t heads = problem.y.columns;
  const auto scratch = partition_graph(call, problem.rows, storage::tile_type::capacity);
  const graph_partition partition = scratch.get();
  const auto states = call.scratch<typename Problem::state>(2 * partition.tiles * heads);
  const row_carries<typename Problem::state> carries{states.get(), heads};
  const index_t slices = ceil_div<index_t>(heads, Lanes);
  call.launch(edge_softmax_merge_path_kernel<Problem, Lanes>,
              {partition.tiles * slices, sparse_threads, sizeof(storage)}, problem, partition, carries, slices);
  call.launch(edge_softmax_join_kernel<Problem>, warp_grid(partition.tiles * carries.slices()), problem, partition,
              carries);
  call.launch(edge_softmax_ends_kernel<Problem>, warp_grid(2 * partition.tiles), problem, partition, carries,
              divisor(heads));
}

/// Heads is the scores' width if the view's type fixes it, else -1.
template <index_t Heads, class T, class Y, class Offset>
static void run_edge_softmax(gpu_context& call, const checked_rows<Offset>& rows, const matrix<const T>& scores,
                             const matrix<Y>& y) {
  using problem_type = edge_softmax_problem<T, Y, Offset>;
  constexpr int many_lanes = 32 / sizeof(accumulator_t<T>);
  const problem_type problem{rows, scores, y};
  if (rows.edge_count <= small_graph_edges) {
    call.launch(edge_softmax_join_kernel<problem_type>, warp_grid(rows.size() * y.columns), problem, graph_partition{},
                row_carries<typename problem_type::state>{});
  } else if constexpr (Heads >= 0) {
    edge_softmax_merge_path<Heads == 1 ? 1 : many_lanes>(call, problem);
  } else if (y.columns == 1) {
    edge_softmax_merge_path<1>(call, problem);
  } else {
    edge_softmax_merge_path<many_lanes>(call, problem);
  }
}

}  // namespace heddle::detail
