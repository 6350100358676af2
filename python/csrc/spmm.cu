#include <heddle/spmm.cuh>

#include "spmm.cuh"

namespace heddle_torch {
namespace {

Tensor spmm(const Tensor& offsets, const Tensor& columns, const Tensor& x, const optional_tensor& values, bool mean,
            for_gradient, for_gradient, for_gradient) {
  Tensor y = empty_rows(offsets, x, "x");
  if (values) check_values(*values, columns, x);
  if (values && has_value_for_each_feature(*values, x)) {
    spmm_with_filters(as_matrix(y), offsets, columns, as_matrix(x), as_matrix(*values), mean);
    return y;
  }
  if (values && values->dim() > 1) {
    spmm_with_heads(with_heads(y, values->dim()), offsets, columns, with_heads(x, values->dim()), as_matrix(*values),
                    mean);
    return y;
  }
  dispatch({x, offsets, columns, values}, [&](auto on, auto element) {
    using T = decltype(element);
    using scale = value_or_one<T>;
    const bool is_readable = !values || values->scalar_type() == dtype<T>;
    const optional_tensor scales = is_readable ? values : values->to(dtype<heddle::accumulator_t<T>>);
    with_pattern<T>(offsets, columns, [&](auto pattern) {
      heddle::spmm(on, pattern, view<const T, 2>(as_matrix(x), "x"), view<T, 2>(as_matrix(y)),
                   scales ? scale(*scales) : scale(), mean_if(mean));
    });
  });
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         "spmm(Tensor offsets, Tensor columns, Tensor x, Tensor? values, bool mean=False, " HEDDLE_TRANSPOSE
         ") -> Tensor",
         spmm);
}

}  // namespace heddle_torch
