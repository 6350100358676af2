#pragma once

#include "support/tensor.hpp"

namespace test::reference {

struct mixture {
  tensor weights;  ///< [components]
  tensor means;    ///< [components, dimensions]
  tensor factors;  ///< [components, dimensions, dimensions]
};

struct mixture_scores {
  tensor log_likelihoods;   ///< [points]
  tensor responsibilities;  ///< [points, components]
  tensor labels;            ///< [points]
};

mixture_scores score(const tensor& points, const mixture& model);

/// The sums in the order that docs/gaussian_mixture.md gives.
tensor mixture_statistics(const tensor& points, const tensor& sample_weights, const mixture& model);

/// One step of expectation-maximisation, in two passes: the means, then the scatter around them.
mixture em_step(const tensor& points, const tensor& sample_weights, const mixture& model, double regularization);

struct mixture_gradients {
  tensor points;
  mixture parameters;
};

/// From the gradients of the log-likelihoods and of the responsibilities.
mixture_gradients score_gradients(const tensor& points, const mixture& model, const tensor& dy, const tensor& dshares);

}  // namespace test::reference
