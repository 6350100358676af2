#pragma once

#include <cmath>

#include <heddle/arch/math.cuh>
#include <heddle/core/numeric.cuh>

namespace heddle::thread {

/// A running logsumexp, which never overflows.
///
/// One thread owns a state, in its registers or on the host. States merge in any order, so a row can be split among
/// lanes, warps and blocks. Nothing, or only -inf, gives -inf; any NaN gives NaN; otherwise any +inf gives +inf.
///
/// Its error is absolute: a term too small to change a sum of 1 is lost. softmax_state keeps such terms.
///
/// @tparam Real float or double.
///
/// ```cpp
/// #include <heddle/thread/logsumexp.cuh>
///
/// // Each thread reduces one column of a row-major matrix.
/// __global__ void column_logsumexp(const float* x, int rows, int columns, float* y) {
///   const int j = blockIdx.x * blockDim.x + threadIdx.x;
///   if (j >= columns) return;
///   heddle::thread::logsumexp_state<float> state;
///   for (int i = 0; i < rows; ++i) state.push(x[i * columns + j]);
///   y[j] = state.value();
/// }
/// ```
template <class Real>
struct logsumexp_state {
  Real max = -detail::infinity<Real>;  ///< the largest value so far
  Real sum = 0;                        ///< of exp(x - max), or of exp(x) while max is infinite

  /// The state of some values, in N exponentials.
  template <int N>
  static HEDDLE_HOST_DEVICE logsumexp_state of(const Real (&values)[N]) {
    Real highest = values[0];
    HEDDLE_UNROLL
    for (int i = 1; i < N; ++i) highest = std::fmax(highest, values[i]);
    const Real shift = shift_for(highest);
    Real total = detail::fast_exp(values[0] - shift);
    HEDDLE_UNROLL
    for (int i = 1; i < N; ++i) total += detail::fast_exp(values[i] - shift);
    return {std::fmax(highest, -detail::infinity<Real>), total};
  }

  /// Adds several values. That takes N + 1 exponentials, which is cheaper than one value at a time.
  template <int N>
  HEDDLE_HOST_DEVICE void push(const Real (&values)[N]) {
    Real highest = max;
    HEDDLE_UNROLL
    for (int i = 0; i < N; ++i) highest = std::fmax(highest, values[i]);
    const Real shift = raise_max(highest);
    Real added = 0;
    HEDDLE_UNROLL
    for (int i = 0; i < N; ++i) added += detail::fast_exp(values[i] - shift);
    sum += added;
  }

  /// Adds one value.
  HEDDLE_HOST_DEVICE void push(Real value) {
    const Real values[] = {value};
    push(values);
  }

  /// Adds the values of another state.
  HEDDLE_HOST_DEVICE void merge(const logsumexp_state& other) {
    const Real shift = raise_max(std::fmax(max, other.max));
    sum += other.sum * detail::fast_exp(other.max - shift);
  }

  /// The logsumexp of the values so far.
  [[nodiscard]] HEDDLE_HOST_DEVICE Real value() const { return shift_for(max) + std::log(sum); }

  /// A function that gives the softmax of any one of the values, or with Log its logarithm. The softmax is 0 if they
  /// are all -inf, and NaN if any is NaN or +inf.
  template <bool Log = false>
  [[nodiscard]] HEDDLE_HOST_DEVICE auto normalizer() const {
    const Real total = sum == 0 ? Real{1} : sum + (max - max);
    return softmax_function<Log>{shift_for(max), Log ? std::log(total) : detail::fast_divide(Real{1}, total)};
  }

  /// The softmax of x, which is one of the values. For several, normalizer() is cheaper.
  [[nodiscard]] HEDDLE_HOST_DEVICE Real softmax(Real x) const { return normalizer()(x); }

 private:
  template <bool Log>
  struct softmax_function {
    Real shift, term;

    HEDDLE_HOST_DEVICE Real operator()(Real x) const {
      return Log ? (x - shift) - term : detail::fast_exp(x - shift) * term;
    }
  };

  // Subtracting an infinite max would turn the infinities themselves into NaN.
  static HEDDLE_HOST_DEVICE Real shift_for(Real max) { return std::fabs(max) < detail::infinity<Real> ? max : Real{0}; }

  HEDDLE_HOST_DEVICE Real raise_max(Real highest) {
    const Real shift = shift_for(highest);
    sum *= detail::fast_exp(max - shift);
    max = highest;
    return shift;
  }
};

}  // namespace heddle::thread
