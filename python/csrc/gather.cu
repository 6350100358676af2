#include <heddle/gather.cuh>

#include "glue.cuh"

namespace heddle_torch {
namespace {

/// Elements are only moved, so integers of their size stand for them.
Tensor as_integers(const Tensor& x) {
  for (const at::ScalarType type : {at::kChar, at::kShort, at::kInt, at::kLong}) {
    if (c10::elementSize(type) == x.itemsize()) return x.view(type);
  }
  TORCH_CHECK(false, "heddle::gather: x is ", x.scalar_type(), " but its elements must have at most 8 bytes");
}

Tensor gather(const Tensor& x, const Tensor& index, index_t dim) {
  const int axis = axis_of(x, dim);
  const bool is_shared = index.dim() != x.dim();
  Tensor y = x.new_empty(shape_with(x, dim, is_shared ? index.numel() : index.size(axis)));
  const Tensor from = as_integers(x);
  const Tensor to = as_integers(y);
  const Tensor picks = widened(index);
  dispatch<std::int8_t, std::int16_t, std::int32_t, std::int64_t>({from, picks}, [&](auto on, auto element) {
    with_rank<1>(x, [&](auto rank) {
      using T = decltype(element);
      constexpr int axes = decltype(rank)::value;
      const auto run = [&](auto indices) {
        heddle::gather(on, view<const T, axes>(from, "x"), indices, view<T, axes>(to), axis);
      };
      is_shared ? run(view<const index_t, 1>(picks, "index")) : run(view<const index_t, axes>(picks, "index"));
    });
  });
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "gather(Tensor x, Tensor index, int dim) -> Tensor", gather);
}

}  // namespace heddle_torch
