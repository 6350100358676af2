#pragma once

#include <heddle/detail/triangle_update/contract.cuh>
#include <heddle/detail/triangle_update/cpu.cuh>
#include <heddle/detail/triangle_update/gated_stages.cuh>
#include <heddle/detail/triangle_update/last_stage.cuh>
#include <heddle/detail/triangle_update/scratch.cuh>
#include <heddle/functors/activation.cuh>

namespace heddle::detail {

template <class T, class Y>
struct triangle_problem {
  direction edges;
  index_t batch, n;
  normed_rows<T> z, gate_z;
  projection<T> a, a_gate, b, b_gate, out, out_gate;
  row_norm<T> norm_out;
  row_mask<T> mask;
  bool adds_residual;
  row_set<Y> y;
};

template <index_t Channels, class Arithmetic, class Context, class T, class Y, class Tile>
static void run_triangle_update(Context& call, const triangle_problem<T, Y>& p, Tile choice) {
  using layout = triangle_scratch<T, Arithmetic>;
  const layout scratch(p.batch, p.n, p.z.x.columns, p.a.weight.rows);
  const auto block = call.template scratch<char>(scratch.bytes());
  if (!call.ok()) return;
  const auto a = scratch.a(block.get());
  const auto b = scratch.b(block.get());
  const auto o = scratch.o(block.get());
  const row_range rows{0, p.y.rows.size, p.n};

  if (o.count > 0) {
    using stage = gated_problem<T, Arithmetic, row_set<const T>, absent, plane_set<typename layout::operand>, sigmoid>;
    const cuda::std::array<stage, 2> both{stage{rows, p.z, {}, p.a, p.a_gate, {}, p.mask, false, {a, p.batch}},
                                          stage{rows, p.z, {}, p.b, p.b_gate, {}, p.mask, false, {b, p.batch}}};
    run_gated_stages<Channels>(call, both, choice);
  }

  const index_t pass = scratch.planes_per_pass();
  for (index_t first = 0; first < o.count; first += pass) {
    contract_planes<Arithmetic>(call, p.edges, a.part(first, pass), b.part(first, pass), o.part(first, pass),
                                block.get());
  }

  const gated_problem<T, Arithmetic, plane_set<const typename layout::sum>, normed_rows<T>, row_set<Y>, sigmoid> last{
      rows, {{o, p.batch}, p.norm_out}, p.gate_z, p.out, p.out_gate, {}, {}, p.adds_residual, p.y};
  if constexpr (std::is_same_v<Context, gpu_context>) {
    run_last_stage<Channels>(call, last, scratch.spare(block.get()), scratch.spare_lines(), choice);
  } else {
    gated_linear_on_host(call, last);
  }
}

}  // namespace heddle::detail
