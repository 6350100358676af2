#pragma once

#include "points.cuh"

namespace heddle_torch {

/// The arguments of the operator nearest_neighbors, but for its segments.
struct neighbor_query {
  const Tensor& p;
  const Tensor& q;
  index_t count;
  named_metric metric;
  bool largest, exclude_self;
};

/// `exclude_self`, chosen at run time so that one kernel serves both.
struct counts_as_neighbor {
  bool exclude_self;

  __host__ __device__ bool operator()(index_t i, index_t j) const { return !exclude_self || i != j; }
  __host__ __device__ bool operator()(index_t /*b*/, index_t i, index_t j) const { return (*this)(i, j); }
};

/// The distances and the indices, from views of that rank. The offsets are none, or those of p and of q.
template <int Rank, class... Offsets>
static std::tuple<Tensor, Tensor> find_neighbors(const neighbor_query& query, const Offsets&... offsets) {
  const Tensor these = exactly(Rank, query.metric.converted(query.p));
  const Tensor those = exactly(Rank, query.metric.converted(query.q));
  const Tensor distances = these.new_empty(shape_with(query.p, -1, query.count));
  const Tensor indices = distances.new_empty(distances.sizes(), at::kLong);
  const auto run = [&](auto on, auto element, const auto&... sets) {
    using T = decltype(element);
    query.metric.as_options<T>([&](const auto&... options) {
      heddle::nearest_neighbors(on, view<const T, Rank>(these, "p"), view<const T, Rank>(those, "q"),
                                view<T, Rank>(exactly(Rank, distances)), view<index_t, Rank>(exactly(Rank, indices)),
                                heddle::where{counts_as_neighbor{query.exclude_self}},
                                query.largest ? heddle::largest : heddle::ranking::least_first, sets..., options...);
    });
  };
  dispatch({these, those, offsets...}, [&](auto on, auto element) {
    if constexpr (sizeof...(Offsets) == 0) {
      run(on, element);
    } else {
      run(on, element, heddle::segments{view<const index_t, 1>(offsets, "segments")...});
    }
  });
  return {distances.to(query.p.scalar_type()), indices};
}

/// In a file of its own, so that the two compile side by side.
std::tuple<Tensor, Tensor> find_segment_neighbors(const neighbor_query& query, const Tensor& p_offsets,
                                                  const Tensor& q_offsets);

}  // namespace heddle_torch
