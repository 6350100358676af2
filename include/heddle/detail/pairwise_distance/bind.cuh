#pragma once

#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/pairwise_distance/problem.cuh>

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
      const matrix_set<real> units = dense_matrices(to, from.batch.size, from.first.rows, from.first.columns);
      for_each_index(call, from.batch.size * from.first.rows,
                     copy_as_unit<T>{from, units, std::is_same_v<Metric, correlation>});
      return units.as_const();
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
