#pragma once

#include "sparse.cuh"

namespace heddle_torch {

/// An epilogue that turns sums into means, if it has offsets. Deciding at run time spares a set of kernels.
template <class Offset>
struct over_degree {
  const Offset* offsets;
  index_t stride;

  template <class Real>
  __host__ __device__ Real operator()(index_t row, index_t /*feature*/, Real sum) const {
    if (offsets == nullptr) return sum;
    const index_t count = index_t{offsets[(row + 1) * stride]} - offsets[row * stride];
    return count > 1 ? sum / static_cast<Real>(count) : sum;
  }

  template <class Real>
  __host__ __device__ Real operator()(index_t row, index_t /*head*/, index_t feature, Real sum) const {
    return (*this)(row, feature, sum);
  }
};

template <class Offsets>
auto mean_if(bool is_mean, const Offsets& offsets) {
  return heddle::epilogue{
      over_degree<typename Offsets::value_type>{is_mean ? offsets.data_handle() : nullptr, offsets.stride(0)}};
}

/// y = the product of [rows, heads, features] with values of [edges, heads].
void spmm_with_heads(const Tensor& y, const Tensor& offsets, const Tensor& columns, const Tensor& x,
                     const Tensor& values, bool mean);

/// y = the product of [rows, features] with values of [edges, features], of the same type.
void spmm_with_filters(const Tensor& y, const Tensor& offsets, const Tensor& columns, const Tensor& x,
                       const Tensor& values, bool mean);

}  // namespace heddle_torch
