#pragma once

// What every operator's source needs: its registration, and the shapes of its tensors.

#include <ATen/ops/_unsafe_view.h>
#include <c10/util/accumulate.h>
#include <torch/library.h>

#include <heddle/torch.cuh>

namespace heddle_torch {

using at::Tensor;
using heddle::index_t;
using heddle::detail::max_rank;
using heddle::pytorch::dispatch;
using heddle::pytorch::dtype;
using heddle::pytorch::view;
using heddle::pytorch::with_dtype;
using heddle::pytorch::with_rank;
using optional_tensor = std::optional<Tensor>;

/// Sends the calls of an operator that need no derivative straight to its kernel, and most others to Python.
void bypass_autograd(torch::Library& library, const std::string& name);

/// Registers an operator for every device. The rest of what PyTorch asks of it is in _operator.py.
template <class Function>
void define(torch::Library& library, std::string_view schema, Function function) {
  library.def(std::string(schema).c_str(), torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, function),
              {at::Tag::pt2_compliant_tag});
  bypass_autograd(library, std::string(schema.substr(0, schema.find('('))));
}

/// A tensor with no axes counts as having one, as in PyTorch.
inline int axis_of(const Tensor& x, index_t dim) { return static_cast<int>(c10::maybe_wrap_dim(dim, x.dim())); }

inline at::DimVector shape_with(const Tensor& x, index_t dim, index_t extent) {
  at::DimVector shape(x.sizes());
  shape[c10::maybe_wrap_dim(dim, x.dim(), /*wrap_scalar=*/false)] = extent;
  return shape;
}

inline at::DimVector shape_without(const Tensor& x, index_t dim, int count = 1) {
  at::DimVector shape(x.sizes());
  auto* const first = shape.begin() + axis_of(x, dim);
  shape.erase(first, std::min(first + count, shape.end()));
  return shape;
}

/// The tensor with at most that many axes, by merging its leading ones. That is a view if it is contiguous.
inline Tensor at_most(index_t axes, const Tensor& x) { return x.dim() <= axes ? x : x.flatten(0, x.dim() - axes); }

/// The same with exactly that many.
inline Tensor exactly(index_t axes, const Tensor& x) {
  if (x.dim() >= axes) return at_most(axes, x);
  at::DimVector shape(axes - x.dim(), 1);
  shape.append(x.sizes().begin(), x.sizes().end());
  return x.view(shape);
}

inline bool has_rank_of_a_view(const Tensor& x) { return 1 <= x.dim() && x.dim() <= max_rank; }

/// Any tensor as [outer, length, inner] around an axis.
inline Tensor around(index_t dim, const Tensor& x) {
  if (x.dim() == 0) return x.view({1, 1, 1});
  const int axis = axis_of(x, dim);
  return x.reshape({c10::multiply_integers(x.sizes().slice(0, axis)), x.size(axis),
                    c10::multiply_integers(x.sizes().slice(axis + 1))});
}

/// Indices of 32 bits as 64. Others are left for view() to refuse.
inline Tensor widened(const Tensor& index) { return index.scalar_type() == at::kInt ? index.to(at::kLong) : index; }

}  // namespace heddle_torch
