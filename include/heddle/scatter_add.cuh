#pragma once

// It has a header of its own because CUB's sort is slow to compile.

#include <heddle/detail/scatter_add/launch.cuh>
#include <heddle/functors/edge_lists.cuh>
#include <heddle/functors/index_rule.cuh>
#include <heddle/spmm.cuh>

namespace heddle {

/// Adds slices of x to y along an axis, in a fixed order: for axis 1, y[b, index[j]] += x[b, j]. On a y of zeros, that
/// is the gradient of gather. `index` is a view of rank 1, or of x's shape. An index out of range is bad data, and is
/// left out.
///
/// Options: `wrap_negative`; `fill_negative{value}`, which leaves out negative indices; `counts{c}`; `std::nothrow`.
/// It needs scratch of at most 24 bytes for each index, CUB's workspace, and spmm's. If the allocator allows, it may
/// take up to two accumulators for each element of x instead; see docs/gather.md.
template <class Executor, class X, class Indices, class Y, class... Options>
static detail::result_t<Options...> scatter_add(const Executor& on, const X& x, const Indices& index, const Y& y,
                                                int axis, const Options&... options) {
  using namespace detail;
  using T = value_t<X>;
  using Counts = decltype(find_values<counts>(options...));
  allow_options<wrap_negative_t, fill_negative<absent>, counts<absent>>(options...);
  static_assert(rank_of<X> >= 1 && is_real<T>, "heddle::scatter_add: x must be a floating-point view of rank 1 to 6");
  static_assert((rank_of<Indices> == 1 || rank_of<Indices> == rank_of<X>) && is_index<value_t<Indices>>,
                "heddle::scatter_add: index must be a view of signed 32- or 64-bit integers, of rank 1 or x's");
  static_assert(is_writable<Y> && goes_with<value_t<Y>, T> && rank_of<Y> == rank_of<X>,
                "heddle::scatter_add: y must be a writable view of x's rank and type (or float, for 16 bits)");
  static_assert(is_absent<Counts> || (is_writable<Counts> && rank_of<Counts> == rank_of<Indices> &&
                                      (is_index<value_t<Counts>> || is_real<value_t<Counts>>)),
                "heddle::scatter_add: counts must be a writable view of the index's rank, of floating point or signed "
                "32- or 64-bit integers");

  context_t<Executor> call(on, "scatter_add");
  const argument in("x", x);
  const argument indices("index", index);
  const argument out("y", y);
  const argument tally("counts", find_values<counts>(options...));
  axis = call.resolve_axis(axis, in);
  call.require_shape(indices, rank_of<Indices> == 1 ? shape{in.extents[axis]} : in.extents, in, " on axis ", axis);
  call.require_shape(out, in.extents.with(axis, out.extents[axis]), in, " on axis ", axis);
  call.require_shape(tally, rank_of<Indices> == 1 ? shape{out.extents[axis]} : out.extents, out, " on axis ", axis);

  if (call.admit({in, indices}, {out, tally}) && in.has_elements()) {
    const auto folded = fold_indices<Indices>(indices, axis);
    const auto counted = fold_counts<Counts>(tally, axis);
    const scatter_problem<T, value_t<Y>, std::remove_const_t<decltype(folded)>, std::remove_const_t<decltype(counted)>>
        problem{as_lines<const T>(in, axis),
                folded,
                {out.extents[axis], negative_rule<Options...>(), call.faults(reporter::scatter_add)},
                as_lines<value_t<Y>>(out, axis),
                counted};
    run_scatter<rank_of<X>>(call, problem, slice_axes(in, out, axis));
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
