#pragma once

#include <limits>
#include <utility>

#include <heddle/detail/common/reducers.cuh>
#include <heddle/detail/common/steps.cuh>
#include <heddle/detail/csr_format/launch.cuh>
#include <heddle/detail/scatter_add/edges.cuh>
#include <heddle/detail/sparse/launch.cuh>

namespace heddle::detail {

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
  constexpr index_t max_products = 64;
  if (y.outer.size > y.inner.size) {
    std::swap(x.outer, x.inner);
    std::swap(y.outer, y.inner);
  }
  if (x.inner.rank > 1 || y.inner.rank > 1 || y.outer.size > max_products) return false;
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

}  // namespace heddle::detail
