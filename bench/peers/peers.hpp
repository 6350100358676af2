// What a user of the CUDA Toolkit would call in Heddle's place. Arrays are row-major and on the device. Making a call
// allocates its workspace and does its preprocessing, so that neither is timed.
#pragma once

#include <cuda_bf16.h>

#include "support/call.hpp"

namespace bench::peers {

/// Permutes the rows (axis 0) or the columns (axis 1) of x. T is float or bf16.
template <class T>
call thrust_gather(const T* x, const index_t* index, T* y, index_t rows, index_t columns, int axis);

/// Reduces each row of x, in one pass.
call cub_logsumexp(const float* x, float* y, index_t rows, index_t columns);

/// The Euclidean distances within each of `batch` sets of `count` points in three dimensions.
call thrust_distances_3d(const float* points, float* distances, index_t batch, index_t count);

/// The Euclidean distances between two sets of `count` points, as |p|^2 + |q|^2 - 2 p.q with one GEMM in float.
call cublas_distances(const float* p, const float* q, float* distances, index_t count, index_t dimensions);

template <class T>
struct square_csr {
  index_t nodes;
  index_t edges;
  const int* offsets;
  const int* columns;
  const T* values;
};

/// y = matrix * x, by CUSPARSE_SPMM_CSR_ALG1, 2 or 3, which may throw `unsupported`. T is float or bf16.
template <class T>
call cusparse_spmm(const square_csr<T>& matrix, const T* x, T* y, index_t features, int algorithm);

/// Factors symmetric matrices. T is float or double.
template <class T>
call cusolver_cholesky(const T* a, T* l, int* info, index_t batch, index_t order);

/// c = a * b^T, for square matrices.
call cublas_gemm(const __nv_bfloat16* a, const __nv_bfloat16* b, __nv_bfloat16* c, index_t order);

struct glu_layers {
  using parameters = const __nv_bfloat16*;

  index_t in;   ///< 128, 384, 768, 1024 or 4096
  index_t out;  ///< a multiple of 8
  parameters gamma;
  parameters beta;  ///< null for an RMSNorm
  parameters value_weights;
  parameters value_bias;
  parameters gate_weights;
  parameters gate_bias;
  bool silu;  ///< else the sigmoid
};

/// A gated linear layer in three steps: a norm, one GEMM on both weights, and the gate. The mask may be null.
call cublas_gated_linear(const __nv_bfloat16* x, const glu_layers& layers, const bool* mask, __nv_bfloat16* y,
                         index_t rows);

}  // namespace bench::peers
