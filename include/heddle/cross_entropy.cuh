#pragma once

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/logsumexp/cross_entropy.cuh>
#include <heddle/detail/logsumexp/run_pass.cuh>
#include <heddle/functors/loss.cuh>

namespace heddle {

namespace detail {

template <class X, class Targets, class Losses, class... Options>
constexpr void check_loss_types(const Options&... options) {
  allow_options<ignore_index, label_smoothing>(options...);
  static_assert(rank_of<X> >= 1 && is_real<value_t<X>>,
                "heddle::cross_entropy: x must be a floating-point view of rank 1 to 6");
  static_assert(
      is_index<value_t<Targets>> && rank_of<Targets> + 1 == rank_of<X>,
      "heddle::cross_entropy: targets must be a view of signed integers of 32 or 64 bits, of one rank less than x");
  static_assert(std::is_same_v<value_t<Losses>, accumulator_t<value_t<X>>> && rank_of<Losses> == rank_of<Targets>,
                "heddle::cross_entropy: the losses must have the targets' rank, and be float, or double for double");
}

/// Returns the axis, counted from the front.
template <class... Options>
int check_loss_arguments(call& call, const argument& x, const argument& targets, const argument& losses, int axis,
                         const Options&... options) {
  axis = call.resolve_axis(axis, x);
  call.require_shape(targets, x.extents.without(axis), x, " on axis ", axis);
  call.require_shape(losses, targets.extents, targets);
  const double smoothing = value_or(find_option<label_smoothing>(options...), label_smoothing{0}).value;
  call.require(0 <= smoothing && smoothing <= 1, "label_smoothing must be from 0 to 1");
  return axis;
}

template <class Index, class... Options>
class_targets<Index> fold_targets(const argument& targets, index_t classes, fault_sink faults,
                                  const Options&... options) {
  const double smoothing = value_or(find_option<label_smoothing>(options...), label_smoothing{0}).value;
  return {as_elements<const Index>(targets),
          classes,
          has_option<ignore_index, Options...>,
          value_or(find_option<ignore_index>(options...), ignore_index{0}).value,
          1 - smoothing,
          smoothing / static_cast<double>(larger<index_t>(classes, 1)),
          faults};
}

}  // namespace detail

/// losses = -log_softmax(x)[target] for each line of x along an axis. The targets and the losses have x's shape less
/// that axis, and the losses are accumulators. A target out of range is bad data, and counts as ignored.
///
/// Options: `ignore_index{i}`, `label_smoothing{s}`, `std::nothrow`. Only lines that are long and few take scratch: at
/// most one accumulator for every 16 elements of x.
template <class Executor, class X, class Targets, class Losses, class... Options>
static detail::result_t<Options...> cross_entropy(const Executor& on, const X& x, const Targets& targets,
                                                  const Losses& losses, int axis, const Options&... options) {
  using namespace detail;
  using real = value_t<Losses>;
  check_loss_types<X, Targets, Losses>(options...);
  static_assert(is_writable<Losses>, "heddle::cross_entropy: the losses must be a writable view");

  context_t<Executor> call(on, "cross_entropy");
  const argument in("x", x);
  const argument wanted("targets", targets);
  const argument out("losses", losses);
  axis = check_loss_arguments(call, in, wanted, out, axis, options...);
  if (call.admit({in, wanted}, {out}) && out.has_elements()) {
    const auto folded =
        fold_targets<value_t<Targets>>(wanted, in.extents[axis], call.faults(reporter::cross_entropy), options...);
    run_pass<value_t<X>, real>(call, {{in}, axis},
                               cross_entropy_pass<value_t<Targets>, real>{folded, as_elements<real>(out)});
  }
  return conclude<Options...>(call.outcome());
}

/// The gradient dx of cross_entropy's scores, given that of the losses. dx is like x, and may be x.
///
/// Options: `ignore_index{i}`, `label_smoothing{s}`, `std::nothrow`. Its scratch is softmax's.
template <class Executor, class X, class Targets, class Dlosses, class Dx, class... Options>
static detail::result_t<Options...> cross_entropy_backward(const Executor& on, const X& x, const Targets& targets,
                                                           const Dlosses& dlosses, const Dx& dx, int axis,
                                                           const Options&... options) {
  using namespace detail;
  using real = value_t<Dlosses>;
  check_loss_types<X, Targets, Dlosses>(options...);
  static_assert(!is_absent<Dx> && takes_gradient_of<Dx, X>,
                "heddle::cross_entropy_backward: dx must be a writable view of x's rank and type");

  context_t<Executor> call(on, "cross_entropy_backward");
  const argument in("x", x);
  const argument wanted("targets", targets);
  const argument given("dlosses", dlosses);
  const argument out("dx", dx);
  axis = check_loss_arguments(call, in, wanted, given, axis, options...);
  call.require_shape(out, in.extents, in);
  if (call.admit({in, wanted, given}, {out}, /*in_place=*/true) && out.has_elements()) {
    const auto folded = fold_targets<value_t<Targets>>(wanted, in.extents[axis],
                                                       call.faults(reporter::cross_entropy_backward), options...);
    run_pass<value_t<X>, value_t<X>>(
        call, {{in, out}, axis},
        cross_entropy_backward_pass<value_t<Targets>, real>{{}, folded, as_elements<const real>(given)});
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
