#include "points.cuh"

namespace heddle_torch {
namespace {

/// The gradient of p, in float or double. The metrics are symmetric, so q's is the same call with the sets swapped.
Tensor pairwise_distance_backward(const Tensor& p, const Tensor& q, const Tensor& d, const Tensor& dd,
                                  std::string_view name, double eps, double power, at::ArrayRef<double> box) {
  check_points(p, q);
  const named_metric metric{name, eps, power, box};
  const Tensor these = exactly(max_rank, p);
  const Tensor those = exactly(max_rank, q);
  const Tensor distances = exactly(max_rank, d);
  const Tensor given = exactly(max_rank, dd);
  Tensor dp = p.new_empty(p.sizes());
  dispatch<float, double>({these, those, distances, given}, [&](auto on, auto element) {
    using T = decltype(element);
    metric.as_options<T>([&](auto chosen, auto... /*tile*/) {
      if constexpr (std::is_same_v<decltype(chosen), heddle::hamming>) {
        dp.zero_();
      } else {
        heddle::pairwise_distance_backward(on, view<const T, max_rank>(these, "p"), view<const T, max_rank>(those, "q"),
                                           view<const T, max_rank>(distances, "d"),
                                           view<const T, max_rank>(given, "dd"),
                                           view<T, max_rank>(exactly(max_rank, dp)), heddle::not_wanted, chosen);
      }
    });
  });
  return dp;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "pairwise_distance_backward(Tensor p, Tensor q, Tensor d, Tensor dd, " HEDDLE_METRIC ") -> Tensor",
         pairwise_distance_backward);
}

}  // namespace heddle_torch
