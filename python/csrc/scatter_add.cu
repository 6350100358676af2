#include <heddle/scatter_add.cuh>

#include "glue.cuh"

namespace heddle_torch {
namespace {

void scatter_into(const Tensor& y, const Tensor& x, const Tensor& index, int axis, bool wrap, bool skip) {
  dispatch({x, index}, [&](auto on, auto element) {
    with_rank<1>(x, [&](auto rank) {
      using T = decltype(element);
      constexpr int axes = decltype(rank)::value;
      const auto run = [&](auto... options) {
        const auto by = [&](auto indices) {
          heddle::scatter_add(on, view<const T, axes>(x, "x"), indices, view<T, axes>(y), axis, options...);
        };
        index.dim() == axes ? by(view<const index_t, axes>(index, "index"))
                            : by(view<const index_t, 1>(index, "index"));
      };
      if (skip) {
        run(heddle::fill_negative{0});
      } else {
        wrap ? run(heddle::wrap_negative) : run();
      }
    });
  });
}

Tensor scatter_add(const Tensor& x, const Tensor& index, index_t dim, index_t size, bool wrap, bool skip) {
  TORCH_CHECK(!(wrap && skip), "heddle::scatter_add: wrap_negative and skip_negative exclude each other");
  const Tensor places = widened(index.dim() == 0 ? index.view({1}) : index);
  Tensor y = x.new_zeros(shape_with(x, dim, size));
  if (has_rank_of_a_view(x)) {
    scatter_into(y, x, places, axis_of(x, dim), wrap, skip);
  } else {
    TORCH_CHECK(places.dim() == 1 || index.sizes() == x.sizes(), "heddle::scatter_add: index is ", index.sizes(),
                " but must have one axis, or be ", x.sizes());
    scatter_into(around(dim, y), around(dim, x), places.dim() == 1 ? places : around(dim, places), 1, wrap, skip);
  }
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         "scatter_add(Tensor x, Tensor index, int dim, SymInt size, bool wrap=False, bool skip=False) -> Tensor",
         scatter_add);
}

}  // namespace heddle_torch
