#include <heddle/spmm.cuh>

#include "sparse.cuh"

namespace heddle_torch {
namespace {

Tensor gcn_aggregate(const Tensor& offsets, const Tensor& columns, const Tensor& x, const Tensor& row_degrees,
                     const Tensor& column_degrees, for_gradient, for_gradient, for_gradient) {
  Tensor y = empty_rows(offsets, x, "x");
  dispatch({x, offsets, columns, row_degrees, column_degrees}, [&](auto on, auto element) {
    using T = decltype(element);
    using real = heddle::accumulator_t<T>;
    const Tensor of_rows = row_degrees.to(dtype<real>);
    const Tensor of_columns = column_degrees.to(dtype<real>);
    const heddle::gcn_norm norm{view<const real, 1>(of_rows, "degrees"),
                                view<const real, 1>(of_columns, "column_degrees")};
    with_pattern<T>(offsets, columns, [&](auto pattern) {
      heddle::spmm(on, pattern, view<const T, 2>(as_matrix(x), "x"), view<T, 2>(as_matrix(y)), norm);
    });
  });
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         "gcn_aggregate(Tensor offsets, Tensor columns, Tensor x, Tensor row_degrees, Tensor "
         "column_degrees, " HEDDLE_TRANSPOSE ") -> Tensor",
         gcn_aggregate);
}

}  // namespace heddle_torch
