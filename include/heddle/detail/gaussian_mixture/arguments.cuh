#pragma once

#include <cmath>

#include <heddle/core/call.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/core/options.cuh>
#include <heddle/detail/gaussian_mixture/problem.cuh>

// The checks that the mixture's calls share.

namespace heddle::detail {

template <class View, class T, int Rank>
inline constexpr bool is_input_of = std::is_same_v<value_t<View>, T> && rank_of<View> == Rank;

template <class View, class T, int Rank>
inline constexpr bool is_output_of = is_input_of<View, T, Rank> && is_writable<View>;

template <class Factors>
using layout_for = std::conditional_t<rank_of<Factors> == 2, diagonal_mixture_layout, mixture_layout>;

/// A mixture's views, checked against each other. T is const unless the call writes them.
template <class T, class Layout>
struct mixture_arguments {
  using real = std::remove_const_t<T>;
  argument weights, means, factors;

  mixture_arguments(call& /*call*/, absent /*not_wanted*/, bool /*is_gradient*/) {}

  template <class Weights, class Means, class Factors>
  mixture_arguments(call& call, const gaussian_mixture<Weights, Means, Factors>& mixture, bool is_gradient = false)
      : weights(is_gradient ? "dweights" : "weights", mixture.weights),
        means(is_gradient ? "dmeans" : "means", mixture.means),
        factors(is_gradient ? "dfactors" : "factors", mixture.factors) {
    static_assert(is_one_of<real, float, double> && is_input_of<Weights, real, 1> && is_input_of<Means, real, 2> &&
                      is_input_of < Factors,
                  real, is_diagonal<Layout> ? 2 : 3 >,
                  "heddle: a mixture's weights, means and factors must be views of rank 1, 2 and 3 (or 2 for diagonal "
                  "factors), all of float or all of double");
    static_assert(std::is_const_v<T> || (is_writable<Weights> && is_writable<Means> && is_writable<Factors>),
                  "heddle: a mixture that is updated must be writable");
    const auto [components, dimensions] = layout();
    call.require_shape(weights, {components}, means);
    call.require_shape(factors, is_diagonal<Layout> ? means.extents : shape{components, dimensions, dimensions}, means);
    call.require(components < 1 << 30 && dimensions < 1 << 15, means,
                 " is too large: there must be fewer than 2^30 components and 2^15 dimensions");
  }

  [[nodiscard]] Layout layout() const { return {means.extents[0], means.extents[1]}; }

  template <class U = T>
  [[nodiscard]] folded_mixture<U, Layout> fold() const {
    return {as_strided<U>(weights), as_matrices<U>(means).first,
            is_diagonal<Layout> ? as_diagonals(as_matrices<U>(factors).first) : as_matrices<U>(factors)};
  }

  template <class Points>
  argument check_points(call& call, const Points& points) const {
    static_assert(is_input_of<Points, real, 2>, "heddle: points must be a view of rank 2, with the mixture's type");
    const argument result("points", points);
    call.require_shape(result, {result.extents[0], means.extents[1]}, means);
    return result;
  }

  template <class... Options>
  static argument check_sample_weights(call& call, const argument& points, const Options&... options) {
    using View = decltype(find_values<sample_weights>(options...));
    static_assert(is_absent<View> || is_input_of<View, real, 1>,
                  "heddle: sample_weights must be a view of rank 1, with the mixture's type");
    const argument result("sample_weights", find_values<sample_weights>(options...));
    call.require_shape(result, {points.extents[0]}, points);
    return result;
  }

  template <class Statistics>
  argument check_statistics(call& call, const Statistics& statistics) const {
    static_assert(is_input_of<Statistics, double, 1>, "heddle: statistics must be a view of double, of rank 1");
    const argument result("statistics", statistics);
    if (call.ok()) call.require_shape(result, {layout().size()}, means);
    return result;
  }
};

template <class... Options>
double check_regularization(call& call, const Options&... options) {
  const double value = value_or(find_option<regularization>(options...), regularization{}).value;
  call.require(value >= 0 && std::isfinite(value), "the regularization must be finite and at least 0");
  return value;
}

}  // namespace heddle::detail
