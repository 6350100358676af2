#pragma once

#include "reference/rounding.hpp"

namespace test::reference {

tensor softmax_backward(const tensor& y, const tensor& dy, int axis, double roundoff);
tensor log_softmax_backward(const tensor& y, const tensor& dy, int axis, double roundoff);
tensor logsumexp_backward(const tensor& x, const tensor& dy, int axis, double roundoff);

/// A line whose target is no class gives zeros.
tensor cross_entropy(const tensor& x, const tensor& targets, int axis, double smoothing, double roundoff);
tensor cross_entropy_backward(const tensor& x, const tensor& targets, const tensor& dlosses, int axis, double smoothing,
                              double roundoff);

}  // namespace test::reference
