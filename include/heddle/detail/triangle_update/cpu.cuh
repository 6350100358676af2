#pragma once

#include <heddle/core/cpu_context.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/detail/common/planes.cuh>
#include <heddle/detail/triangle_update/gated_problem.cuh>

namespace heddle::detail {

/// A row is read whole before any of it is written, so y may be an input.
template <class Problem>
void gated_linear_on_host(cpu_context& call, const Problem& problem) {
  using real = accumulator_t<typename Problem::element>;
  const index_t width = problem.input.x.columns;
  const auto normed = call.scratch<double>(width + problem.input_of_gate().x.columns);
  if (!call.ok()) return;
  double* gate_normed = normed.get() + (Problem::shares_input ? 0 : width);
  for (index_t row = problem.rows.first; row < problem.rows.end; ++row) {
    normalize_on_host(problem.input, row, normed.get());
    if constexpr (!Problem::shares_input) normalize_on_host(problem.gate_input, row, gate_normed);
    const auto y = problem.y[row];
    for (index_t c = 0; c < y.size; ++c) {
      const double gate = problem.activation(static_cast<real>(project_on_host(problem.gate, c, gate_normed)));
      double output = apply_mask<double>(project_on_host(problem.value, c, normed.get()) * gate, problem.mask_of(row));
      if (problem.adds_residual) output += convert<double>(problem.input_of_gate().x[row][c]);
      y[c] = convert<typename Problem::output_rows::element>(output);
    }
  }
}

template <index_t Width, class Problem, std::size_t Count, class Tile>
void run_gated_stages(cpu_context& call, const cuda::std::array<Problem, Count>& problems, Tile /*tile*/) {
  for (const Problem& each : problems) gated_linear_on_host(call, each);
}

template <class Arithmetic, class T, class O>
void contract_planes(cpu_context& call, direction edges, const planes<T>& a, const planes<T>& b, const planes<O>& o,
                     void* /*workspace*/) {
  for (index_t plane = 0; plane < o.count && call.ok(); ++plane) {
    const auto at = [&](const planes<T>& operand, index_t node, index_t k) {
      return convert<double>(edges == incoming ? operand[plane](k, node) : operand[plane](node, k));
    };
    for (index_t i = 0; i < o.n; ++i) {
      for (index_t j = 0; j < o.n; ++j) {
        double sum = 0;
        for (index_t k = 0; k < o.n; ++k) sum += at(a, i, k) * at(b, j, k);
        o[plane](i, j) = convert<O>(sum);
      }
    }
  }
}

}  // namespace heddle::detail
