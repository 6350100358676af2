#pragma once

#include <algorithm>

#include <heddle/core/cpu_context.cuh>
#include <heddle/detail/gated_linear/epilogues.cuh>
#include <heddle/detail/gated_linear/problem.cuh>
#include <heddle/thread/moments.cuh>

namespace heddle::detail {

/// A row before its gamma and beta. Returns what its deviations were multiplied by.
template <class Input>
double standardize_on_host(const Input& input, index_t row, double* unit) {
  const auto x = input.x[row];
  for (index_t k = 0; k < x.size; ++k) unit[k] = convert<double>(x[k]);
  if (input.norm.kind == norm_kind::none) return 1;
  const auto measure = [&](double factor) {
    thread::moments<double> moments;
    for (index_t k = 0; k < x.size; ++k) moments.push(unit[k] *= factor);
    return thread::standardizer<double>(input.norm.kind == norm_kind::rms ? moments.about_zero() : moments,
                                        input.norm.eps * factor * factor);
  };
  auto standardize = measure(1);
  const double factor = rescaling_for(standardize.scale);
  if (factor != 1) standardize = measure(factor);
  for (index_t k = 0; k < x.size; ++k) unit[k] = standardize(unit[k]);
  return standardize.scale * factor;
}

template <class Input>
void normalize_on_host(const Input& input, index_t row, double* normed) {
  standardize_on_host(input, row, normed);
  for (index_t k = 0; k < input.x.columns; ++k) normed[k] = normed[k] * input.norm.gamma[k] + input.norm.beta[k];
}

template <class T>
double project_on_host(const projection<T>& layer, index_t output, const double* normed) {
  double sum = layer.bias[output];
  for (index_t k = 0; k < layer.weight.columns; ++k) sum += normed[k] * convert<double>(layer.weight(output, k));
  return sum;
}

template <class Arithmetic, class T, class Epilogue, class Tile>
void run_gated_linear(cpu_context& call, const gated_layer<T>& layer, const Epilogue& epilogue, Tile /*tile*/) {
  const auto normed = call.scratch<double>(layer.inputs());
  for (index_t row = 0; row < layer.rows() && call.ok(); ++row) {
    normalize_on_host(layer.input, row, normed.get());
    for (index_t c = 0; c < layer.outputs(); ++c) {
      const double value = project_on_host(layer.value, c, normed.get());
      const double gate = project_on_host(layer.gate, c, normed.get());
      if (epilogue.saved.value.data != nullptr) {
        epilogue.saved.value[row][c] = convert<T>(value);
        epilogue.saved.gate[row][c] = convert<T>(gate);
      }
      const double output = value * epilogue.activation(static_cast<accumulator_t<T>>(gate));
      epilogue.y[row][c] = convert<typename decltype(epilogue.y)::element>(apply_mask<double>(output, layer.mask[row]));
    }
  }
}

/// A gradient's sums in double; none if it is not wanted.
class host_sums {
 public:
  host_sums(cpu_context& call, const sum_target& target)
      : target_(target), sums_(call.scratch<double>(target.rows * target.columns)) {
    if (sums_) std::fill_n(sums_.get(), target.rows * target.columns, 0.0);
  }

  /// Adds factor * terms[j] to each column j of a row.
  void add(index_t row, double factor, const double* terms) const {
    for (index_t j = 0; j < target_.columns; ++j) sums_[row * target_.columns + j] += factor * terms[j];
  }
  void add(index_t row, double term) const { add(row, 1, &term); }

  template <class T>
  void write() const {
    for (index_t i = 0; i < target_.rows * target_.columns; ++i)
      target_.write<T>(i / target_.columns, i % target_.columns, sums_[i]);
  }

 private:
  sum_target target_;
  std::unique_ptr<double[]> sums_;
};

/// Turns the gradient of a normalised row into that of the row.
template <class Input>
void unnormalize_on_host(const Input& input, const double* unit, double scale, double* gradient) {
  const index_t width = input.x.columns;
  if (input.norm.kind == norm_kind::none) return;
  double offset = 0;
  double slope = 0;
  for (index_t k = 0; k < width; ++k) {
    gradient[k] *= input.norm.gamma[k];
    if (input.norm.kind == norm_kind::layer) offset += gradient[k] / static_cast<double>(width);
    slope += gradient[k] * unit[k] / static_cast<double>(width);
  }
  for (index_t k = 0; k < width; ++k) gradient[k] = (gradient[k] - offset - unit[k] * slope) * scale;
}

template <class Arithmetic, bool MayUseSaved, class T, class Y, class Activation, class Tile>
void run_gated_linear_backward(cpu_context& call, const gated_layer<T>& layer, const Activation& activation,
                               const row_set<const Y>& dy, const both_rows<const T>& saved,
                               const gated_gradients<T>& wanted, Tile /*tile*/) {
  using real = accumulator_t<T>;
  const index_t width = layer.inputs();
  const auto rows = call.scratch<double>(3 * width);
  const host_sums sums[] = {{call, wanted.gamma},      {call, wanted.beta},      {call, wanted.weights[0]},
                            {call, wanted.weights[1]}, {call, wanted.biases[0]}, {call, wanted.biases[1]}};
  if (!call.ok()) return;
  const auto& [of_gamma, of_beta, of_w, of_w_gate, of_b, of_b_gate] = sums;
  double* const unit = rows.get();
  double* const normed = unit + width;
  double* const dn = normed + width;
  const auto pre_activation = [&](const projection<T>& linear, const row_set<const T>& stored, index_t row, index_t c) {
    return stored.data != nullptr ? convert<real>(stored[row][c])
                                  : static_cast<real>(project_on_host(linear, c, normed));
  };

  for (index_t row = 0; row < layer.rows(); ++row) {
    std::fill_n(dn, width, 0.0);
    if (layer.mask[row] != 0) {
      const double scale = standardize_on_host(layer.input, row, unit);
      normalize_on_host(layer.input, row, normed);
      for (index_t c = 0; c < layer.outputs(); ++c) {
        real dv = pre_activation(layer.value, saved.value, row, c);
        real dg = pre_activation(layer.gate, saved.gate, row, c);
        differentiate_gate(dv, dg, convert<real>(dy[row][c]) * layer.mask[row], activation);
        of_w.add(c, dv, normed);
        of_w_gate.add(c, dg, normed);
        of_b.add(c, dv);
        of_b_gate.add(c, dg);
        for (index_t k = 0; k < width; ++k) {
          dn[k] += dv * convert<double>(layer.value.weight(c, k)) + dg * convert<double>(layer.gate.weight(c, k));
        }
      }
      for (index_t k = 0; k < width; ++k) {
        of_gamma.add(k, dn[k] * unit[k]);
        of_beta.add(k, dn[k]);
      }
      unnormalize_on_host(layer.input, unit, scale, dn);
    }
    for (index_t k = 0; k < width && wanted.x.data != nullptr; ++k) wanted.x[row][k] = convert<T>(dn[k]);
  }
  for (const host_sums& each : sums) each.write<T>();
}

}  // namespace heddle::detail
