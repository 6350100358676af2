#pragma once

#include <heddle/detail/common/reducers.cuh>

#include "sparse.cuh"

namespace heddle_torch {

inline auto mean_if(bool is_mean) { return heddle::reduce{heddle::detail::sum_or_mean{is_mean}}; }

/// y = the product of [rows, heads, features] with values of [edges, heads].
void spmm_with_heads(const Tensor& y, const Tensor& offsets, const Tensor& columns, const Tensor& x,
                     const Tensor& values, bool mean);

/// y = the product of [rows, features] with values of [edges, features], of the same type.
void spmm_with_filters(const Tensor& y, const Tensor& offsets, const Tensor& columns, const Tensor& x,
                       const Tensor& values, bool mean);

}  // namespace heddle_torch
