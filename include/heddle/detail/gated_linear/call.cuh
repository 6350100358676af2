#pragma once

#include <heddle/detail/gated_linear/arguments.cuh>
#include <heddle/detail/gated_linear/launch.cuh>

namespace heddle::detail {

/// A call of gated_linear on data of type T, with the other types erased.
template <class T>
struct gated_arguments {
  argument x;
  norm_arguments<T> norm;
  layer_arguments<T> value, gate;
  argument mask, y;
};

/// Width is x's last extent if the view's type fixes it, else -1.
template <class Arithmetic, class Y, index_t Width, class Context, class T, class Activation, class Tile>
static void check_and_run(Context& call, const gated_arguments<T>& given, Activation function, Tile choice) {
  const auto& [x, norm, value, gate, mask, y] = given;
  const index_t outputs = value.weight.extents[0];
  norm.require_width(call, x.extents[-1], x);
  value.require_shape(call, outputs, x.extents[-1], x);
  gate.require_shape(call, outputs, x.extents[-1], value.weight);
  call.require_shape(y, x.extents.with(-1, outputs), x, " and ", value.weight);
  call.require_shape(mask, x.extents.without(-1), x);

  if (call.admit({x, norm.gamma, norm.beta, value.weight, value.bias, gate.weight, gate.bias, mask}, {y}) &&
      y.has_elements()) {
    using problem = gated_problem<T, Arithmetic, row_set<const T>, absent, row_set<Y>, Activation>;
    const index_t rows = x.extents.without(-1).size();
    const problem only{{0, rows, rows},
                       {as_rows<const T>(x), norm.fold()},
                       {},
                       value.fold(),
                       gate.fold(),
                       function,
                       row_mask<T>(mask),
                       false,
                       as_rows<Y>(y)};
    run_gated_linear<Width>(call, cuda::std::array<problem, 1>{only}, choice);
  }
}

}  // namespace heddle::detail
