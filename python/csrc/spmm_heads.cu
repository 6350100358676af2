#include <heddle/spmm.cuh>

#include "spmm.cuh"

namespace heddle_torch {

void spmm_with_heads(const Tensor& y, const Tensor& offsets, const Tensor& columns, const Tensor& x,
                     const Tensor& values, bool mean) {
  dispatch({x, offsets, columns, values}, [&](auto on, auto element) {
    using T = decltype(element);
    using real = heddle::accumulator_t<T>;
    const Tensor wide = values.to(dtype<real>);
    with_pattern<T>(offsets, columns, [&](auto pattern) {
      heddle::spmm(on, pattern, view<const T, 3>(x, "x"), view<T, 3>(y),
                   heddle::edge_values{view<const real, 2>(wide, "values")}, mean_if(mean));
    });
  });
}

void spmm_with_filters(const Tensor& y, const Tensor& offsets, const Tensor& columns, const Tensor& x,
                       const Tensor& values, bool mean) {
  dispatch({x, offsets, columns, values}, [&](auto on, auto element) {
    using T = decltype(element);
    with_pattern<double>(offsets, columns, [&](auto pattern) {  // beside the values, wide indices cost little
      heddle::spmm(on, pattern, view<const T, 2>(x, "x"), view<T, 2>(y),
                   heddle::edge_values{view<const T, 2>(values, "values")}, mean_if(mean));
    });
  });
}

}  // namespace heddle_torch
