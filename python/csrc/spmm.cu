#include <heddle/spmm.cuh>

#include "glue.cuh"

namespace heddle_torch {
namespace {

Tensor spmm(const Tensor& offsets, const Tensor& columns, const Tensor& x, const optional_tensor& values) {
  Tensor y = empty_product(offsets, x);
  dispatch({x, offsets, columns, values}, [&](auto on, auto element) {
    using T = decltype(element);
    using real = heddle::accumulator_t<T>;
    // A broadcast 1 spares the kernels of another scale.
    const Tensor scales = values ? values->to(dtype<real>) : x.new_ones({}, dtype<real>).expand(columns.sizes());
    with_pattern(offsets, columns, [&](auto pattern) {
      heddle::spmm(on, pattern, view<const T, 2>(x, "x"), view<T, 2>(y),
                   heddle::edge_values{view<const real, 1>(scales, "values")});
    });
  });
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "spmm(Tensor offsets, Tensor columns, Tensor x, Tensor? values) -> Tensor", spmm);
}

}  // namespace heddle_torch
