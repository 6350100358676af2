#pragma once

#include <heddle/core/view.cuh>

namespace heddle {

/// The parameters of a mixture of Gaussians, as views of one element type.
template <class Weights, class Means, class Factors>
struct gaussian_mixture {
  Weights weights;  ///< [components], used as they are
  Means means;      ///< [components, dimensions]
  /// [components, dimensions, dimensions], the covariances' Cholesky factors. For diagonal covariances it is
  /// [components, dimensions], the standard deviations.
  Factors factors;
};
template <class Weights, class Means, class Factors>
gaussian_mixture(Weights, Means, Factors) -> gaussian_mixture<Weights, Means, Factors>;

/// Option of mixture_log_likelihood: a further output, each component's posterior probability for each point.
template <class View>
struct responsibilities {
  View values;  ///< [points, components], of the mixture's type
};
template <class View>
responsibilities(View) -> responsibilities<View>;

/// Option of mixture_log_likelihood: a further output, the first of each point's likeliest components, or -1 if none
/// has any density there.
template <class View>
struct labels {
  View values;  ///< [points], of int
};
template <class View>
labels(View) -> labels<View>;

/// Option of mixture_log_likelihood_backward: the gradient of the responsibilities.
template <class View>
struct responsibility_gradients {
  View values;  ///< [points, components], of the mixture's type
};
template <class View>
responsibility_gradients(View) -> responsibility_gradients<View>;

/// Option of mixture_statistics and mixture_em_step: how much each point counts. A weight of 0 leaves a point out.
template <class View>
struct sample_weights {
  View values;  ///< [points], of the mixture's type
};
template <class View>
sample_weights(View) -> sample_weights<View>;

/// Option of mixture_update and mixture_em_step: what is added to the diagonal of each covariance.
struct regularization {
  double value = 1e-6;  ///< finite, and at least 0
};

/// Where each sum lies in a mixture's sufficient statistics, which are a flat array of doubles.
///
/// The sums run over the points. In them, w is a point's sample weight, r the responsibility of component k for it, and
/// u the point less that component's mean.
struct mixture_layout {
  index_t components;  ///< the number of Gaussians
  index_t dimensions;  ///< the coordinates of a point

  static constexpr index_t log_likelihood = 0;  ///< the sum of w times the point's log-likelihood
  static constexpr index_t total_weight = 1;    ///< the sum of w

  /// The sum of w r.
  [[nodiscard]] HEDDLE_HOST_DEVICE constexpr index_t mass(index_t k) const {
    return 2 + k * ((dimensions + 1) * (dimensions + 2) / 2);
  }

  /// The sum of w r u[i].
  [[nodiscard]] HEDDLE_HOST_DEVICE constexpr index_t first_moment(index_t k, index_t i) const {
    return mass(k) + 1 + i;
  }

  /// The sum of w r u[i] u[j].
  [[nodiscard]] HEDDLE_HOST_DEVICE constexpr index_t second_moment(index_t k, index_t i, index_t j) const {
    const index_t row = detail::larger(i, j);
    return first_moment(k, dimensions) + row * (row + 1) / 2 + detail::smaller(i, j);
  }

  /// The length of the whole array.
  [[nodiscard]] HEDDLE_HOST_DEVICE constexpr index_t size() const { return mass(components); }
};

/// As mixture_layout, for diagonal covariances, whose statistics have only the squares among the second moments.
struct diagonal_mixture_layout {
  index_t components;  ///< the number of Gaussians
  index_t dimensions;  ///< the coordinates of a point

  /// The sum of w times the point's log-likelihood.
  static constexpr index_t log_likelihood = mixture_layout::log_likelihood;
  static constexpr index_t total_weight = mixture_layout::total_weight;  ///< the sum of w

  /// The sum of w r.
  [[nodiscard]] HEDDLE_HOST_DEVICE constexpr index_t mass(index_t k) const { return 2 + k * (2 * dimensions + 1); }

  /// The sum of w r u[i].
  [[nodiscard]] HEDDLE_HOST_DEVICE constexpr index_t first_moment(index_t k, index_t i) const {
    return mass(k) + 1 + i;
  }

  /// The sum of w r u[i] u[i].
  [[nodiscard]] HEDDLE_HOST_DEVICE constexpr index_t second_moment(index_t k, index_t i) const {
    return first_moment(k, dimensions) + i;
  }

  /// The length of the whole array.
  [[nodiscard]] HEDDLE_HOST_DEVICE constexpr index_t size() const { return mass(components); }
};

}  // namespace heddle
