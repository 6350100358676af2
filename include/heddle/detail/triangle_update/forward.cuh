#pragma once

#include <heddle/detail/triangle_update/contraction.cuh>
#include <heddle/detail/triangle_update/last_stage.cuh>

namespace heddle::detail {

/// Kernels read rows that are not contiguous slowly, and would do so three times. Such a z is copied to y if that
/// helps, and the update then runs in place. Returns the view that holds z.
template <class Y, class Context, class T>
static argument with_contiguous_rows([[maybe_unused]] Context& call, [[maybe_unused]] const triangle_layers<T>& p,
                                     const argument& z, [[maybe_unused]] const argument& y) {
  if constexpr (std::is_same_v<Context, gpu_context> && std::is_same_v<T, Y>) {
    if (p.z.x.stride != 1 && as_rows<T>(y).stride == 1) {
      copy_operand(call, row_copy<T, T>{{p.z.x, {}}, as_rows<T>(y)});
      return y;
    }
  }
  return z;
}

/// `saved` is null, or receives the planes.
template <class Arithmetic, class Y, class Context, class T, class Tile>
static void run_triangle_update(Context& call, triangle_layers<T> p, const argument& given_z, const argument& y,
                                void* saved, Tile /*tile*/) {
  const index_t bytes = triangle_scratch_bytes<T, Arithmetic>(p.shape, p.channels(), p.hidden());
  const auto block = call.template scratch<char>(bytes);
  if (!call.ok()) return;
  const argument z = with_contiguous_rows<Y>(call, p, given_z, y);
  p.z.x = as_rows<const T>(z);
  char* const own = block.get() + cublas_workspace_for(p.shape.n);
  const triangle_planes<Arithmetic> planes(saved != nullptr ? saved : own, p.shape, p.hidden(), saved != nullptr);
  fill_planes<Tile>(call, p, planes, block.get());
  char* const spare = own + planes.bytes_of_o();
  run_last_stage<Arithmetic, Y, Tile>(call, p, planes.o().as_const(), z, y, {spare, block.get() + bytes - spare});
}

}  // namespace heddle::detail
