#include <heddle/gaussian_mixture.cuh>

#include "glue.cuh"

namespace heddle_torch {
namespace {

template <class T>
auto mixture_of(const Tensor& weights, const Tensor& means, const Tensor& factors) {
  return heddle::gaussian_mixture{view<T, 1>(weights, "weights"), view<T, 2>(means, "means"),
                                  view<T, 3>(factors, "factors")};
}

/// The log-likelihoods of [..., dimensions]. further(T{}) gives the options.
template <class... Further>
Tensor score(const Tensor& points, const Tensor& weights, const Tensor& means, const Tensor& factors,
             Further... further) {
  TORCH_CHECK(points.dim() >= 1, "heddle: points must be [..., dimensions]");
  Tensor y = points.new_empty(shape_without(points, -1));
  dispatch<float, double>({points, weights, means, factors}, [&](auto on, auto element) {
    using T = decltype(element);
    heddle::mixture_log_likelihood(on, view<const T, 2>(exactly(2, points), "points"),
                                   mixture_of<const T>(weights, means, factors), view<T, 1>(exactly(1, y)),
                                   further(element)...);
  });
  return y;
}

Tensor mixture_log_likelihood(const Tensor& points, const Tensor& weights, const Tensor& means, const Tensor& factors) {
  return score(points, weights, means, factors);
}

std::tuple<Tensor, Tensor> mixture_responsibilities(const Tensor& points, const Tensor& weights, const Tensor& means,
                                                    const Tensor& factors) {
  const Tensor shares = points.new_empty(shape_with(points, -1, weights.numel()));
  return {shares, score(points, weights, means, factors, [&](auto element) {
            return heddle::responsibilities{view<decltype(element), 2>(exactly(2, shares))};
          })};
}

Tensor mixture_labels(const Tensor& points, const Tensor& weights, const Tensor& means, const Tensor& factors) {
  const Tensor labels = points.new_empty(shape_without(points, -1), at::kInt);
  score(points, weights, means, factors, [&](auto) { return heddle::labels{view<int, 1>(exactly(1, labels))}; });
  return labels.to(at::kLong);
}

Tensor mixture_statistics(const Tensor& points, const Tensor& weights, const Tensor& means, const Tensor& factors,
                          const optional_tensor& sample_weights) {
  Tensor statistics;
  dispatch<float, double>({points, weights, means, factors, sample_weights}, [&](auto on, auto element) {
    using T = decltype(element);
    const auto mixture = mixture_of<const T>(weights, means, factors);
    statistics = points.new_empty({heddle::mixture_layout{means.size(0), means.size(1)}.size()}, at::kDouble);
    const auto run = [&](auto... options) {
      heddle::mixture_statistics(on, view<const T, 2>(points, "points"), mixture, view<double, 1>(statistics),
                                 options...);
    };
    sample_weights ? run(heddle::sample_weights{view<const T, 1>(sample_weights->to(dtype<T>), "sample_weights")})
                   : run();
  });
  return statistics;
}

std::tuple<Tensor, Tensor, Tensor> mixture_update(const Tensor& statistics, const Tensor& weights, const Tensor& means,
                                                  const Tensor& factors, double regularization) {
  const auto copy = [](const Tensor& x) { return x.clone(at::MemoryFormat::Contiguous); };
  std::tuple fitted{copy(weights), copy(means), copy(factors)};
  dispatch<float, double>({means, weights, factors, statistics}, [&](auto on, auto element) {
    heddle::mixture_update(on, view<const double, 1>(statistics, "statistics"),
                           std::apply(mixture_of<decltype(element)>, fitted), heddle::regularization{regularization});
  });
  return fitted;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  const std::string given = "(Tensor points, Tensor weights, Tensor means, Tensor factors";
  define(library, "mixture_log_likelihood" + given + ") -> Tensor", mixture_log_likelihood);
  define(library, "mixture_responsibilities" + given + ") -> (Tensor, Tensor)", mixture_responsibilities);
  define(library, "mixture_labels" + given + ") -> Tensor", mixture_labels);
  define(library, "mixture_statistics" + given + ", Tensor? sample_weights) -> Tensor", mixture_statistics);
  define(library,
         "mixture_update(Tensor statistics, Tensor weights, Tensor means, Tensor factors, float regularization) -> "
         "(Tensor, Tensor, Tensor)",
         mixture_update);
}

}  // namespace heddle_torch
