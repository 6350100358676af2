#pragma once

#include <heddle/arch/math.cuh>
#include <heddle/core/numeric.cuh>

namespace heddle::thread {

/// The running mean and variance of the values that one thread has seen.
///
/// States merge in any order, for example by `warp::all_merge`. They keep squared deviations and not raw squares, so
/// data far from 0 keeps its variance, and constant data has none. The count is a Real too, so in float each push must
/// add at least 2^-24 of the count so far.
///
/// It lives in one thread's registers, needs no shared storage or barrier, and works on the host too.
///
/// @tparam Real float or double.
///
/// ```cpp
/// #include <heddle/thread/moments.cuh>
///
/// __global__ void column_variances(const float* x, int rows, int columns, float* variances) {
///   const int column = blockIdx.x * blockDim.x + threadIdx.x;
///   if (column >= columns) return;
///   heddle::thread::moments<float> seen;
///   for (heddle::index_t row = 0; row < rows; ++row) seen.push(x[row * columns + column]);
///   variances[column] = seen.variance();
/// }
/// ```
template <class Real>
struct moments {
  Real count = 0;    ///< how many values were added
  Real mean = 0;     ///< their mean; 0 for none
  Real squares = 0;  ///< the sum of (x - mean)^2

  /// Adds the first `used` of those values, at least one. This is faster than adding them one by one.
  template <int N>
  HEDDLE_HOST_DEVICE void push(const Real (&values)[N], int used = N) {
    Real sum = 0;
    Real sum_of_squares = 0;
    HEDDLE_UNROLL
    for (int i = 1; i < N; ++i) {
      const Real deviation = i < used ? values[i] - values[0] : Real{0};
      sum += deviation;
      sum_of_squares += deviation * deviation;
    }
    const Real offset = detail::fast_divide(sum, Real(used));
    merge({Real(used), values[0] + offset, sum_of_squares - sum * offset});
  }

  /// The same values measured from 0, so that their variance is their mean square.
  [[nodiscard]] HEDDLE_HOST_DEVICE moments about_zero() const { return {count, 0, squares + count * mean * mean}; }

  /// Adds one value.
  HEDDLE_HOST_DEVICE void push(Real value) { merge({1, value, 0}); }

  /// Adds all the values that another state has seen.
  HEDDLE_HOST_DEVICE void merge(const moments& other) {
    const Real share = count == 0 ? Real{1} : detail::fast_divide(other.count, count + other.count);
    const Real gap = other.mean - mean;
    squares += other.squares + gap * (count * share) * gap;
    mean += gap * share;
    count += other.count;
  }

  /// The biased variance; 0 for no values.
  [[nodiscard]] HEDDLE_HOST_DEVICE Real variance() const { return count == 0 ? Real{0} : squares / count; }
};

/// The function that maps x to (x - mean) / sqrt(variance + eps): a LayerNorm without its gamma and beta.
///
/// It is two numbers in one thread's registers, and works on the host too. By default it leaves x as it is.
///
/// @tparam Real float or double.
///
/// ```cpp
/// #include <heddle/thread/moments.cuh>
///
/// __global__ void standardize_rows(float (*rows)[4]) {  // a row for each thread
///   float(&row)[4] = rows[blockIdx.x * blockDim.x + threadIdx.x];
///   heddle::thread::moments<float> seen;
///   seen.push(row);
///   const heddle::thread::standardizer<float> standardize(seen, 1e-5F);
///   for (float& value : row) value = standardize(value);
/// }
/// ```
template <class Real>
struct standardizer {
  Real mean = 0;   ///< what is subtracted from x
  Real scale = 1;  ///< 1 / sqrt(variance + eps)

  standardizer() = default;
  /// Takes the mean and variance of `of`. With `of.about_zero()`, the function is that of an RMSNorm.
  HEDDLE_HOST_DEVICE standardizer(const moments<Real>& of, Real eps)
      : mean(of.mean), scale(detail::inverse_root(of.variance() + eps)) {}

  /// (x - mean) * scale.
  HEDDLE_HOST_DEVICE Real operator()(Real x) const { return (x - mean) * scale; }
};

}  // namespace heddle::thread
