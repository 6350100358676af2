#pragma once

#include <heddle/detail/common/batch_product.cuh>
#include <heddle/detail/triangle_update/cublas.cuh>
#include <heddle/detail/triangle_update/small_product.cuh>

// Products of planes on the GPU.

namespace heddle::detail {

/// Some of cuBLAS's kernels put the batch on a short axis of their grid.
inline constexpr index_t max_planes_per_product = 32768;

/// From this order, a main loop's split floats beat cuBLAS, which multiplies floats without tensor cores.
inline constexpr index_t min_split_order = 256;

template <class T, class O>
static void multiply_by_loop(gpu_context& call, const plane_factor<T>& left, const plane_factor<T>& right,
                             const planes<O>& to, index_t first, index_t count) {
  using loop = block::main_loop<T>;
  const auto source = [&](const plane_factor<T>& factor) {
    const matrix<const T> plane = factor.of[first];
    return block::tile_source<T>(factor.is_transposed ? plane.transposed() : plane).batched(count, factor.of.step);
  };
  const typename loop::plan plan(call.device(), source(left), source(right));
  multiply_batch<loop>(call, plan, to[first], to.step);
}

/// to = left * right^T for each plane, in order, and at most `per_pass` at a time.
template <class Arithmetic, class T, class O>
static void multiply_planes(gpu_context& call, const plane_factor<T>& left, const plane_factor<T>& right,
                            const planes<O>& to, void* workspace, index_t per_pass = INT64_MAX / 2) {
  // Any call serves as the one that must come before a capture.
  cublas_handle(call);
  if (!to.shape.is_small()) per_pass = smaller(per_pass, max_planes_per_product);
  for (index_t first = 0; first < to.count() && to.shape.n > 0 && call.ok(); first += per_pass) {
    const index_t count = smaller(per_pass, to.count() - first);
    if (to.shape.is_small()) {
      multiply_small_planes(call, left, right, to, first, count);
      continue;
    }
    if constexpr (std::is_same_v<Arithmetic, float>) {
      if (has_fast_wide_products(call.device()) && to.shape.order >= min_split_order) {
        multiply_by_loop(call, left, right, to, first, count);
        continue;
      }
    }
    multiply_by_cublas<Arithmetic>(call, left, right, to, first, count, workspace);
  }
}

}  // namespace heddle::detail
