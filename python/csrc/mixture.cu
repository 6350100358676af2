#include <heddle/gaussian_mixture.cuh>

#include "glue.cuh"

namespace heddle_torch {
namespace {

template <class T, int FactorRank>
auto mixture_of(const Tensor& weights, const Tensor& means, const Tensor& factors) {
  return heddle::gaussian_mixture{view<T, 1>(weights, "weights"), view<T, 2>(means, "means"),
                                  view<T, FactorRank>(factors, "factors")};
}

/// As dispatch, and also passes the rank of the factors: 2 for diagonal ones.
template <class Run>
void on_mixture(std::initializer_list<heddle::detail::tensor_argument> tensors, const Tensor& factors, Run run) {
  dispatch<float, double>(tensors, [&](auto on, auto element) {
    factors.dim() == 2 ? run(on, element, std::integral_constant<int, 2>{})
                       : run(on, element, std::integral_constant<int, 3>{});
  });
}

/// The log-likelihoods of [..., dimensions]. further(T{}) gives the options.
template <class... Further>
Tensor score(const Tensor& points, const Tensor& weights, const Tensor& means, const Tensor& factors,
             Further... further) {
  TORCH_CHECK(points.dim() >= 1, "heddle: points must be [..., dimensions]");
  Tensor y = points.new_empty(shape_without(points, -1));
  on_mixture({points, weights, means, factors}, factors, [&](auto on, auto element, auto rank) {
    using T = decltype(element);
    heddle::mixture_log_likelihood(on, view<const T, 2>(exactly(2, points), "points"),
                                   mixture_of<const T, rank()>(weights, means, factors), view<T, 1>(exactly(1, y)),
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

/// The gradients of the points and of the parameters. Those that are not wanted are empty.
std::tuple<Tensor, Tensor, Tensor, Tensor> mixture_backward(const Tensor& points, const Tensor& weights,
                                                            const Tensor& means, const Tensor& factors,
                                                            const Tensor& grad, const optional_tensor& of_shares,
                                                            bool wants_points, bool wants_parameters) {
  const auto like = [](const Tensor& x, bool is_wanted) {
    return is_wanted ? x.new_empty(x.sizes()) : x.new_empty({0});
  };
  const Tensor dpoints = like(points, wants_points);
  const std::tuple dmixture{like(weights, wants_parameters), like(means, wants_parameters),
                            like(factors, wants_parameters)};
  on_mixture({points, weights, means, factors, grad, of_shares}, factors, [&](auto on, auto element, auto rank) {
    using T = decltype(element);
    constexpr int axes = decltype(rank)::value;
    const auto run = [&](auto of_points, auto of_mixture) {
      const auto call = [&](auto... options) {
        heddle::mixture_log_likelihood_backward(
            on, view<const T, 2>(exactly(2, points), "points"), mixture_of<const T, axes>(weights, means, factors),
            view<const T, 1>(exactly(1, grad), "grad"), of_points, of_mixture, options...);
      };
      of_shares ? call(heddle::responsibility_gradients{view<const T, 2>(exactly(2, *of_shares), "grad")}) : call();
    };
    const auto with_points = [&](auto of_points) {
      wants_parameters ? run(of_points, std::apply(mixture_of<T, axes>, dmixture)) : run(of_points, heddle::not_wanted);
    };
    wants_points ? with_points(view<T, 2>(exactly(2, dpoints))) : with_points(heddle::not_wanted);
  });
  return std::tuple_cat(std::tuple{dpoints}, dmixture);
}

Tensor mixture_statistics(const Tensor& points, const Tensor& weights, const Tensor& means, const Tensor& factors,
                          const optional_tensor& sample_weights) {
  Tensor statistics;
  on_mixture({points, weights, means, factors, sample_weights}, factors, [&](auto on, auto element, auto rank) {
    using T = decltype(element);
    const auto mixture = mixture_of<const T, rank()>(weights, means, factors);
    using layout = std::conditional_t<rank() == 2, heddle::diagonal_mixture_layout, heddle::mixture_layout>;
    statistics = points.new_empty({layout{means.size(0), means.size(1)}.size()}, at::kDouble);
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
  on_mixture({means, weights, factors, statistics}, factors, [&](auto on, auto element, auto rank) {
    heddle::mixture_update(on, view<const double, 1>(statistics, "statistics"),
                           std::apply(mixture_of<decltype(element), rank()>, fitted),
                           heddle::regularization{regularization});
  });
  return fitted;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  const std::string given = "(Tensor points, Tensor weights, Tensor means, Tensor factors";
  define(library, "mixture_log_likelihood" + given + ") -> Tensor", mixture_log_likelihood);
  define(library, "mixture_responsibilities" + given + ") -> (Tensor, Tensor)", mixture_responsibilities);
  define(library, "mixture_labels" + given + ") -> Tensor", mixture_labels);
  define(library,
         "mixture_backward" + given +
             ", Tensor grad, Tensor? of_shares, bool wants_points, bool wants_parameters) -> (Tensor, Tensor, Tensor, "
             "Tensor)",
         mixture_backward);
  define(library, "mixture_statistics" + given + ", Tensor? sample_weights) -> Tensor", mixture_statistics);
  define(library,
         "mixture_update(Tensor statistics, Tensor weights, Tensor means, Tensor factors, float regularization) -> "
         "(Tensor, Tensor, Tensor)",
         mixture_update);
}

}  // namespace heddle_torch
