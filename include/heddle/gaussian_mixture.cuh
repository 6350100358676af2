#pragma once

#include <heddle/cholesky.cuh>
#include <heddle/detail/gaussian_mixture/arguments.cuh>
#include <heddle/detail/gaussian_mixture/launch.cuh>
#include <heddle/functors/mixture.cuh>

namespace heddle {

/// Scores points under a mixture of Gaussians: y[p] is the logarithm of its density at points[p].
///
/// The points are [points, dimensions] of float or double, and the mixture has their element type. Its covariances are
/// full, or diagonal if its factors have rank 2. A component whose parameters are not finite, whose weight is negative
/// or whose factor's diagonal is not positive is bad data, and takes no part.
///
/// Options: `responsibilities{r}`, `labels{l}`, `std::nothrow`. Scratch: a padded copy of the mixture, and for few
/// points some partial scores if the allocator has room.
template <class Executor, class Points, class Weights, class Means, class Factors, class Y, class... Options>
static detail::result_t<Options...> mixture_log_likelihood(const Executor& on, const Points& points,
                                                           const gaussian_mixture<Weights, Means, Factors>& mixture,
                                                           const Y& y, const Options&... options) {
  using namespace detail;
  using Real = value_t<Means>;
  allow_options<responsibilities<absent>, labels<absent>>(options...);
  using Shares = decltype(find_values<responsibilities>(options...));
  using Labels = decltype(find_values<labels>(options...));
  static_assert(is_output_of<Y, Real, 1> && (is_absent<Shares> || is_output_of<Shares, Real, 2>),
                "heddle: y and responsibilities must be writable views of rank 1 and 2, with the mixture's type");
  static_assert(is_absent<Labels> || is_output_of<Labels, int, 1>,
                "heddle: labels must be a writable view of int, of rank 1");

  context_t<Executor> call(on, "mixture_log_likelihood");
  const mixture_arguments<const Real, layout_for<Factors>> model(call, mixture);
  const argument in = model.check_points(call, points);
  const argument out("y", y);
  const argument shares("responsibilities", find_values<responsibilities>(options...));
  const argument best("labels", find_values<labels>(options...));
  call.require_shape(out, {in.extents[0]}, in);
  call.require_shape(shares, {in.extents[0], model.means.extents[0]}, in, " and ", model.means);
  call.require_shape(best, out.extents, in);

  if (call.admit({in, model.weights, model.means, model.factors}, {out, shares, best}) && out.has_elements()) {
    const auto prepared = prepare_density<static_last_extent<Points>>(call, model.fold());
    score_problem<Real> problem{
        as_matrices<const Real>(in).first, prepared.first, as_strided<Real>(out), {}, as_strided<int>(best)};
    if (shares.has_elements()) problem.shares = as_matrices<Real>(shares).first;
    run_mixture_scores<static_last_extent<Points>, layout_for<Factors>>(call, problem);
  }
  return conclude<Options...>(call.outcome());
}

/// The gradients of mixture_log_likelihood's points and parameters, from that of y. `dmixture` is a gaussian_mixture of
/// writable views like the mixture's. Either may be `not_wanted`. A component that takes no part, or whose weight is 0,
/// gets zeros, and so do the factors above their diagonals.
///
/// Options: `responsibility_gradients{dr}`, `std::nothrow`. Scratch: as for mixture_statistics, with one more array of
/// them, and three more padded copies of full factors.
template <class Executor, class Points, class Weights, class Means, class Factors, class Dy, class Dpoints,
          class Dmixture, class... Options>
static detail::result_t<Options...> mixture_log_likelihood_backward(
    const Executor& on, const Points& points, const gaussian_mixture<Weights, Means, Factors>& mixture, const Dy& dy,
    const Dpoints& dpoints, const Dmixture& dmixture, const Options&... options) {
  using namespace detail;
  using Real = value_t<Means>;
  using Layout = layout_for<Factors>;
  allow_options<responsibility_gradients<absent>>(options...);
  using Dshares = decltype(find_values<responsibility_gradients>(options...));
  static_assert(is_input_of<Dy, Real, 1> && (is_absent<Dshares> || is_input_of<Dshares, Real, 2>),
                "heddle: dy and responsibility_gradients must be views of rank 1 and 2, with the mixture's type");
  static_assert(takes_gradient_of<Dpoints, Points>,
                "heddle: dpoints must be a writable view like points, or not_wanted");

  context_t<Executor> call(on, "mixture_log_likelihood_backward");
  const mixture_arguments<const Real, Layout> model(call, mixture);
  const mixture_arguments<Real, Layout> of_model(call, dmixture, /*is_gradient=*/true);
  const argument in = model.check_points(call, points);
  const argument given("dy", dy);
  const argument of_shares("responsibility_gradients", find_values<responsibility_gradients>(options...));
  const argument of_points("dpoints", dpoints);
  call.require_shape(given, {in.extents[0]}, in);
  call.require_shape(of_shares, {in.extents[0], model.means.extents[0]}, in, " and ", model.means);
  call.require_shape(of_points, in.extents, in);
  call.require_shape(of_model.means, model.means.extents, model.means);

  if (call.admit({in, model.weights, model.means, model.factors, given, of_shares},
                 {of_points, of_model.weights, of_model.means, of_model.factors})) {
    mixture_gradient_problem<Real, Layout> problem{
        as_matrices<const Real>(in).first, model.fold(), as_strided<const Real>(given), {}, {}, {}};
    if (of_shares.has_elements()) problem.dshares = as_matrices<const Real>(of_shares).first;
    if (of_points.has_elements()) problem.dpoints = as_matrices<Real>(of_points).first;
    if (of_model.weights.has_elements()) problem.dmixture = of_model.fold();
    run_mixture_backward<static_last_extent<Points>>(call, problem);
  }
  return conclude<Options...>(call.outcome());
}

/// The expectation step of fitting a mixture: writes the sums that `mixture_layout` or `diagonal_mixture_layout`
/// describes.
///
/// Those of several batches under the same mixture add up, entry by entry. A point that counts but has no finite
/// log-likelihood, or whose sample weight is negative or not finite, is bad data and is left out.
///
/// Options: `sample_weights{w}`, `std::nothrow`. Scratch: that of mixture_log_likelihood, partial sums, and the
/// responsibilities of the points that are scored at once.
template <class Executor, class Points, class Weights, class Means, class Factors, class Statistics, class... Options>
static detail::result_t<Options...> mixture_statistics(const Executor& on, const Points& points,
                                                       const gaussian_mixture<Weights, Means, Factors>& mixture,
                                                       const Statistics& statistics, const Options&... options) {
  using namespace detail;
  using Real = value_t<Means>;
  allow_options<sample_weights<absent>>(options...);
  static_assert(is_writable<Statistics>, "heddle::mixture_statistics: statistics must be a writable view");
  context_t<Executor> call(on, "mixture_statistics");
  const mixture_arguments<const Real, layout_for<Factors>> model(call, mixture);
  const argument in = model.check_points(call, points);
  const argument counts = model.check_sample_weights(call, in, options...);
  const argument out = model.check_statistics(call, statistics);

  if (call.admit({in, counts, model.weights, model.means, model.factors}, {out})) {
    gather_statistics<static_last_extent<Points>>(
        call, as_matrices<const Real>(in).first, as_strided<const Real>(counts), model.fold(), as_strided<double>(out));
  }
  return conclude<Options...>(call.outcome());
}

/// The maximisation step: replaces the mixture, under which the statistics were taken, by the one that fits them best.
/// An empty component keeps its mean and factor. One whose covariance cannot be factored is bad data, and is unchanged.
///
/// Options: `regularization{1e-6}`, `std::nothrow`. Scratch: two covariances in double for each component.
template <class Executor, class Statistics, class Weights, class Means, class Factors, class... Options>
static detail::result_t<Options...> mixture_update(const Executor& on, const Statistics& statistics,
                                                   const gaussian_mixture<Weights, Means, Factors>& mixture,
                                                   const Options&... options) {
  using namespace detail;
  allow_options<regularization>(options...);
  context_t<Executor> call(on, "mixture_update");
  const mixture_arguments<value_t<Means>, layout_for<Factors>> model(call, mixture);
  const argument in = model.check_statistics(call, statistics);
  const double added = check_regularization(call, options...);

  if (call.admit({in}, {model.weights, model.means, model.factors})) {
    update_parameters<static_last_extent<Means>>(call, as_strided<const double>(in), model.fold(), added);
  }
  return conclude<Options...>(call.outcome());
}

/// One step of expectation-maximisation, in place: mixture_statistics and then mixture_update.
///
/// `log_likelihood`, a view of one double with no axes, gets the points' weighted total under the mixture as it was.
///
/// Options: `sample_weights{w}`, `regularization{1e-6}`, `std::nothrow`. Scratch: one array of statistics, and what
/// those two calls take.
template <class Executor, class Points, class Weights, class Means, class Factors, class Total, class... Options>
static detail::result_t<Options...> mixture_em_step(const Executor& on, const Points& points,
                                                    const gaussian_mixture<Weights, Means, Factors>& mixture,
                                                    const Total& log_likelihood, const Options&... options) {
  using namespace detail;
  using Real = value_t<Means>;
  allow_options<sample_weights<absent>, regularization>(options...);
  static_assert(is_output_of<Total, double, 0>,
                "heddle::mixture_em_step: log_likelihood must be a writable view of double, of rank 0");
  context_t<Executor> call(on, "mixture_em_step");
  const mixture_arguments<Real, layout_for<Factors>> model(call, mixture);
  const argument in = model.check_points(call, points);
  const argument counts = model.check_sample_weights(call, in, options...);
  const argument total("log_likelihood", log_likelihood);
  const double added = check_regularization(call, options...);

  if (call.admit({in, counts}, {model.weights, model.means, model.factors, total})) {
    const index_t size = model.layout().size();
    const auto sums = call.template scratch<double>(size);
    gather_statistics<static_last_extent<Points>>(call, as_matrices<const Real>(in).first,
                                                  as_strided<const Real>(counts), model.template fold<const Real>(),
                                                  {sums.get(), size});
    update_parameters<static_last_extent<Points>>(call, {sums.get(), size}, model.fold(), added);
    for_each_index(call, 1, copy_double{sums.get() + mixture_layout::log_likelihood, data_of<double>(total)});
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
