#pragma once

#include <heddle/detail/triangle_update/cpu.cuh>
#include <heddle/detail/triangle_update/first_stage.cuh>
#include <heddle/detail/triangle_update/plane_product.cuh>

// Which products the contraction takes in each direction, on either executor.

namespace heddle::detail {

/// The first stage and the contraction.
template <class Tile, class Context, class T, class Arithmetic>
static void fill_planes(Context& call, const triangle_layers<T>& p, const triangle_planes<Arithmetic>& to,
                        void* workspace) {
  using factor = plane_factor<operand_t<Arithmetic>>;
  run_first_stage<Arithmetic, Tile>(call, p, to);
  multiply_planes<Arithmetic>(call, factor{to.factor(0).as_const(), p.edges == incoming},
                              factor{to.factor(1).as_const(), p.edges == incoming}, to.o(), workspace,
                              to.planes_per_pass());
}

/// The gradients of a and b, from that of o.
template <class Arithmetic, class Context, class T>
static void contraction_backward(Context& call, direction edges, const triangle_planes<Arithmetic>& saved,
                                 const planes<const T>& of_o, const planes<T> (&of_factors)[2], void* workspace) {
  using factor = plane_factor<T>;
  for (int i = 0; i < 2; ++i) {
    const factor other{saved.factor(1 - i).as_const(), edges == outgoing};
    const factor gradient{of_o, i == 1};
    multiply_planes<Arithmetic>(call, edges == incoming ? other : gradient, edges == incoming ? gradient : other,
                                of_factors[i], workspace);
  }
}

}  // namespace heddle::detail
