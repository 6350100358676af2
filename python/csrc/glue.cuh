#pragma once

#include <torch/library.h>

#include <heddle/functors/graph.cuh>
#include <heddle/torch.cuh>

namespace heddle_torch {

using at::Tensor;
using heddle::index_t;
using heddle::pytorch::dispatch;
using heddle::pytorch::dtype;
using heddle::pytorch::view;
using heddle::pytorch::with_dtype;
using heddle::pytorch::with_rank;
using optional_tensor = std::optional<Tensor>;

/// Registers an operator for every device. Its fake implementation and its gradient are in Python.
template <class Function>
void define(torch::Library& library, const char* schema, Function function) {
  library.def(schema, torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, function),
              {at::Tag::pt2_compliant_tag});
}

inline int axis_of(const Tensor& x, index_t dim) {
  return static_cast<int>(c10::maybe_wrap_dim(dim, x.dim(), /*wrap_scalar=*/false));
}

inline std::vector<index_t> shape_with(const Tensor& x, index_t dim, index_t extent) {
  std::vector<index_t> shape = x.sizes().vec();
  shape[axis_of(x, dim)] = extent;
  return shape;
}

inline std::vector<index_t> shape_without(const Tensor& x, index_t dim, int count = 1) {
  std::vector<index_t> shape = x.sizes().vec();
  const auto first = shape.begin() + axis_of(x, dim);
  shape.erase(first, first + count);
  return shape;
}

/// Indices of 32 bits as 64. Others are left for view() to refuse.
inline Tensor widened(const Tensor& index) { return index.scalar_type() == at::kInt ? index.to(at::kLong) : index; }

/// Calls visit(first, second) with views of two index vectors, in 32 bits if both are and otherwise in 64.
template <class Visit>
void with_indices(const Tensor& first, const char* first_name, const Tensor& second, const char* second_name,
                  Visit visit) {
  if (first.scalar_type() == at::kInt && second.scalar_type() == at::kInt) {
    visit(view<const int, 1>(first, first_name), view<const int, 1>(second, second_name));
  } else {
    visit(view<const index_t, 1>(widened(first), first_name), view<const index_t, 1>(widened(second), second_name));
  }
}

template <class Visit>
void with_pattern(const Tensor& offsets, const Tensor& columns, Visit visit) {
  with_indices(offsets, "offsets", columns, "columns",
               [&](auto these, auto those) { visit(heddle::csr{these, those}); });
}

/// The output of a sparse product. A pattern with no offsets is left for the call to refuse.
inline Tensor empty_product(const Tensor& offsets, const Tensor& x) {
  TORCH_CHECK(x.dim() == 2, "heddle: x is ", x.sizes(), " but must have 2 axes");
  return x.new_empty(shape_with(x, 0, std::max<index_t>(offsets.numel() - 1, 0)));
}

}  // namespace heddle_torch
