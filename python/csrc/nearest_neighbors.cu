#include "points.cuh"

namespace heddle_torch {
namespace {

std::tuple<Tensor, Tensor> nearest_neighbors(const Tensor& p, const Tensor& q, index_t count, std::string_view name,
                                             double eps, double power, at::ArrayRef<double> box) {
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
                                view<index_t, max_rank>(exactly(max_rank, indices)), options...);
    });
  });
  return {distances.to(p.scalar_type()), indices};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "nearest_neighbors(Tensor p, Tensor q, int k, " HEDDLE_METRIC ") -> (Tensor, Tensor)",
         nearest_neighbors);
}

}  // namespace heddle_torch
