#pragma once

#include <heddle/detail/triangle_update/contraction.cuh>
#include <heddle/detail/triangle_update/last_stage.cuh>

namespace heddle::detail {

/// `saved` is null, or receives the planes.
template <class Arithmetic, class Y, class Context, class T, class Tile>
static void run_triangle_update(Context& call, const triangle_layers<T>& p, const argument& z, const argument& y,
                                void* saved, Tile /*tile*/) {
  const index_t bytes = triangle_scratch_bytes<T, Arithmetic>(p.shape, p.channels(), p.hidden());
  const auto block = call.template scratch<char>(bytes);
  if (!call.ok()) return;
  char* const own = block.get() + cublas_workspace_for(p.shape.n);
  const triangle_planes<Arithmetic> planes(saved != nullptr ? saved : own, p.shape, p.hidden(), saved != nullptr);
  fill_planes<Tile>(call, p, planes, block.get());
  char* const spare = own + planes.bytes_of_o();
  run_last_stage<Arithmetic, Y, Tile>(call, p, planes.o().as_const(), z, y, {spare, block.get() + bytes - spare});
}

}  // namespace heddle::detail
