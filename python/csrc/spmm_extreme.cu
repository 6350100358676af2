#include <heddle/spmm.cuh>

#include "sparse.cuh"

namespace heddle_torch {
namespace {

// The least term is minus the greatest of the negated ones, which spares a set of kernels.

template <class Real>
struct signed_value {
  value_or_one<Real> value;
  Real sign;

  __host__ __device__ Real operator()(index_t row, index_t column, index_t edge) const {
    return sign * value(row, column, edge);
  }
};

struct restore_sign {
  bool negates;

  template <class Real>
  __host__ __device__ Real operator()(index_t /*row*/, index_t /*feature*/, Real value) const {
    return negates ? 0 - value : value;
  }
};

/// Each row's greatest or least term, and the edge that gave it.
std::tuple<Tensor, Tensor> spmm_extreme(const Tensor& offsets, const Tensor& columns, const Tensor& x,
                                        const optional_tensor& values, bool least, for_gradient, for_gradient,
                                        for_gradient) {
  Tensor y = empty_rows(offsets, x, "x");
  Tensor edges = y.new_empty(y.sizes(), at::kLong);
  if (values) check_values(*values, columns, x);
  const index_t split = values ? values->dim() : 1;
  const Tensor from = with_heads(x, split);
  dispatch({x, offsets, columns, values}, [&](auto on, auto element) {
    using T = decltype(element);
    using real = heddle::accumulator_t<T>;
    const Tensor wide = values ? as_matrix(values->to(dtype<real>)) : Tensor();
    // One width of index keeps the build short.
    with_pattern<double>(offsets, columns, [&](auto pattern) {
      for (index_t head = 0; head < from.size(1); ++head) {
        const signed_value<real> scale{values ? value_or_one<real>(wide.select(1, head)) : value_or_one<real>(),
                                       real(least ? -1 : 1)};
        heddle::spmm(on, pattern, view<const T, 2>(from.select(1, head), "x"),
                     view<T, 2>(with_heads(y, split).select(1, head)), scale, heddle::reduce{heddle::maximum{}},
                     heddle::winning_edges{view<index_t, 2>(with_heads(edges, split).select(1, head))},
                     heddle::epilogue{restore_sign{least}});
      }
    });
  });
  return {y, edges};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         "spmm_extreme(Tensor offsets, Tensor columns, Tensor x, Tensor? values, bool least, " HEDDLE_TRANSPOSE
         ") -> (Tensor, Tensor)",
         spmm_extreme);
}

}  // namespace heddle_torch
