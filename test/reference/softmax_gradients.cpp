#include "reference/softmax_gradients.hpp"

#include "reference/primitives.hpp"

namespace test::reference {
namespace {

index_t line_of(const axis_split& split, index_t at) {
  return at / split.inner / split.length * split.inner + at % split.inner;
}

bool is_class(const axis_split& split, double target) {
  return target >= 0 && target < static_cast<double>(split.length);
}

/// The share that the loss wants element `at` to have.
double wanted_share(const axis_split& split, const tensor& targets, index_t at, double smoothing) {
  const bool is_target = targets[line_of(split, at)] == static_cast<double>(at / split.inner % split.length);
  return smoothing / static_cast<double>(split.length) + (is_target ? 1 - smoothing : 0);
}

}  // namespace

tensor softmax_backward(const tensor& y, const tensor& dy, int axis, double roundoff) {
  const axis_split split(y.extents, axis);
  std::vector<running_sum> sums(split.outer * split.inner);
  for (index_t at = 0; at < y.size(); ++at) sums[line_of(split, at)].add(y[at] * dy[at]);
  tensor dx(y.extents);
  for (index_t at = 0; at < y.size(); ++at) {
    const running_sum& sum = sums[line_of(split, at)];
    dx[at] = y[at] * (dy[at] - sum.value());
    dx.errors[at] = std::abs(y[at]) * sum.error(roundoff) + rounding_error(dx[at], roundoff);
  }
  return dx;
}

tensor log_softmax_backward(const tensor& y, const tensor& dy, int axis, double roundoff) {
  const axis_split split(y.extents, axis);
  std::vector<running_sum> sums(split.outer * split.inner);
  for (index_t at = 0; at < y.size(); ++at) sums[line_of(split, at)].add(dy[at]);
  tensor dx(y.extents);
  for (index_t at = 0; at < y.size(); ++at) {
    const running_sum& sum = sums[line_of(split, at)];
    const double share = std::exp(y[at]);
    dx[at] = dy[at] - share * sum.value();
    dx.errors[at] = rounding_error(dx[at], roundoff);
    if (share > 0) dx.errors[at] += share * (sum.error(roundoff) + rounding_error(sum.value() * (2 - y[at]), roundoff));
  }
  return dx;
}

tensor logsumexp_backward(const tensor& x, const tensor& dy, int axis, double roundoff) {
  const axis_split split(x.extents, axis);
  tensor dx = softmax(x, axis, roundoff);
  for (index_t at = 0; at < x.size(); ++at) {
    dx[at] *= dy[line_of(split, at)];
    dx.errors[at] *= std::abs(dy[line_of(split, at)]);
  }
  return dx;
}

tensor cross_entropy(const tensor& x, const tensor& targets, int axis, double smoothing, double roundoff) {
  const axis_split split(x.extents, axis);
  const tensor logarithms = log_softmax(x, axis, roundoff);
  std::vector<running_sum> sums(targets.size());
  std::vector<double> shared_errors(targets.size());
  for (index_t at = 0; at < x.size(); ++at) {
    const double share = wanted_share(split, targets, at, smoothing);
    if (share == 0 || !is_class(split, targets[line_of(split, at)])) continue;
    sums[line_of(split, at)].add(-share * logarithms[at]);
    shared_errors[line_of(split, at)] += share * logarithms.errors[at];
  }
  tensor losses(targets.extents);
  for (index_t line = 0; line < losses.size(); ++line) {
    losses[line] = sums[line].value();
    if (std::isfinite(losses[line])) losses.errors[line] = sums[line].error(roundoff) + shared_errors[line];
  }
  return losses;
}

tensor cross_entropy_backward(const tensor& x, const tensor& targets, const tensor& dlosses, int axis, double smoothing,
                              double roundoff) {
  const axis_split split(x.extents, axis);
  const tensor shares = softmax(x, axis, roundoff);
  tensor dx(x.extents);
  for (index_t at = 0; at < x.size(); ++at) {
    const index_t line = line_of(split, at);
    if (!is_class(split, targets[line])) continue;
    const double wanted = wanted_share(split, targets, at, smoothing);
    dx[at] = (shares[at] - wanted) * dlosses[line];
    dx.errors[at] = (shares.errors[at] + rounding_error(wanted, roundoff)) * std::abs(dlosses[line]);
  }
  return dx;
}

}  // namespace test::reference
