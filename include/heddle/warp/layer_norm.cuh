#pragma once

#include <heddle/thread/moments.cuh>
#include <heddle/warp/all_reduce.cuh>

namespace heddle::warp {

/// LayerNorm of a row of any width, which a group of lanes shares in any way.
///
/// Each lane passes the moments of its part of the row, which may be empty. It gets the function that standardises the
/// row's values; apply gamma and beta yourself. Passing `own.about_zero()` makes it an RMSNorm.
///
/// All 32 lanes call, and each group of Lanes adjacent lanes has a row of its own. It needs no shared storage, and has
/// no barrier but its shuffles.
///
/// @tparam Lanes The lanes that share a row: a power of two up to 32.
/// @tparam Real float or double; deduced.
///
/// ```cpp
/// #include <heddle/warp/layer_norm.cuh>
///
/// __global__ void normalize_rows(float* x, int width) {  // a block of 32 threads for each row
///   float* const row = x + heddle::index_t{blockIdx.x} * width;
///   heddle::thread::moments<float> own;
///   for (int k = threadIdx.x; k < width; k += 32) own.push(row[k]);
///   const auto standardize = heddle::warp::layer_norm(own, 1e-5F);
///   for (int k = threadIdx.x; k < width; k += 32) row[k] = standardize(row[k]);
/// }
/// ```
template <int Lanes = 32, class Real>
HEDDLE_DEVICE thread::standardizer<Real> layer_norm(const thread::moments<Real>& own, accumulator_t<Real> eps) {
  static_assert(detail::is_lane_group<Lanes>, "heddle: Lanes must be a power of two up to 32");
  return {all_merge<Lanes>(own), eps};
}

/// Standardises, in place, a row of Lanes * Items values, of which each lane holds any Items.
///
/// All 32 lanes call, and each group of Lanes adjacent lanes has a row of its own. It needs no shared storage, and has
/// no barrier but its shuffles.
///
/// @tparam Lanes The lanes that share a row: a power of two up to 32.
/// @tparam Real float or double; deduced.
/// @tparam Items The values that each lane holds; deduced.
///
/// ```cpp
/// #include <heddle/warp/layer_norm.cuh>
///
/// __global__ void normalize_rows_of_32(float* x) {  // whole warps, in which 8 lanes share each row
///   float* const own = x + 4 * (heddle::index_t{blockIdx.x} * blockDim.x + threadIdx.x);
///   float items[4] = {own[0], own[1], own[2], own[3]};
///   heddle::warp::layer_norm<8>(items, 1e-5F);
///   for (int i = 0; i < 4; ++i) own[i] = items[i];
/// }
/// ```
template <int Lanes = 32, class Real, int Items>
HEDDLE_DEVICE void layer_norm(Real (&items)[Items], accumulator_t<Real> eps) {
  thread::moments<Real> own;
  own.push(items);
  const auto standardize = layer_norm<Lanes>(own, eps);
#pragma unroll
  for (Real& item : items) item = standardize(item);
}

}  // namespace heddle::warp
