#pragma once

#include <cmath>

#include <heddle/arch/math.cuh>

namespace heddle {

/// The activation 1 / (1 + exp(-x)), which is the default of gated_linear.
///
/// Like `silu` and `gelu`, it takes float or double, on the host or the device.
struct sigmoid {
  /// sigmoid(x). In float on the GPU, it uses the fast exponential and division.
  template <class Real>
  HEDDLE_HOST_DEVICE Real operator()(Real x) const {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<Real, float>) return detail::fast_divide(1.F, 1 + detail::fast_exp(-x));
#endif
    const Real small = std::exp(-std::fabs(x));  // which cannot overflow
    return (x < 0 ? small : Real{1}) / (1 + small);
  }

  /// The slope at x: sigmoid(x) * (1 - sigmoid(x)).
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real derivative(Real x) const {
    const Real y = (*this)(x);
    return y * (1 - y);
  }
};

/// The activation x * sigmoid(x), which makes gated_linear a SwiGLU.
struct silu {
  /// x * sigmoid(x).
  template <class Real>
  HEDDLE_HOST_DEVICE Real operator()(Real x) const {
    return x * sigmoid{}(x);
  }

  /// The slope at x: sigmoid(x) plus x times the slope of the sigmoid.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real derivative(Real x) const {
    return sigmoid{}(x) + x * sigmoid{}.derivative(x);
  }
};

/// The activation x * Phi(x), which makes gated_linear a GeGLU.
///
/// Phi is the normal distribution function itself, and not its tanh approximation.
/// It comes from the distribution's tail, as erfc does, so it keeps its relative accuracy for a negative x.
struct gelu {
  /// x * Phi(x).
  template <class Real>
  HEDDLE_HOST_DEVICE Real operator()(Real x) const {
    // Past the clamp the tail is 0, and an infinite x must not multiply it.
    const Real size = std::fmin(std::fabs(x), Real{40});
    return (x < 0 ? Real{0} : x) - size * detail::normal_tail(size);
  }

  /// The slope at x: Phi(x) plus x times the normal density.
  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real derivative(Real x) const {
    constexpr auto peak_density = static_cast<Real>(0.3989422804014327);
    const Real size = std::fmin(std::fabs(x), Real{40});
    const Real below_zero =
        detail::normal_tail(size) - size * peak_density * detail::fast_exp(Real{-0.5} * size * size);
    if (x != x) return x;  // NOLINT(misc-redundant-expression): tests for NaN
    return x < 0 ? below_zero : 1 - below_zero;
  }
};

/// Option of gated_linear: the gate's function, in place of the sigmoid. Any callable from the accumulator type to it.
/// For gated_linear_backward it also needs a member `derivative` of the same form.
template <class Function>
struct activation {
  Function function;  ///< `sigmoid{}`, `silu{}`, `gelu{}` or your own
};
template <class Function>
activation(Function) -> activation<Function>;

}  // namespace heddle
