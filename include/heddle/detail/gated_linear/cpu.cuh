#pragma once

#include <heddle/core/cpu_context.cuh>
#include <heddle/detail/gated_linear/problem.cuh>
#include <heddle/thread/moments.cuh>

namespace heddle::detail {

template <class Input>
void normalize_on_host(const Input& input, index_t row, double* normed) {
  const auto x = input.x[row];
  for (index_t k = 0; k < x.size; ++k) normed[k] = convert<double>(x[k]);
  if (input.norm.kind == norm_kind::none) return;
  const auto measure = [&](double factor) {
    thread::moments<double> moments;
    for (index_t k = 0; k < x.size; ++k) moments.push(normed[k] *= factor);
    return thread::standardizer<double>(input.norm.kind == norm_kind::rms ? moments.about_zero() : moments,
                                        input.norm.eps * factor * factor);
  };
  auto standardize = measure(1);
  if (const double factor = rescaling_for(standardize.scale); factor != 1) standardize = measure(factor);
  for (index_t k = 0; k < x.size; ++k) normed[k] = standardize(normed[k]) * input.norm.gamma[k] + input.norm.beta[k];
}

template <class T>
double project_on_host(const projection<T>& layer, index_t output, const double* normed) {
  double sum = layer.bias[output];
  for (index_t k = 0; k < layer.weight.columns; ++k) sum += normed[k] * convert<double>(layer.weight(output, k));
  return sum;
}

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
void run_gated_linear(cpu_context& call, const cuda::std::array<Problem, Count>& problems, Tile /*tile*/) {
  for (const Problem& each : problems) gated_linear_on_host(call, each);
}

}  // namespace heddle::detail
