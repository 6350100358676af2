#include "reference/mixture.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace test::reference {
namespace {

/// The z that solves L z = point - mean.
std::vector<double> whitened(const tensor& points, index_t p, const mixture& model, index_t k) {
  const index_t d = points.extents[1];
  std::vector<double> z(d);
  for (index_t i = 0; i < d; ++i) {
    const index_t row = (k * d + i) * d;
    z[i] = points[p * d + i] - model.means[k * d + i];
    for (index_t j = 0; j < i; ++j) z[i] -= model.factors[row + j] * z[j];
    z[i] /= model.factors[row + i];
  }
  return z;
}

double log_joint(const tensor& points, index_t p, const mixture& model, index_t k) {
  const index_t d = points.extents[1];
  const std::vector<double> z = whitened(points, p, model, k);
  double result = std::log(model.weights[k]);
  for (index_t i = 0; i < d; ++i) {
    result -= z[i] * z[i] / 2 + std::log(std::sqrt(2 * M_PI) * model.factors[(k * d + i) * d + i]);
  }
  return result;
}

/// Adds `slope` times the gradients of one log-joint.
void add_gradients(const tensor& points, index_t p, const mixture& model, index_t k, double slope,
                   mixture_gradients& to) {
  const index_t d = points.extents[1];
  const std::vector<double> z = whitened(points, p, model, k);
  std::vector<double> v = z;  // solves L^T v = z
  for (index_t i = d - 1; i >= 0; --i) {
    const index_t row = (k * d + i) * d;
    v[i] /= model.factors[row + i];
    for (index_t j = 0; j < i; ++j) v[j] -= model.factors[row + j] * v[i];
    to.points[p * d + i] -= slope * v[i];
    to.parameters.means[k * d + i] += slope * v[i];
    for (index_t j = 0; j <= i; ++j) to.parameters.factors[row + j] += slope * v[i] * z[j];
    to.parameters.factors[row + i] -= slope / model.factors[row + i];
  }
  to.parameters.weights[k] += slope / model.weights[k];
}

/// Sums over the points, each weighted by its sample weight and by one component's responsibility.
struct component_sums {
  const tensor* points;
  const tensor* sample_weights;
  const tensor* responsibilities;
  index_t k;

  /// Of the product of these coordinates, less those of component k's row of `centres`.
  [[nodiscard]] double of(const shape& axes, const tensor& centres) const {
    const index_t d = points->extents[1];
    double sum = 0;
    for (index_t p = 0; p < points->extents[0]; ++p) {
      double term = (*sample_weights)[p] * (*responsibilities)[p * responsibilities->extents[1] + k];
      for (const index_t i : axes) term *= (*points)[p * d + i] - centres[k * d + i];
      if ((*sample_weights)[p] > 0) sum += term;
    }
    return sum;
  }
};

}  // namespace

mixture_scores score(const tensor& points, const mixture& model) {
  const index_t n = points.extents[0];
  const index_t components = model.weights.size();
  mixture_scores result{tensor({n}, -infinity), tensor({n, components}), tensor({n}, -1)};
  for (index_t p = 0; p < n && components > 0; ++p) {
    std::vector<double> joints(components);
    for (index_t k = 0; k < components; ++k) joints[k] = log_joint(points, p, model, k);
    const auto best = std::max_element(joints.begin(), joints.end());
    if (*best == -infinity) continue;
    double sum = 0;
    for (const double joint : joints) sum += std::exp(joint - *best);
    result.log_likelihoods[p] = *best + std::log(sum);
    result.labels[p] = static_cast<double>(best - joints.begin());
    for (index_t k = 0; k < components; ++k) {
      result.responsibilities[p * components + k] = std::exp(joints[k] - *best) / sum;
    }
  }
  return result;
}

tensor mixture_statistics(const tensor& points, const tensor& sample_weights, const mixture& model) {
  const mixture_scores scores = score(points, model);
  std::vector<double> sums(2);
  for (index_t p = 0; p < points.extents[0]; ++p) {
    if (sample_weights[p] > 0) sums[0] += sample_weights[p] * scores.log_likelihoods[p];
    sums[1] += sample_weights[p];
  }
  for (index_t k = 0; k < model.weights.size(); ++k) {
    const component_sums sum{&points, &sample_weights, &scores.responsibilities, k};
    sums.push_back(sum.of({}, model.means));
    for (index_t i = 0; i < points.extents[1]; ++i) sums.push_back(sum.of({i}, model.means));
    for (index_t i = 0; i < points.extents[1]; ++i) {
      for (index_t j = 0; j <= i; ++j) sums.push_back(sum.of({i, j}, model.means));
    }
  }
  return list(std::move(sums));
}

mixture em_step(const tensor& points, const tensor& sample_weights, const mixture& model, double regularization) {
  const index_t d = points.extents[1];
  const mixture_scores scores = score(points, model);
  double total = 0;
  for (const double weight : sample_weights.values) total += weight;

  mixture result{model.weights, model.means, tensor(model.factors.extents)};
  for (index_t k = 0; k < model.weights.size(); ++k) {
    const component_sums sum{&points, &sample_weights, &scores.responsibilities, k};
    const double mass = sum.of({}, model.means);
    result.weights[k] = mass / total;
    for (index_t i = 0; i < d; ++i) result.means[k * d + i] += sum.of({i}, model.means) / mass;
    const auto factor = [&](index_t i, index_t j) -> double& { return result.factors[(k * d + i) * d + j]; };
    for (index_t i = 0; i < d; ++i) {
      for (index_t j = 0; j <= i; ++j) {
        double rest = sum.of({i, j}, result.means) / mass + (i == j ? regularization : 0);
        for (index_t m = 0; m < j; ++m) rest -= factor(i, m) * factor(j, m);
        factor(i, j) = i == j ? std::sqrt(rest) : rest / factor(j, j);
      }
    }
  }
  return result;
}

mixture_gradients score_gradients(const tensor& points, const mixture& model, const tensor& dy, const tensor& dshares) {
  const index_t components = model.weights.size();
  const tensor shares = score(points, model).responsibilities;
  mixture_gradients result{tensor(points.extents),
                           {tensor(model.weights.extents), tensor(model.means.extents), tensor(model.factors.extents)}};
  for (index_t p = 0; p < points.extents[0]; ++p) {
    double mean = 0;
    for (index_t at = p * components; at < (p + 1) * components; ++at) mean += shares[at] * dshares[at];
    for (index_t k = 0; k < components; ++k) {
      const double slope = shares[p * components + k] * (dy[p] + dshares[p * components + k] - mean);
      if (model.weights[k] > 0) add_gradients(points, p, model, k, slope, result);
    }
  }
  return result;
}

}  // namespace test::reference
