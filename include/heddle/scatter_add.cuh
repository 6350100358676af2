#pragma once

// It has a header of its own because CUB's sort is slow to compile.

#include <heddle/detail/scatter_add/launch.cuh>
#include <heddle/detail/scatter_add/tiny.cuh>
#include <heddle/functors/edge_lists.cuh>
#include <heddle/functors/index_rule.cuh>
#include <heddle/spmm.cuh>

namespace heddle {

/// Adds slices of x to y along an axis, in a fixed order: for axis 1, y[b, index[j]] += x[b, j]. On a y of zeros, that
/// is the gradient of gather. `index` is a view of rank 1, or of x's shape. An index out of range is bad data, and is
/// left out.
///
/// Options: `wrap_negative`; `fill_negative{value}`, which leaves out negative indices; `std::nothrow`. Scratch is
/// about 40 bytes for each edge and 8 for each row, as docs/gather.md counts those, and spmm's.
template <class Executor, class X, class Indices, class Y, class... Options>
static detail::result_t<Options...> scatter_add(const Executor& on, const X& x, const Indices& index, const Y& y,
                                                int axis, const Options&... options) {
  using namespace detail;
  using T = value_t<X>;
  constexpr bool on_gpu = std::is_same_v<Executor, gpu>;
  allow_options<wrap_negative_t, fill_negative<absent>>(options...);
  static_assert(rank_of<X> >= 1 && is_real<T>, "heddle::scatter_add: x must be a floating-point view of rank 1 to 6");
  static_assert((rank_of<Indices> == 1 || rank_of<Indices> == rank_of<X>) && is_index<value_t<Indices>>,
                "heddle::scatter_add: index must be a view of signed 32- or 64-bit integers, of rank 1 or x's");
  static_assert(is_writable<Y> && goes_with<value_t<Y>, T> && rank_of<Y> == rank_of<X>,
                "heddle::scatter_add: y must be a writable view of x's rank and type (or float, for 16 bits)");

  context_t<Executor> call(on, "scatter_add");
  const argument in("x", x);
  const argument indices("index", index);
  const argument out("y", y);
  axis = call.resolve_axis(axis, in);
  call.require_shape(indices, rank_of<Indices> == 1 ? shape{in.extents[axis]} : in.extents, in, " on axis ", axis);
  call.require_shape(out, in.extents.with(axis, out.extents[axis]), in, " on axis ", axis);

  if (call.admit({in, indices}, {out}) && in.has_elements()) {
    const auto from = as_lines<const T>(in, axis);
    const auto to = as_lines<value_t<Y>>(out, axis);
    auto folded = fold_indices<Indices>(indices, axis);
    const index_rule rule{to.length, negative_rule<Options...>(), call.faults(reporter::scatter_add)};
    [[maybe_unused]] bool is_done = false;
    if constexpr (on_gpu) is_done = try_tiny_scatter(call, from, folded, rule, to);
    if constexpr (rank_of<Indices> == 1) {
      is_done = is_done || scatter_slices<rank_of<X> == 1 ? 1 : static_last_extent<X>, on_gpu>(
                               call, from, to, slice_edges<value_t<Indices>>{folded, rule});
    }
    // The slices of a vector or a matrix always make one product.
    if constexpr (rank_of<Indices> > 1 || rank_of<X> > 2) {
      if (!is_done) scatter_elements<on_gpu>(call, element_edges<T, decltype(folded)>{from, folded, rule}, to);
    }
  }
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
