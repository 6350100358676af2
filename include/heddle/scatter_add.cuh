#pragma once

// It has a header of its own because CUB's sort is slow to compile.

#include <heddle/functors/scatter_edges.cuh>
#include <heddle/host/steps.cuh>
#include <heddle/kernels/sparse/write_csr.cuh>
#include <heddle/spmm.cuh>

namespace heddle {

namespace detail {

/// Sorts `count` edges into `rows` rows, and calls use(add), where add(x, y) does y += that matrix times x. The
/// kernels suit that many Features, or any if it is -1.
template <index_t Features, bool OnGpu, class T, class Y, class Context, class Edges, class Use>
static void with_scatter_matrix(Context& call, const Edges& edges, index_t count, index_t rows, Use use) {
  const auto offsets = call.template scratch<index_t>(rows + 1);
  const auto columns = call.template scratch<index_t>(count);
  write_csr(call, edges, strided<index_t>{offsets.get(), rows + 1}, strided<index_t>{columns.get(), count},
            strided<index_t>{});
  const auto reducer = make_reducer<accumulator_t<T>, OnGpu, false>(reduce{sum{}});
  using problem = spmm_problem<T, Y, index_t, checked_columns<index_t>, unit_scale, absent,
                               std::remove_const_t<decltype(reducer)>, add_to_output<Y>, absent, 2>;
  use([&](const matrix<const T>& x, const matrix<Y>& y) {
    if (!call.ok() || y.rows == 0) return;
    const fault_sink faults = call.faults(reporter::scatter_add);
    run_spmm<Features>(call,
                       problem{{{offsets.get(), rows + 1}, count, faults},
                               {{columns.get(), count}, x.rows, faults},
                               x,
                               y,
                               {},
                               reducer,
                               {0, y.columns, divisor(y.columns)},
                               {},
                               {y},
                               {}},
                       absent{});
  });
}

/// Shared indices are sorted once, and a product takes a whole axis of the slices as its features. Returns false if
/// that would take too many products.
template <index_t Features, bool OnGpu, class Context, class T, class Y, class Index>
static bool scatter_slices(Context& call, line_set<const T> x, line_set<Y> y, const slice_edges<Index>& edges) {
  constexpr index_t most_products = 64;
  if (y.outer.size > y.inner.size) {
    std::swap(x.outer, x.inner);
    std::swap(y.outer, y.inner);
  }
  if (x.inner.rank > 1 || y.inner.rank > 1 || y.outer.size > most_products) return false;
  with_scatter_matrix<Features, OnGpu, T, Y>(call, edges, x.length, y.length, [&](auto add) {
    for (index_t o = 0; o < y.outer.size; ++o) {
      add({x.line(o, 0).data, x.length, x.inner.size, x.stride, x.inner.stride[0]},
          {y.line(o, 0).data, y.length, y.inner.size, y.stride, y.inner.stride[0]});
    }
  });
  return true;
}

/// The general path sorts every element, and adds into a dense copy of y.
template <bool OnGpu, class Context, class T, class Y, class Indices>
static void scatter_elements(Context& call, const element_edges<T, Indices>& edges, const line_set<Y>& y) {
  const index_t lines = y.outer.size * y.inner.size;
  const index_t size = lines * y.length;
  const auto dense = call.template scratch<Y>(size);
  for_each_index(call, size, dense_copy_step<Y>{y, dense.get(), false});
  with_scatter_matrix<1, OnGpu, T, Y>(call, edges, lines * edges.x.length, size, [&](auto add) {
    add({edges.x.data, std::numeric_limits<index_t>::max(), 1, 1, 1}, {dense.get(), size, 1, 1, 1});
  });
  for_each_index(call, size, dense_copy_step<Y>{y, dense.get(), true});
}

}  // namespace detail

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
    if constexpr (rank_of<Indices> == 1) {
      is_done = scatter_slices<rank_of<X> == 1 ? 1 : static_last_extent<X>, on_gpu>(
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
