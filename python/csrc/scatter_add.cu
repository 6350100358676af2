#include <heddle/scatter_add.cuh>

#include "glue.cuh"

namespace heddle_torch {
namespace {

Tensor scatter_add(const Tensor& x, const Tensor& index, index_t dim, index_t size) {
  Tensor y = x.new_zeros(shape_with(x, dim, size));
  const Tensor places = widened(index);
  dispatch({x, places}, [&](auto on, auto element) {
    with_rank<1>(x, [&](auto rank) {
      using T = decltype(element);
      constexpr int axes = decltype(rank)::value;
      const auto run = [&](auto indices) {
        heddle::scatter_add(on, view<const T, axes>(x, "x"), indices, view<T, axes>(y), axis_of(x, dim));
      };
      index.dim() != axes ? run(view<const index_t, 1>(places, "index"))
                          : run(view<const index_t, axes>(places, "index"));
    });
  });
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "scatter_add(Tensor x, Tensor index, int dim, SymInt size) -> Tensor", scatter_add);
}

}  // namespace heddle_torch
