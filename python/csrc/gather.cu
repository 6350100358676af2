#include <ATen/ops/scalar_tensor.h>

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

void gather_into(const Tensor& y, const Tensor& x, const Tensor& index, int axis, bool wrap,
                 const std::optional<at::Scalar>& fill) {
  const Tensor from = as_integers(x);
  const Tensor to = as_integers(y);
  dispatch<std::int8_t, std::int16_t, std::int32_t, std::int64_t>({from, index}, [&](auto on, auto element) {
    with_rank<1>(x, [&](auto rank) {
      using T = decltype(element);
      constexpr int axes = decltype(rank)::value;
      const auto run = [&](auto... options) {
        const auto by = [&](auto indices) {
          heddle::gather(on, view<const T, axes>(from, "x"), indices, view<T, axes>(to), axis, options...);
        };
        index.dim() == axes ? by(view<const index_t, axes>(index, "index"))
                            : by(view<const index_t, 1>(index, "index"));
      };
      if (fill) {
        run(heddle::fill_negative{as_integers(at::scalar_tensor(*fill, x.scalar_type())).template item<T>()});
      } else {
        wrap ? run(heddle::wrap_negative) : run();
      }
    });
  });
}

Tensor gather(const Tensor& x, const Tensor& index, index_t dim, bool wrap, const std::optional<at::Scalar>& fill) {
  TORCH_CHECK(!(wrap && fill), "heddle::gather: wrap_negative and fill_negative exclude each other");
  TORCH_CHECK(index.dim() <= 1 || index.dim() == x.dim(), "heddle::gather: index is ", index.sizes(),
              " but must have one axis, or as many as x, which is ", x.sizes());
  const bool is_shared = index.dim() <= 1;
  const Tensor picks = widened(index.dim() == 0 ? index.view({1}) : index);
  Tensor y =
      x.new_empty(x.dim() == 0 ? at::DimVector(index.sizes()) : shape_with(x, dim, picks.size(is_shared ? 0 : dim)));
  if (has_rank_of_a_view(x)) {
    gather_into(y, x, picks, axis_of(x, dim), wrap, fill);
  } else {
    TORCH_CHECK(is_shared || index.sizes() == y.sizes(), "heddle::gather: index is ", index.sizes(), " but must be ",
                y.sizes());
    gather_into(around(dim, y), around(dim, x), is_shared ? picks : around(dim, picks), 1, wrap, fill);
  }
  return y;
}

/// x[order], for a permutation whose inverse the gradient will need.
Tensor permute_rows(const Tensor& x, const Tensor& order, const Tensor& /*inverse*/) {
  TORCH_CHECK(x.dim() > 0 && x.size(0) == order.numel(), "heddle: a tensor is ", x.sizes(),
              " but must have a row for each of the ", order.numel(), " edges");
  return gather(x, order, 0, false, std::nullopt);
}

Tensor invert_permutation(const Tensor& index) {
  Tensor inverse = index.new_empty(index.sizes());
  dispatch<int, index_t>({index}, [&](auto on, auto element) {
    using Index = decltype(element);
    heddle::invert_permutation(on, view<const Index, 1>(index, "index"), view<Index, 1>(inverse, "index"));
  });
  return inverse;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "gather(Tensor x, Tensor index, int dim, bool wrap=False, Scalar? fill=None) -> Tensor", gather);
  define(library, "permute_rows(Tensor x, Tensor order, Tensor inverse) -> Tensor", permute_rows);
  define(library, "invert_permutation(Tensor index) -> Tensor", invert_permutation);
}

}  // namespace heddle_torch
