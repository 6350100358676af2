#pragma once

#include <heddle/core/cpu_context.cuh>
#include <heddle/detail/triangle_update/scratch.cuh>

// The forward pass on the host. Sums are in double, and the planes have the types that they have on the GPU.

namespace heddle::detail {

template <class T>
double gated_on_host(const projection<T>& value, const double* of_value, const projection<T>& gate,
                     const double* of_gate, index_t output) {
  return project_on_host(value, output, of_value) * sigmoid{}(project_on_host(gate, output, of_gate));
}

template <class Arithmetic, class Tile, class T>
void run_first_stage(cpu_context& call, const triangle_layers<T>& p, const triangle_planes<Arithmetic>& to) {
  const auto n = call.scratch<double>(p.channels());
  const auto layers = p.first_layers();
  const row_set<operand_t<Arithmetic>> planes[] = {to.factor(0).by_pair(), to.factor(1).by_pair()};
  for (index_t pair = 0; pair < p.shape.pairs() && call.ok(); ++pair) {
    normalize_on_host(p.z, pair, n.get());
    for (int i = 0; i < 2; ++i) {
      for (index_t h = 0; h < p.hidden(); ++h) {
        const double value = gated_on_host(layers[i].value, n.get(), layers[i].gate, n.get(), h);
        planes[i][pair][h] = convert<operand_t<Arithmetic>>(apply_mask<double>(value, p.mask[pair]));
      }
    }
  }
}

/// The padding is neither read nor written.
template <class Arithmetic, class T, class O>
void multiply_planes(cpu_context& call, const plane_factor<T>& left, const plane_factor<T>& right, const planes<O>& to,
                     void* /*workspace*/, index_t /*per_pass*/ = 0) {
  for (index_t plane = 0; plane < to.count() && call.ok(); ++plane) {
    const matrix<const T> a = left.is_transposed ? left.of[plane].transposed() : left.of[plane];
    const matrix<const T> b = right.is_transposed ? right.of[plane].transposed() : right.of[plane];
    for (index_t i = 0; i < to.shape.n; ++i) {
      for (index_t j = 0; j < to.shape.n; ++j) {
        double sum = 0;
        for (index_t k = 0; k < to.shape.n; ++k) sum += convert<double>(a(i, k)) * convert<double>(b(j, k));
        to[plane](i, j) = convert<O>(sum);
      }
    }
  }
}

/// A row is read whole before any of it is written, so y may be z.
template <class Arithmetic, class Y, class Tile, class T>
void run_last_stage(cpu_context& call, const triangle_layers<T>& p, const planes<const contraction_t<Arithmetic>>& o,
                    const argument& /*z*/, const argument& y, const spare_bytes& /*spare*/) {
  const auto n = call.scratch<double>(p.channels());
  const auto m = call.scratch<double>(p.hidden());
  const normed_planes sums(o, p.norm_out);
  const normed_rows<T> gate_input = p.gate_input();
  const row_set<Y> to = as_rows<Y>(y);
  for (index_t pair = 0; pair < p.shape.pairs() && call.ok(); ++pair) {
    normalize_on_host(gate_input, pair, n.get());
    normalize_on_host(sums.by_pair, pair, m.get());
    for (index_t c = 0; c < p.channels(); ++c) {
      const double residual = p.adds_residual ? convert<double>(p.z.x[pair][c]) : 0;
      to[pair][c] = convert<Y>(residual + gated_on_host(p.out, m.get(), p.out_gate, n.get(), c));
    }
  }
}

}  // namespace heddle::detail
