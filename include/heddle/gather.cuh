#pragma once

#include <cstring>
#include <limits>

#include <heddle/core/wrapper.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/gather/invert.cuh>
#include <heddle/detail/gather/launch.cuh>
#include <heddle/functors/index_rule.cuh>

namespace heddle {

/// Picks slices of x along an axis: for axis 1, y[b, j] = x[b, index[j]].
///
/// x and y have any rank and any trivially copyable element; a negative axis counts from the end. `index` is a view of
/// rank 1; or one of y's shape, for y[b, j] = x[b, index[b, j]]; or a function of j. Indices may repeat. One out of
/// range, a negative one included, is bad data and gives zeros.
///
/// Options: `wrap_negative`, `fill_negative{value}`, `transform{f}`, `tile<Elements>{}`, `std::nothrow`. Only long
/// rows of x or y take scratch: 4 bytes for each index.
template <class Executor, class X, class Indices, class Y, class... Options>
static detail::result_t<Options...> gather(const Executor& on, const X& x, const Indices& index, const Y& y, int axis,
                                           const Options&... options) {
  using namespace detail;
  allow_options<wrap_negative_t, fill_negative<absent>, transform<absent>, any_tile>(options...);
  constexpr bool is_copy = !has_option<transform<absent>, Options...>;
  constexpr bool is_function = rank_of<Indices> < 0 && std::is_class_v<Indices>;
  static_assert(rank_of<X> >= 1 && std::is_trivially_copyable_v<value_t<X>>,
                "heddle::gather: x must be a view of trivially copyable elements, of rank 1 to 6");
  static_assert(
      is_function || ((rank_of<Indices> == 1 || rank_of<Indices> == rank_of<X>) && is_index<value_t<Indices>>),
      "heddle::gather: index must be a view of signed 32- or 64-bit integers, of rank 1 or x's, or a functor");
  static_assert(is_writable<Y> && (!is_copy || std::is_same_v<value_t<Y>, value_t<X>>) && rank_of<Y> == rank_of<X>,
                "heddle::gather: y must be a writable view with x's rank and, without a transform, its element type");
  constexpr bool index_fits = is_callable<Executor, std::conditional_t<is_function, Indices, absent>, index_t>();
  static_assert(index_fits, "heddle::gather: an index function must take (index_t j)" HEDDLE_ON_THE_EXECUTOR);
  constexpr bool transform_fits = is_callable<Executor, function_t<transform, Options...>, const value_t<X>>();
  static_assert(transform_fits, "heddle::gather: a transform must take one element of x" HEDDLE_ON_THE_EXECUTOR);

  context_t<Executor> call(on, "gather");
  const argument in("x", x);
  const argument out("y", y);
  argument indices;
  axis = call.resolve_axis(axis, in);
  if constexpr (is_function) {
    call.require_shape(out, in.extents.with(axis, out.extents[axis]), in, " on axis ", axis);
  } else {
    indices = argument("index", index);
    const index_t count = indices.extents[rank_of<Indices> == 1 ? 0 : axis];
    call.require_shape(out, in.extents.with(axis, count), in, " and ", indices, " on axis ", axis);
    if (rank_of<Indices> > 1) call.require_shape(indices, out.extents, out);
  }

  if constexpr (index_fits && transform_fits) {
    if (call.admit({in, indices}, {out}) && out.has_elements()) {
      using input = std::conditional_t<is_copy, raw_element<value_t<X>>, value_t<X>>;
      using output = std::conditional_t<is_copy, input, value_t<Y>>;
      output fill{};
      if constexpr (has_option<fill_negative<absent>, Options...>) {
        const auto value = convert<value_t<Y>>(find_option<fill_negative<absent>>(options...).value);
        std::memcpy(static_cast<void*>(&fill), &value, sizeof fill);
      }
      const auto run = [&](auto folded) {
        using problem = gather_problem<input, output, decltype(folded), decltype(find_function<transform>(options...))>;
        const index_rule rule{in.extents[axis], negative_rule<Options...>(), call.faults(reporter::gather)};
        run_gather(call,
                   problem{as_lines<const input>(in, axis), as_lines<output>(out, axis), folded, rule,
                           find_function<transform>(options...), fill},
                   find_option<any_tile>(options...));
      };
      if constexpr (is_function) {
        run(computed_indices<Indices>{index});
      } else {
        run(fold_indices<Indices>(indices, axis));
      }
    }
  }
  return conclude<Options...>(call.outcome());
}

/// Inverts a permutation: `inverse[index[j]] = j`, so that gathering by one undoes gathering by the other. An index
/// that is out of range or repeated is bad data. Of repeated ones the last is stored, and a place that no index names
/// gets -1.
///
/// Option: `std::nothrow`. Takes no scratch.
template <class Executor, class Indices, class Inverse, class... Options>
static detail::result_t<Options...> invert_permutation(const Executor& on, const Indices& index, const Inverse& inverse,
                                                       const Options&... options) {
  using namespace detail;
  using Index = value_t<Indices>;
  allow_options<>(options...);
  static_assert(rank_of<Indices> == 1 && is_index<Index> && rank_of<Inverse> == 1 && is_writable<Inverse> &&
                    std::is_same_v<value_t<Inverse>, Index>,
                "heddle::invert_permutation takes two views of one signed 32- or 64-bit type, of rank 1");

  context_t<Executor> call(on, "invert_permutation");
  const argument in("index", index);
  const argument out("inverse", inverse);
  call.require_shape(out, in.extents, in);
  call.require(in.extents[0] - 1 <= std::numeric_limits<Index>::max(), in, " needs 64-bit integers");

  if (call.admit({in}, {out})) {
    for (int pass = 0; pass < 3; ++pass) {
      for_each_index(call, in.extents[0],
                     invert_step<Index>{as_strided<const Index>(in), as_strided<Index>(out),
                                        call.faults(reporter::invert_permutation), pass});
    }
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
