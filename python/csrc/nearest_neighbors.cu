#include "points.cuh"

namespace heddle_torch {
namespace {

/// `exclude_self`, chosen at run time so that one kernel serves both.
struct counts_as_neighbor {
  bool exclude_self;

  __host__ __device__ bool operator()(index_t /*b*/, index_t i, index_t j) const { return !exclude_self || i != j; }
};

std::tuple<Tensor, Tensor> nearest_neighbors(const Tensor& p, const Tensor& q, index_t count, std::string_view name,
                                             double eps, double power, at::ArrayRef<double> box, bool largest,
                                             bool exclude_self) {
  check_points(p, q);
  TORCH_CHECK(0 <= count && count <= 32, "heddle::nearest_neighbors: k is ", count, " but must be from 0 to 32");
  const named_metric metric{name, eps, power, box};
  const Tensor these = exactly(max_rank, metric.converted(p));
  const Tensor those = exactly(max_rank, metric.converted(q));
  const Tensor distances = these.new_empty(shape_with(p, -1, count));
  const Tensor indices = distances.new_empty(distances.sizes(), at::kLong);
  dispatch({these, those}, [&](auto on, auto element) {
    using T = decltype(element);
    metric.as_options<T>([&](const auto&... options) {
      heddle::nearest_neighbors(on, view<const T, max_rank>(these, "p"), view<const T, max_rank>(those, "q"),
                                view<T, max_rank>(exactly(max_rank, distances)),
                                view<index_t, max_rank>(exactly(max_rank, indices)),
                                heddle::where{counts_as_neighbor{exclude_self}},
                                largest ? heddle::largest : heddle::ranking::least_first, options...);
    });
  });
  return {distances.to(p.scalar_type()), indices};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         "nearest_neighbors(Tensor p, Tensor q, int k, " HEDDLE_METRIC
         ", bool largest=False, bool exclude_self=False) -> (Tensor, Tensor)",
         nearest_neighbors);
}

}  // namespace heddle_torch
