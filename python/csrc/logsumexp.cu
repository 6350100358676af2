#include <heddle/logsumexp.cuh>

#include "glue.cuh"

namespace heddle_torch {
namespace {

Tensor logsumexp(const Tensor& x, index_t dim) {
  Tensor y = x.new_empty(shape_without(x, dim));
  dispatch({x}, [&](auto on, auto element) {
    with_rank<1>(x, [&](auto rank) {
      using T = decltype(element);
      constexpr int axes = decltype(rank)::value;
      heddle::logsumexp(on, view<const T, axes>(x, "x"), view<T, axes - 1>(y), axis_of(x, dim));
    });
  });
  return y;
}

Tensor softmax(const Tensor& x, index_t dim) {
  Tensor y = x.new_empty(x.sizes());
  dispatch({x}, [&](auto on, auto element) {
    with_rank<1>(x, [&](auto rank) {
      using T = decltype(element);
      constexpr int axes = decltype(rank)::value;
      heddle::softmax(on, view<const T, axes>(x, "x"), view<T, axes>(y), axis_of(x, dim));
    });
  });
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "logsumexp(Tensor x, int dim) -> Tensor", logsumexp);
  define(library, "softmax(Tensor x, int dim) -> Tensor", softmax);
}

}  // namespace heddle_torch
