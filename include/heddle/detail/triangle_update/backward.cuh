#pragma once

#include <heddle/detail/triangle_update/backward_scratch.cuh>
#include <heddle/detail/triangle_update/narrow_backward.cuh>
#include <heddle/detail/triangle_update/plane_norm.cuh>

// The backward pass at any width, on main loops. With n = norm_in(z) and m = norm_out(o):
//
//     the gradients of out's and out_gate's results    those two layers again, the second with dy
//     those of out's parameters, and of m              two products
//     those of norm_out's parameters, and of o         norm_planes_backward
//     those of a and b                                 two products of planes
//     those of the first four layers' results          the first stage again, with those
//     those of five layers' parameters, and of n       four products
//     those of norm_in's parameters, and of z          norm_backward
//
// The gradients of the results of the five layers that read z lie side by side in one matrix, d, and their weights are
// stacked likewise. So one product gives the gradient of n.

namespace heddle::detail {

/// Follows out_gate, and then out. For the first, `dy` is null and it stores its part in `of_gate`.
template <class T, class Operand>
struct output_backward_epilogue {
  row_set<Operand> of_gate, of_value;
  row_set<const Operand> gate;
  row_set<const T> dy;

  template <class Place>
  HEDDLE_DEVICE auto at(const Place& place) const {
    return [this, &place](index_t column, auto& part) {
      if (dy.data != nullptr) {
        auto value = part;
        part = place.load(place.open(gate), column);
        differentiate_parts(value, part, place.load(place.open(dy), column), sigmoid{});
        place.store(place.open(of_value), value, column);
      }
      place.store(place.open(of_gate), part, column);
    };
  }

  HEDDLE_DEVICE void prefetch(index_t first_row, index_t first_output, int outputs) const {
    prefetch_panel(gate, first_row, first_output, outputs);
    prefetch_panel(dy, first_row, first_output, outputs);
  }
};

template <class T, class Operand>
inline constexpr bool is_gated<output_backward_epilogue<T, Operand>> = false;

/// Follows a layer of the first stage. It writes zeros where its gradients are wider than dy.
template <class Operand>
struct planes_backward_epilogue {
  row_set<const Operand> dy;  ///< planes, by pair
  both_rows<Operand> gradients;

  template <class Place>
  HEDDLE_DEVICE auto at(const Place& place) const {
    return [this, &place, from = place.open_columns(dy)](index_t column, auto& value, auto& gate, const auto& mask) {
      auto given = place.load(from, column);
      mask.apply(given);
      differentiate_parts(value, gate, given, sigmoid{});
      place.store(place.open(gradients.value), value, column);
      place.store(place.open(gradients.gate), gate, column);
    };
  }

  HEDDLE_DEVICE void prefetch(index_t first_row, index_t first_output, int outputs) const {
    block::global_columns(dy, first_row).prefetch(first_output, outputs);
  }
};

/// Step (row, column) of the stacked weights. Each of the first four layers takes `width` rows.
template <class T, class Operand>
struct stack_weights {
  cuda::std::array<matrix<const T>, 5> weights;
  matrix<Operand> to;
  index_t width;

  HEDDLE_DEVICE void operator()(index_t at) const {
    const index_t row = at / to.columns;
    const index_t layer = row < 4 * width ? row / width : 4;
    const matrix<const T>& from = weights[layer];
    const index_t own = row - layer * width;
    to(row, at % to.columns) = convert<Operand>(own < from.rows ? from(own, at % to.columns) : convert<T>(0.F));
  }
};

template <class T>
matrix<T> columns_of(const matrix<T>& whole, index_t first, index_t count) {
  return {whole.data + first, whole.rows, count, whole.row_stride, 1};
}

template <class Arithmetic, class Tile, class T>
static void run_wide_triangle_backward(gpu_context& call, const triangle_layers<T>& p, const row_set<const T>& dy,
                                       const forward_planes<Arithmetic>& forward, const triangle_gradients<T>& wanted) {
  using operand = operand_t<Arithmetic>;
  using loop = gated_loop<operand, Arithmetic, Tile>;
  using source = block::tile_source<operand>;
  using standardizer = thread::standardizer<accumulator_t<T>>;
  const index_t pairs = p.shape.pairs();
  const index_t channels = p.channels();
  const index_t hidden = p.hidden();
  const bool is_raw = p.gates_on_raw_input;
  const bool wants_dn = wanted.includes_dn();
  const bool wants_first = wanted.includes_first_stage();
  const index_t width = wants_first ? round_up<index_t>(hidden, packet_size<operand>) : 0;
  const auto first_layers = p.first_layers();

  // All the scratch comes first, so that a refusal leaves the gradients untouched.
  const scratch_rows<T> z_copy(call, pairs, channels, wants_dn && p.z.x.stride != 1);
  const scratch_rows<operand> n(call, pairs, channels, true);
  const scratch_rows<operand> raw(call, pairs, channels, is_raw);
  const auto of_rows = call.scratch<standardizer>(2 * pairs);
  const rows_or_planes<operand> m_or_da(call, pairs, hidden, p.shape, wants_first ? hidden : 0);
  const rows_or_planes<operand> dm_or_db(call, pairs, hidden, p.shape, wants_first ? hidden : 0);
  const rows_or_planes<operand> of_o(call, 0, 0, p.shape, wants_first ? hidden : 0);
  const scratch_rows<operand> d(call, pairs, 4 * width + channels, true);
  const scratch_rows<operand> stacked(call, d.get().columns, channels, wants_dn);
  const scratch_rows<T> dn(call, pairs, channels, true);
  const scratch_rows<T> of_raw(call, pairs, channels, is_raw && wanted.z.data != nullptr);
  // This is used up before dn is written.
  const matrix<operand> of_value{reinterpret_cast<operand*>(dn.get().data), pairs, channels,
                                 scratch_pitch<operand>(channels), 1};
  const matrix<operand> of_gate = columns_of(d.get(), 4 * width, channels);
  const matrix<operand>& gate_input = is_raw ? raw.get() : n.get();
  const auto of_first = [&](int i, index_t count) { return columns_of(d.get(), i * width, count); };

  const gated_layer<T> last_layers[] = {{p.z, p.out_gate, {}, {}}, {p.z, p.out, {}, {}}};
  const packed_operand<loop, T> weights[] = {{call, p.out_gate.weight, pairs, true},
                                             {call, p.out.weight, pairs, true},
                                             {call, weights_of(first_layers[0]), pairs, true},
                                             {call, weights_of(first_layers[1]), pairs, true}};
  const auto& [dw_out, dw_gate, db_out, db_gate] = wanted.out;
  using product = std::optional<planned_matmul<Arithmetic>>;
  product for_out;
  product for_gate;
  product for_first[2];
  product for_n;
  product for_raw;
  std::optional<planned_matmul<Arithmetic, T>> for_m;
  // A bias's gradient comes with the first tile of its product, so that needs a column even if the input has none.
  const auto transposed_input = [&](const matrix<operand>& input) {
    return source((input.columns > 0 ? input : columns_of(d.get(), 0, 1)).transposed());
  };
  if (dw_out.is_wanted() || db_out.is_wanted())
    for_out.emplace(call, source(of_value.transposed()), transposed_input(m_or_da.as_rows),
                    layer_sums{dw_out, {}, db_out});
  if (dw_gate.is_wanted() || db_gate.is_wanted())
    for_gate.emplace(call, source(of_gate.transposed()), source(gate_input.transposed()),
                     layer_sums{dw_gate, {}, db_gate});
  if (wanted.includes_do())
    for_m.emplace(call, source(of_value), block::tile_source<T>(p.out.weight.transposed()),
                  layer_sums{sum_target(dm_or_db.as_rows)});
  for (int i = 0; i < 2; ++i) {
    if (!is_any_wanted(wanted.first[i])) continue;
    for_first[i].emplace(
        call,
        source(of_first(2 * i, hidden).transposed(), of_first(2 * i + 1, hidden).transposed(), block::interleave::rows),
        transposed_input(n.get()), wanted.first[i]);
  }
  const auto plan_back = [&](product& planned, index_t first, index_t count, const scratch_rows<T>& to) {
    const matrix<operand> part{&stacked.get()(first, 0), count, channels, stacked.get().row_stride, 1};
    planned.emplace(call, source(columns_of(d.get(), first, count)), source(part.transposed()),
                    layer_sums{sum_target(to.get())});
  };
  if (wants_dn) plan_back(for_n, 0, 4 * width + (is_raw ? 0 : channels), dn);
  if (of_raw) plan_back(for_raw, 4 * width, channels, of_raw);
  const scratch_sums<accumulator_t<T>> of_norm_out(call, wanted.norm_out, norm_planes_parts(call.device(), p.shape));
  const planned_norm_backward<T> of_norm_in(call, pairs, channels, wanted.norm_in[0], wanted.norm_in[1]);
  if (!call.ok()) return;
  if (forward.is_scratch()) fill_planes<Tile>(call, p, forward.get(), forward.workspace());

  const auto multiply_if_planned = [&](const product& planned) {
    if (planned) multiply(call, *planned);
  };
  const normed_planes o(forward.get().o().as_const(), p.norm_out);
  if (z_copy) copy_operand(call, row_copy<T, T>{{p.z.x, {}}, as_rows(z_copy.get())});
  const normed_rows<T> z{z_copy.or_else(p.z.x), p.z.norm};
  copy_operand(call, row_copy<T, operand>{z, as_rows(n.get()), {}, of_rows.get()});
  if (is_raw) copy_operand(call, row_copy<T, operand>{{z.x, {}}, as_rows(raw.get())});
  norm_planes(call, o, 0, m_or_da.as_rows, of_rows.get() + pairs);
  for (int i = 0; i < 2; ++i) {
    const row_set<operand> gate = as_rows(of_gate);
    const output_backward_epilogue<T, operand> epilogue{
        gate, as_rows(of_value), i == 0 ? row_set<const operand>{} : gate.as_const(), i == 0 ? row_set<const T>{} : dy};
    pack(call, weights[i]);
    launch_gated_product<loop, false>(call, source(i == 0 ? gate_input : m_or_da.as_rows), weights[i].source(), false,
                                      last_layers[i], epilogue);
  }
  multiply_if_planned(for_out);
  multiply_if_planned(for_gate);
  if (!for_m) return;
  multiply(call, *for_m);
  const matrix<operand>& dm = dm_or_db.as_rows;
  norm_planes_backward(call, o, of_rows.get() + pairs, matrix<const operand>{dm.data, pairs, hidden, dm.row_stride, 1},
                       of_o.as_planes.by_position(), of_norm_out.get());
  if (!wants_first) return;

  const planes<operand> of_factors[] = {m_or_da.as_planes, dm_or_db.as_planes};
  contraction_backward(call, p.edges, forward.get(), of_o.as_planes.as_const(), of_factors, forward.workspace());
  for (int i = 0; i < 2; ++i) {
    const planes_backward_epilogue<operand> epilogue{
        of_factors[i].as_const().by_pair(), {as_rows(of_first(2 * i, width)), as_rows(of_first(2 * i + 1, width))}};
    pack(call, weights[2 + i]);
    launch_gated_product<loop, false>(call, source(n.get()), weights[2 + i].source(), false, first_layers[i], epilogue);
    multiply_if_planned(for_first[i]);
  }
  if (!wants_dn) return;
  for_each_index(
      call, d.get().columns * channels,
      stack_weights<T, operand>{
          {p.a.weight, p.a_gate.weight, p.b.weight, p.b_gate.weight, p.out_gate.weight}, stacked.get(), width});
  multiply_if_planned(for_n);
  multiply_if_planned(for_raw);
  norm_backward(call, of_norm_in,
                {z,
                 of_rows.get(),
                 dn.as_const(),
                 wanted.z,
                 {as_rows(of_raw.as_const()), p.adds_residual ? dy : row_set<const T>{}}});
}

/// `saved` is null, or holds the forward pass's planes.
template <class Arithmetic, class T, class Tile>
static void run_triangle_update_backward(gpu_context& call, const triangle_layers<T>& p, const row_set<const T>& dy,
                                         void* saved, const triangle_gradients<T>& wanted, Tile /*tile*/) {
  if (!wanted.includes_do() && !is_any_wanted(wanted.out)) return;
  const forward_planes<Arithmetic> forward(call, p.shape, p.hidden(), saved);
  if constexpr (is_16_bit<Arithmetic>) {
    if (try_narrow_triangle_backward<Arithmetic, Tile>(call, p, dy, forward, wanted)) return;
  }
  run_wide_triangle_backward<Arithmetic, Tile>(call, p, dy, forward, wanted);
}

}  // namespace heddle::detail
