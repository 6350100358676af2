#pragma once

#include <heddle/detail/pairwise_distance/problem.cuh>
#include <heddle/detail/pairwise_distance/unit_points.cuh>

namespace heddle::detail {

/// Calls run(point_pairs), with either executor's context.
template <class Context, class T, class Metric, class Run>
static void with_point_pairs(Context& call, const pair_arguments<T, Metric>& in, Run run) {
  const matrix_set<const T> these = as_matrices<const T>(in.p);
  const matrix_set<const T> those = as_matrices<const T>(in.q);
  if constexpr (is_one_of<Metric, cosine, correlation>) {
    using real = accumulator_t<T>;
    const auto memory = call.template scratch<real>(in.p.extents.size() + in.q.extents.size());
    const auto copy = [&](const matrix_set<const T>& from, real* to) {
      for_each_team(call, from.batch.size * from.first.rows, teams_for_points(from.first.columns),
                    copy_as_unit<T>{from, to, std::is_same_v<Metric, correlation>});
      return dense_matrices<const real>(to, from.batch.size, from.first.rows, from.first.columns);
    };
    if (!call.ok()) return;
    run(point_pairs<real, half_squared_euclidean>{
        copy(these, memory.get()), copy(those, memory.get() + in.p.extents.size()), {}});
  } else if constexpr (std::is_same_v<Metric, hamming>) {
    run(point_pairs<T, share_that_differs>{these, those, {static_cast<double>(these.first.columns)}});
  } else {
    run(point_pairs<T, Metric>{these, those, in.metric});
  }
}

}  // namespace heddle::detail
