#pragma once

#include <optional>

#include <heddle/detail/common/matmul.cuh>
#include <heddle/detail/gated_linear/forward.cuh>
#include <heddle/detail/gated_linear/narrow_backward.cuh>
#include <heddle/detail/gated_linear/norm_backward.cuh>

namespace heddle::detail {

/// With n the normalised rows and dv, dg the gradients of the two linear layers' results:
///
///     n, and each row's mean and scale    copy_operand
///     dv and dg                           the forward product again, or the saved results, and backward_epilogue
///     dw = dv^T n, db = sum of dv         one product, with the gate's beside it
///     dn = dv w + dg w_gate               one product
///     dx, dgamma and dbeta                norm_backward
template <class Arithmetic, bool MayUseSaved, class T, class Y, class Activation, class Tile>
static void run_gated_linear_backward(gpu_context& call, gated_layer<T> layer, const Activation& activation,
                                      const row_set<const Y>& dy, const both_rows<const T>& saved,
                                      const gated_gradients<T>& wanted, Tile /*tile*/) {
  using operand = operand_t<Arithmetic>;
  using loop = gated_loop<operand, Arithmetic, Tile>;
  using source = block::tile_source<operand>;
  constexpr bool rounds = !std::is_same_v<operand, T>;
  const index_t rows = layer.rows();
  const index_t inputs = layer.inputs();
  const index_t outputs = layer.outputs();
  const bool has_norm = layer.input.norm.kind != norm_kind::none;
  const bool recomputes = !MayUseSaved || saved.value.data == nullptr;
  const bool wants_dn = wanted.includes_dn();
  if (!wanted.includes_layers() && !wants_dn) return;
  if constexpr (is_16_bit<T> && std::is_same_v<Y, T>) {
    if (recomputes && try_narrow_backward(call, layer, activation, dy, wanted)) return;
  }

  // All the scratch comes first, so that a refusal leaves the gradients untouched.
  const bool is_x_ready =
      !has_norm && !layer.has_mask() && !rounds && layer.input.x.rows.rank == 1 && aligns_to_packets(layer.input.x);
  const bool writes_dx_directly = !has_norm && wanted.x.rows.rank == 1;
  const scratch_rows<T> x_copy(call, rows, inputs, has_norm && layer.input.x.stride != 1);
  const scratch_rows<operand> n_copy(call, rows, inputs, !is_x_ready);
  const auto standardizers = call.scratch<thread::standardizer<accumulator_t<T>>>(has_norm ? rows : 0);
  const scratch_rows<operand> dv(call, rows, outputs, true);
  const scratch_rows<operand> dg(call, rows, outputs, true);
  const scratch_rows<T> dn(call, rows, inputs, wants_dn && !writes_dx_directly);

  const row_set<const operand> n = n_copy.or_else(layer.input.x);
  const matrix<const T>& w = layer.value.weight;
  const matrix<const T>& w_gate = layer.gate.weight;
  std::optional<packed_operand<loop, T>> weights;
  if (recomputes) weights.emplace(call, weights_of(layer), rows, /*is_required=*/true);
  // The biases' gradients come with the first tile of the product, so it needs a column even if they alone are wanted.
  const matrix<operand> any_column{dv.get().data, 1, rows, 1, dv.get().row_stride};
  std::optional<planned_matmul<Arithmetic>> of_layers;
  std::optional<planned_matmul<Arithmetic, T>> of_n;
  if (wanted.includes_layers()) {
    of_layers.emplace(call, source(dv.get().transposed(), dg.get().transposed(), block::interleave::rows),
                      wanted.includes_weights() ? source(n.transposed()) : source(any_column), wanted.of_layers());
  }
  if (wants_dn) {
    const matrix<T> dx{wanted.x.data, rows, inputs, wanted.x.rows.stride[0], wanted.x.stride};
    of_n.emplace(call, source(dv.get(), dg.get(), block::interleave::depth),
                 block::tile_source<T>(w.transposed(), w_gate.transposed(), block::interleave::depth),
                 cuda::std::array<sum_target, 4>{sum_target(writes_dx_directly ? dx : dn.get())});
  }
  const planned_norm_backward<T> of_norm(call, rows, inputs, wanted.gamma, wanted.beta);
  if (!call.ok()) return;

  if (x_copy) {
    copy_operand(call, row_copy<T, T>{{layer.input.x, {}}, as_rows(x_copy.get())});
    layer.input.x = as_rows(x_copy.as_const());
  }
  if (n_copy)
    copy_operand(call, row_copy<T, operand>{layer.input, as_rows(n_copy.get()), layer.mask, standardizers.get()});

  const backward_epilogue<operand, Y, Activation> epilogue{activation, dy, {as_rows(dv.get()), as_rows(dg.get())}};
  if (recomputes) {
    pack(call, *weights);
    launch_gated_product<loop, false>(call, source(n), weights->source(), false, layer, epilogue);
  } else if constexpr (MayUseSaved) {
    finish_rows(call, saved, layer, epilogue);
  }

  if (of_layers) multiply(call, *of_layers);
  if (!of_n) return;
  multiply(call, *of_n);
  if (has_norm) {
    norm_backward(call, of_norm, {layer.input, standardizers.get(), dn.as_const(), wanted.x});
  } else if (!writes_dx_directly) {
    copy_operand(call, row_copy<T, T>{{as_rows(dn.as_const()), {}}, wanted.x});
  }
}

}  // namespace heddle::detail
