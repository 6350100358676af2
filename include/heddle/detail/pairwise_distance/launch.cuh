#pragma once

#include <heddle/detail/pairwise_distance/backward.cuh>
#include <heddle/detail/pairwise_distance/bind.cuh>
#include <heddle/detail/pairwise_distance/cpu.cuh>
#include <heddle/detail/pairwise_distance/nearest.cuh>
#include <heddle/detail/pairwise_distance/reduce.cuh>
#include <heddle/detail/pairwise_distance/segments.cuh>
#include <heddle/detail/pairwise_distance/store.cuh>

// The family's launchers, on both executors. Its files share these words for parts of the matrix of pairs:
//
//   set    one entry of the batch, with its own p (the rows) and q (the columns)
//   band   as many rows of every set as are worked on at once, so that scratch for each pair stays bounded
//   strip  the few adjacent rows that one block or warp takes
//   span   a range of columns; a row that is cut into several has partial results, which a last kernel merges
//   job    one strip times one span
//   chunk  a range of the dimensions (split-K)

namespace heddle::detail {

/// Calls run(point_pairs), for run_pairwise_distance, run_pairwise_reduce or run_nearest_neighbors. Where there are few
/// pairs, it first offers the GPU the cosine of the points themselves, which spares their copies.
template <class... Options, class Context, class T, class Metric, class Run>
static void with_forward_pairs(Context& call, const pair_arguments<T, Metric>& in, const Run& run) {
  if (!call.ok()) return;
  if constexpr (std::is_same_v<Context, gpu_context> && std::is_same_v<Metric, cosine> &&
                !has_option<any_tile, Options...> && !has_option<any_segments, Options...>) {
    using real = accumulator_t<T>;
    const point_pairs<T, cosine> pairs{as_matrices<const T>(in.p), as_matrices<const T>(in.q), {}};
    const auto like = [](const matrix_set<const T>& of) {
      return dense_matrices<const real>(nullptr, of.batch.size, of.first.rows, of.first.columns);
    };
    const point_pairs<real, half_squared_euclidean> copies{like(pairs.p), like(pairs.q), {}};
    if (pair_costs(call.device(), pairs).suits_plain_cosine({call.device(), copies}) && run(pairs)) return;
  }
  with_point_pairs(call, in, run);
}

}  // namespace heddle::detail
