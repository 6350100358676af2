#pragma once

#include "glue.cuh"

namespace heddle_torch {

/// A view with axes of extent 1 in front, up to that rank.
template <class T, int Rank = max_rank>
auto padded_view(const Tensor& x, const char* name = "a tensor") {
  std::array<index_t, Rank> extents{};
  std::array<index_t, Rank> strides{};
  extents.fill(1);
  T* data = nullptr;
  with_rank<0>(x, [&](auto rank) { data = view<T, decltype(rank)::value>(x, name).data_handle(); });
  std::copy_backward(x.sizes().begin(), x.sizes().end(), extents.end());
  std::copy_backward(x.strides().begin(), x.strides().end(), strides.end());
  return heddle::strided_view(data, extents, strides);
}

/// Makes tensors of any rank fit padded views, so that a call along one of their axes is compiled once.
class axis_form {
 public:
  axis_form(const Tensor& like, index_t dim)
      : dim_(dim),
        folds_(!has_rank_of_a_view(like)),
        lines_(shape_without(like, dim)),
        folded_lines_(folds_ ? shape_without(around(dim, like), 1) : lines_),
        axis_(folds_ ? max_rank - 2 : axis_of(like, dim) + max_rank - static_cast<int>(like.dim())) {}

  [[nodiscard]] int axis() const { return axis_; }

  /// For a tensor of the same shape. If that is contiguous, the result is a view.
  [[nodiscard]] Tensor whole(const Tensor& x) const { return folds_ ? around(dim_, x) : x; }

  /// For one with an element for each line.
  [[nodiscard]] Tensor of_lines(const Tensor& x, const char* name) const {
    TORCH_CHECK(x.sizes() == at::IntArrayRef(lines_), name, " is ", x.sizes(), " but must be ",
                at::IntArrayRef(lines_));
    return folds_ ? x.reshape(folded_lines_) : x;
  }

 private:
  index_t dim_;
  bool folds_;
  at::DimVector lines_, folded_lines_;
  int axis_;
};

}  // namespace heddle_torch
