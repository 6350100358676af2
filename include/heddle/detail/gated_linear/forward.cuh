#pragma once

#include <heddle/detail/common/packed_operand.cuh>
#include <heddle/detail/gated_linear/gated_product.cuh>
#include <heddle/detail/gated_linear/operand_copies.cuh>
#include <heddle/detail/gated_linear/resident.cuh>

namespace heddle::detail {

/// The forward pass on operands of type Operand, with the copies that it wants, as far as there is scratch. Returns
/// false, having done nothing, if it cannot do without one.
template <class Operand, class Arithmetic, class Tile, class T, class Epilogue>
static bool try_gated_linear(gpu_context& call, const gated_layer<T>& layer, const Epilogue& epilogue,
                             const block::tile_source<T>& given_weights, bool copies_x) {
  using loop = gated_loop<Operand, Arithmetic, Tile>;
  constexpr bool is_same_type = std::is_same_v<Operand, T>;
  const scratch_rows<Operand> n(call, layer.rows(), layer.inputs(), copies_x, /*is_required=*/false);
  const packed_operand<loop, T> weights(call, given_weights, layer.rows(), /*is_required=*/false);
  if (!is_same_type && !(n && weights.is_packed())) return false;
  pack(call, weights);
  if (n) copy_operand(call, row_copy<T, Operand>{layer.input, as_rows(n.get())});
  const bool normalizes = !n && layer.input.norm.kind != norm_kind::none;
  launch_gated_product<loop, is_same_type>(call, block::tile_source<Operand>(n.or_else(layer.input.x)),
                                           weights.source(), normalizes, layer, epilogue);
  return true;
}

/// The forward pass on a main loop.
template <class Arithmetic, class Tile, class T, class Epilogue>
static void loop_over_layer(gpu_context& call, const gated_layer<T>& layer, const Epilogue& epilogue) {
  using loop = gated_loop<T, Arithmetic, Tile>;
  const block::tile_source<T> x(layer.input.x);
  const block::tile_source<T> weights = weights_of<Epilogue>(layer);
  const bool has_norm = layer.input.norm.kind != norm_kind::none;
  const gated_options<loop, T> options(call.device(), has_norm, x.steps(), allows_split_k<Epilogue>);
  const block::loop_plan direct = loop::outline(call.device(), x.rows(), weights.rows(), x.steps(), options, false);

  // Floats that do not stay in shared memory, and will be rounded to 16 bits, are rounded once and not by each tile.
  if constexpr (!std::is_same_v<operand_t<Arithmetic>, T>) {
    const bool rounds_first =
        !direct.keeps_a && smaller(direct.schedule.row_tiles, 2 * direct.schedule.column_tiles) > most_slow_reads;
    if (rounds_first && try_gated_linear<operand_t<Arithmetic>, Arithmetic, Tile>(call, layer, epilogue, weights, true))
      return;
  }

  // Rows that do not stay in shared memory are read twice for a norm, which only pays if one tile takes all the
  // outputs.
  const bool may_read_twice = direct.schedule.column_tiles == 1 && x.is_aligned() && options.table_steps == x.steps() &&
                              direct.blocks >= call.device().multiprocessors;
  const bool normalizes_in_loop = layer.input.x.stride == 1 && (direct.keeps_a || may_read_twice);
  const bool rereads_slowly = !direct.keeps_a && direct.schedule.column_tiles > most_slow_reads && !x.is_aligned();
  try_gated_linear<T, Arithmetic, Tile>(call, layer, epilogue, weights,
                                        has_norm ? !normalizes_in_loop : rereads_slowly);
}

template <class Arithmetic, class T, class Epilogue, class Tile>
static void run_gated_linear(gpu_context& call, const gated_layer<T>& layer, const Epilogue& epilogue, Tile /*tile*/) {
  if constexpr (is_16_bit<Arithmetic>) {
    const layer_stack<T, 1, consecutive_rows> stack{{weights_of(layer)}, {layer}, {}, layer.rows()};
    if (try_resident<Arithmetic>(call, stack, cuda::std::array{epilogue})) return;
  }
  loop_over_layer<Arithmetic, Tile>(call, layer, epilogue);
}

}  // namespace heddle::detail
