#pragma once

#include <cmath>

#include <heddle/arch/math.cuh>
#include <heddle/core/numeric.cuh>

namespace heddle {
namespace thread {

/// An online softmax: a running state that takes scores one at a time, and never overflows.
///
/// With N above 0, each score comes with a vector of N values, and the state also gives their mean under the softmax,
/// as attention does. With N = 0, see the specialisation `softmax_state<Real, 0>`.
///
/// One thread owns a state, in its registers or on the host. States merge in any order, so a row can be split among
/// lanes, warps and blocks: see warp::all_merge and block::logsumexp.
///
/// @tparam Real float or double.
/// @tparam N The number of values that come with each score.
template <class Real, int N = 0>
struct softmax_state;

/// An online softmax and logsumexp of scores alone.
///
/// It holds two numbers, `max` and `rest`. Of the general state, it has neither `scores`, `sums` nor `mean()`.
///
/// Nothing, or only -inf, has a logsumexp of -inf and a softmax of 0. Any NaN makes both NaN. Otherwise any +inf makes
/// the logsumexp +inf and the softmax NaN.
///
/// The largest score's own term, which is 1, is left out of the sum. Terms too small to change 1 therefore still reach
/// the logarithms: the logsumexp of 0 and -40 is 4.2e-18.
///
/// ```cpp
/// #include <heddle/thread/softmax.cuh>
///
/// // Each thread takes the softmax of one column of a row-major matrix, in place.
/// __global__ void softmax_columns(float* x, int rows, int columns) {
///   const int j = blockIdx.x * blockDim.x + threadIdx.x;
///   if (j >= columns) return;
///   heddle::thread::softmax_state<float> state;
///   for (int i = 0; i < rows; ++i) state.push(x[i * columns + j]);
///   const auto softmax = state.normalizer();
///   for (int i = 0; i < rows; ++i) x[i * columns + j] = softmax(x[i * columns + j]);
/// }
/// ```
template <class Real>
struct softmax_state<Real, 0> {
  Real max = -detail::infinity<Real>;  ///< the largest score so far
  Real rest = 0;                       ///< the sum of exp(score - max), less 1

  /// The state of some scores, in Count - 1 exponentials.
  template <int Count>
  static HEDDLE_HOST_DEVICE softmax_state of(const Real (&scores)[Count]) {
    Real sorted[Count];
    move_largest_first(scores, sorted);
    return {sorted[0], sum_after_first(sorted, shift_for(sorted[0]))};
  }

  /// Adds several scores, in Count exponentials. That rescales the sum once, where single pushes would each time.
  template <int Count>
  HEDDLE_HOST_DEVICE void push(const Real (&scores)[Count]) {
    Real sorted[Count];
    move_largest_first(scores, sorted);
    push(sorted[0]);
    if constexpr (Count > 1) rest += sum_after_first(sorted, shift_for(max));
  }

  /// Adds one score.
  HEDDLE_HOST_DEVICE void push(Real score) {
    const auto [is_raised, factor] = raise_max(score);
    rest = (is_raised ? rest * factor : rest) + factor;
  }

  /// Adds the scores of another state.
  HEDDLE_HOST_DEVICE void merge(const softmax_state& other) { merge_and_rescale(other); }

  /// The logarithm of the sum of the scores' exponentials.
  [[nodiscard]] HEDDLE_HOST_DEVICE Real logsumexp() const { return max + std::log1p(rest); }

  /// A function that gives the softmax of any one of the scores, or with Log its logarithm.
  template <bool Log = false>
  [[nodiscard]] HEDDLE_HOST_DEVICE auto normalizer() const {
    const Real others = max < detail::infinity<Real> ? rest : detail::not_a_number<Real>;
    return softmax_function<Log>{shift_for(max), Log ? std::log1p(others) : detail::fast_divide(Real{1}, 1 + others)};
  }

  /// The softmax of one of the scores. For several, normalizer() is cheaper.
  [[nodiscard]] HEDDLE_HOST_DEVICE Real softmax(Real score) const { return normalizer()(score); }

 private:
  template <class, int>
  friend struct softmax_state;

  template <bool Log>
  struct softmax_function {
    Real shift, term;

    HEDDLE_HOST_DEVICE Real operator()(Real score) const {
      return Log ? (score - shift) - term : detail::fast_exp(score - shift) * term;
    }
  };

  /// Of two sets of terms, those with the lower max must be multiplied by `factor`.
  struct rescaling {
    bool is_raised;  ///< whether those are this state's own
    Real factor;
  };

  // Subtracting an infinite max would turn the infinities themselves into NaN.
  static HEDDLE_HOST_DEVICE Real shift_for(Real max) { return std::fabs(max) < detail::infinity<Real> ? max : Real{0}; }

  HEDDLE_HOST_DEVICE rescaling raise_max(Real other) {
    const bool is_raised = other > max;
    detail::sort_descending(max, other);
    return {is_raised, detail::fast_exp(other - shift_for(max))};
  }

  HEDDLE_HOST_DEVICE rescaling merge_and_rescale(softmax_state other) {
    const rescaling by = raise_max(other.max);
    rest = (by.is_raised ? other.rest : rest) + (1 + (by.is_raised ? rest : other.rest)) * by.factor;
    return by;
  }

  /// A tournament, whose losers stay in the array.
  template <int Count>
  static HEDDLE_HOST_DEVICE void move_largest_first(const Real (&from)[Count], Real (&to)[Count]) {
    HEDDLE_UNROLL
    for (int i = 0; i < Count; ++i) to[i] = from[i];
    HEDDLE_UNROLL
    for (int i = Count - 1; i > 0; --i) detail::sort_descending(to[i & (i - 1)], to[i]);
  }

  template <int Count>
  static HEDDLE_HOST_DEVICE Real sum_after_first([[maybe_unused]] const Real (&scores)[Count],
                                                 [[maybe_unused]] Real shift) {
    Real sum = 0;
    if constexpr (Count > 1) {
      sum = detail::fast_exp(scores[1] - shift);
      HEDDLE_UNROLL
      for (int i = 2; i < Count; ++i) sum += detail::fast_exp(scores[i] - shift);
    }
    return sum;
  }
};

/// An online softmax of scores that each come with N values.
///
/// ```cpp
/// #include <heddle/thread/packet.cuh>
/// #include <heddle/thread/softmax.cuh>
/// #include <heddle/warp/all_reduce.cuh>
///
/// // One warp takes the mean of rows of four values, weighted by the softmax of their scores.
/// __global__ void attend(const float* scores, const float* values, int keys, float* y) {
///   heddle::thread::softmax_state<float, 4> own;
///   for (int j = threadIdx.x; j < keys; j += 32) {
///     own.push(scores[j], heddle::thread::packet<float>::load(values + 4 * j));
///   }
///   const auto all = heddle::warp::all_merge(own);
///   for (int i = 0; i < 4 && threadIdx.x == 0; ++i) y[i] = all.mean(i);
/// }
/// ```
template <class Real, int N>
struct softmax_state {
  softmax_state<Real> scores;  ///< the state of the scores alone, which gives their logsumexp
  Real sums[N] = {};           ///< of exp(score - scores.max) * value

  /// Adds a score with its values, which are anything with operator[], of any element type. A score of -inf is left
  /// out, whatever its values hold.
  template <class Values>
  HEDDLE_HOST_DEVICE void push(Real score, const Values& values) {
    if (score != -detail::infinity<Real>) add({score, 0}, values);
  }

  /// Adds the scores and values of another state.
  HEDDLE_HOST_DEVICE void merge(const softmax_state& other) { add(other.scores, other.sums); }

  /// The mean of the values at i, weighted by the softmax of their scores; 0 if no score counted.
  [[nodiscard]] HEDDLE_HOST_DEVICE Real mean(int i) const { return sums[i] * scores.normalizer().term; }

 private:
  template <class Values>
  HEDDLE_HOST_DEVICE void add(const softmax_state<Real>& other, const Values& values) {
    const auto by = scores.merge_and_rescale(other);
    const Real own_factor = by.is_raised ? by.factor : Real{1};
    const Real other_factor = by.is_raised ? Real{1} : by.factor;
    HEDDLE_UNROLL
    for (int i = 0; i < N; ++i) sums[i] = sums[i] * own_factor + convert<Real>(values[i]) * other_factor;
  }
};

}  // namespace thread

/// The reducer whose result is the logsumexp of its terms. Special values are as for its state.
///
/// @tparam Real float or double.
template <class Real>
struct logsumexp_reducer {
  using state = thread::softmax_state<Real>;  ///< a partial result

  /// The state of no terms.
  [[nodiscard]] HEDDLE_HOST_DEVICE state identity() const { return {}; }
  /// The state of one term.
  [[nodiscard]] HEDDLE_HOST_DEVICE state lift(Real term, index_t /*index*/) const { return {term, 0}; }
  /// The state of the terms of both.
  [[nodiscard]] HEDDLE_HOST_DEVICE state combine(state a, const state& b) const {
    a.merge(b);
    return a;
  }
  /// The logsumexp of a state's terms.
  [[nodiscard]] HEDDLE_HOST_DEVICE Real finish(const state& all, index_t /*count*/) const { return all.logsumexp(); }
};

}  // namespace heddle
