#pragma once

#include <cublasLt.h>

#include <map>
#include <mutex>

#include <heddle/core/gpu_context.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/core/precision.cuh>
#include <heddle/detail/triangle_update/planes.cuh>

namespace heddle::detail {

/// Bytes of workspace for planes of order n. cuBLAS needs none for sums too short to split.
constexpr index_t cublas_workspace_for(index_t n) { return n > 128 ? index_t{4} << 20 : 0; }

inline void check_cublas(call& call, cublasStatus_t code) {
  if (code != CUBLAS_STATUS_SUCCESS) call.fail(errc::cuda_failure, "cuBLASLt: ", cublasLtGetStatusString(code));
}

/// The current context's handle, made at first use and kept.
inline cublasLtHandle_t cublas_handle(gpu_context& call) {
  static std::mutex lock;
  static auto& handles = *new std::map<unsigned long long, cublasLtHandle_t>;
  const std::scoped_lock guard(lock);
  cublasLtHandle_t& handle = handles[call.device().context_id];
  if (handle == nullptr) {
    const relaxed_capture relaxed;
    check_cublas(call, cublasLtCreate(&handle));
  }
  return handle;
}

template <class T>
constexpr cudaDataType_t cublas_type() {
  if (std::is_same_v<T, __half>) return CUDA_R_16F;
  if (std::is_same_v<T, __nv_bfloat16>) return CUDA_R_16BF;
  return std::is_same_v<T, float> ? CUDA_R_32F : CUDA_R_64F;
}

template <class Arithmetic>
constexpr cublasComputeType_t cublas_arithmetic() {
  if (std::is_same_v<Arithmetic, precision::tf32_t>) return CUBLAS_COMPUTE_32F_FAST_TF32;
  return std::is_same_v<Arithmetic, double> ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
}

template <class T>
cublasLtMatrixLayoutOpaque_t describe_planes(call& call, const planes<T>& stack, index_t count) {
  cublasLtMatrixLayoutOpaque_t layout{};
  check_cublas(call, cublasLtMatrixLayoutInit(&layout, cublas_type<std::remove_const_t<T>>(), stack.shape.order,
                                              stack.shape.order, stack.shape.order));
  const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, const auto& value) {
    check_cublas(call, cublasLtMatrixLayoutSetAttribute(&layout, attribute, &value, sizeof value));
  };
  set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(count));
  set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, stack.step);
  return layout;
}

/// to = left * right^T for `count` planes from `first` on, as one batched product.
template <class Arithmetic, class T, class O>
void multiply_by_cublas(gpu_context& call, const plane_factor<T>& left, const plane_factor<T>& right,
                        const planes<O>& to, index_t first, index_t count, void* workspace) {
  using real = accumulator_t<T>;
  // cuBLAS sees each row-major plane transposed, so it is asked for to^T = right * left^T.
  const cublasOperation_t on_right = right.is_transposed ? CUBLAS_OP_N : CUBLAS_OP_T;
  const cublasOperation_t on_left = left.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  cublasLtMatmulDescOpaque_t product{};
  check_cublas(call, cublasLtMatmulDescInit(&product, cublas_arithmetic<Arithmetic>(), cublas_type<real>()));
  check_cublas(call, cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSA, &on_right, sizeof on_right));
  check_cublas(call, cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSB, &on_left, sizeof on_left));
  auto of_right = describe_planes(call, right.of, count);
  auto of_left = describe_planes(call, left.of, count);
  auto outputs = describe_planes(call, to, count);

  // Of the ways to split a sum among blocks, only this one is both deterministic and in full precision.
  const std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  const std::uint64_t workspace_bytes = cublas_workspace_for(to.shape.n);
  cublasLtMatmulPreferenceOpaque_t preference{};
  check_cublas(call, cublasLtMatmulPreferenceInit(&preference));
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, const auto& value) {
    check_cublas(call, cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof value));
  };
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, reductions);
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  for (const auto operand : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                             CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    prefer(operand, std::uint32_t{packet_bytes});
  }

  cublasLtHandle_t handle = cublas_handle(call);
  cublasLtMatmulHeuristicResult_t choice{};
  int found = 0;
  if (!call.ok()) return;
  check_cublas(call, cublasLtMatmulAlgoGetHeuristic(handle, &product, &of_right, &of_left, &outputs, &outputs,
                                                    &preference, 1, &choice, &found));
  if (found == 0) check_cublas(call, CUBLAS_STATUS_NOT_SUPPORTED);
  const real one = 1;
  const real zero = 0;
  if (!call.ok()) return;
  check_cublas(call, cublasLtMatmul(handle, &product, &one, right.of[first].data, &of_right, left.of[first].data,
                                    &of_left, &zero, to[first].data, &outputs, to[first].data, &outputs, &choice.algo,
                                    workspace, workspace_bytes, call.stream()));
}

}  // namespace heddle::detail
