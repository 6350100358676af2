#pragma once

#include <heddle/block/csr_reduce.cuh>
#include <heddle/block/storage.cuh>
#include <heddle/detail/sparse/join.cuh>
#include <heddle/detail/sparse/scales.cuh>
#include <heddle/detail/sparse/spmm_by_rows.cuh>

namespace heddle::detail {

/// A lane holds a packet of features, or fewer if their states are large.
template <class Problem>
inline constexpr int spmm_items =
    smaller<int>(packet_size<typename Problem::element>, 32 / sizeof(typename Problem::state));

template <class Problem, int Capacity, int Lanes>
struct spmm_storage {
  using tile_type = block::csr_tile<sparse_threads, Capacity>;
  using reduce_type = block::csr_reduce<tile_type, typename Problem::real, typename Problem::column,
                                        decltype(Problem::reducer), Lanes, spmm_items<Problem>>;

  typename tile_type::storage tile;
  typename reduce_type::storage reduce;
};

/// Blocks per multiprocessor that leave a lane registers for its states and its loads in flight. The widest slices
/// gain more from a larger L1.
template <class Problem, int Lanes>
constexpr int spmm_blocks(bool packed) {
  if (sizeof(typename Problem::state) > 4 || Problem::has_head_weights) return 2;
  if (spmm_items<Problem> > 4) return packed ? 3 : 2;
  return Lanes < warp_size && sizeof(typename Problem::column) == 4 && !Problem::has_epilogue ? 4 : 3;
}

/// Whether a scale reads memory at random, which costs as much as reading 128 bytes of x.
template <class Scale>
inline constexpr bool reads_at_random = false;
template <class... Types>
inline constexpr bool reads_at_random<degree_scale<Types...>> = true;

/// Blocks go through the whole graph for one slice of features before the next, so that more of x's rows stay cached.
/// Unless `scales` is null, the first slice leaves each edge's scale there, for a later launch to take the others.
template <class Problem, int Capacity, int Lanes, bool Packed>
static __global__ void __launch_bounds__(sparse_threads, min_blocks_per_sm(spmm_blocks<Problem, Lanes>(Packed)))
    spmm_merge_path_kernel(index_t first_slice, const __grid_constant__ Problem problem, graph_partition partition,
                           row_carries<typename Problem::state> carries, typename Problem::real* scales) {
  using real = typename Problem::real;
  using storage = spmm_storage<Problem, Capacity, Lanes>;
  auto& shared = block::dynamic_storage<storage>();
  wait_for_previous_kernel();
  launch_dependents();
  if (partition.is_broken()) return;

  const index_t t = blockIdx.x;
  const typename storage::tile_type tile(shared.tile, partition.starts[t], partition.starts[t + 1]);
  const feature_slice<spmm_items<Problem>, Packed> slice(Lanes, first_slice + blockIdx.y, problem.y.columns);
  const spmm_terms terms(problem, slice);
  storage::reduce_type::run(
      shared.reduce, tile, problem.reducer, problem.rows.offsets, problem.columns,
      [&](auto column, index_t edge) { return problem.columns.resolve(column, edge); },
      [&](index_t row, index_t edge, index_t column) {
        if (reads_at_random<decltype(problem.scale)> && scales != nullptr && first_slice > 0) return scales[edge];
        const real scale = convert<real>(problem.scale(row, column, edge));
        if (reads_at_random<decltype(problem.scale)> && scales != nullptr) scales[edge] = scale;
        return scale;
      },
      [&](index_t edge, auto column) { return terms.load(edge, column); },
      [&](int row, const auto& states) {
        if (carries.store_if_carried(t, tile, row, slice, states)) return;
        terms.finish(tile.start().row + row, states, tile.end(row) - tile.begin(row));
      });
}

/// Finishes the rows that may span tiles. If the offsets were broken, it does the whole product by rows instead.
template <class Problem>
static __global__ void __launch_bounds__(sparse_threads, sizeof(typename Problem::state) > 8 ? 1 : 2)
    spmm_join_kernel(const __grid_constant__ Problem problem, graph_partition partition,
                     row_carries<typename Problem::state> carries, divisor by_warp_slices) {
  if (partition.is_broken()) {
    wait_for_previous_kernel();
    spmm_by_rows<false>(problem, by_warp_slices);
    return;
  }
  const auto& offsets = problem.rows.offsets;
  carries.join(problem.rows, partition, problem.reducer,
               [&](index_t /*tile*/, index_t row, const auto& slice, const auto& states) {
                 spmm_terms(problem, slice).finish(row, states, offsets[row + 1] - offsets[row]);
               });
}

}  // namespace heddle::detail
