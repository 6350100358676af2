#include <heddle/cholesky.cuh>
#include <heddle/gaussian_mixture.cuh>

#include "glue.cuh"

namespace heddle_torch {
namespace {

std::tuple<Tensor, Tensor> cholesky(const Tensor& a) {
  Tensor l = a.new_empty(a.sizes());
  Tensor info;
  dispatch<float, double>({a}, [&](auto on, auto element) {
    with_rank<2>(a, [&](auto rank) {
      using T = decltype(element);
      constexpr int axes = decltype(rank)::value;
      info = a.new_empty(shape_without(a, -2, 2), at::kInt);
      heddle::cholesky(on, view<const T, axes>(a, "a"), view<T, axes>(l), view<int, axes - 2>(info));
    });
  });
  return {l, info};
}

Tensor triangular_solve(const Tensor& l, const Tensor& b, bool transposed) {
  Tensor x = b.new_empty(b.sizes());
  dispatch<float, double>({l, b}, [&](auto on, auto element) {
    with_rank<2>(l, [&](auto rank) {
      using T = decltype(element);
      constexpr int axes = decltype(rank)::value;
      const auto solve = [&](auto... options) {
        heddle::triangular_solve(on, view<const T, axes>(l, "l"), view<const T, axes>(b, "b"), view<T, axes>(x, "b"),
                                 options...);
      };
      transposed ? solve(heddle::transposed) : solve();
    });
  });
  return x;
}

Tensor mixture_log_likelihood(const Tensor& points, const Tensor& weights, const Tensor& means, const Tensor& factors) {
  Tensor y = points.new_empty({points.size(0)});
  dispatch<float, double>({points, weights, means, factors}, [&](auto on, auto element) {
    using T = decltype(element);
    const heddle::gaussian_mixture mixture{view<const T, 1>(weights, "weights"), view<const T, 2>(means, "means"),
                                           view<const T, 3>(factors, "factors")};
    heddle::mixture_log_likelihood(on, view<const T, 2>(points, "points"), mixture, view<T, 1>(y));
  });
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "cholesky(Tensor a) -> (Tensor, Tensor)", cholesky);
  define(library, "triangular_solve(Tensor l, Tensor b, bool transposed) -> Tensor", triangular_solve);
  define(library, "mixture_log_likelihood(Tensor points, Tensor weights, Tensor means, Tensor factors) -> Tensor",
         mixture_log_likelihood);
}

}  // namespace heddle_torch
