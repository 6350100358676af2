#include "reference/layers.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace test::reference {
namespace {

/// Allows for `x` being rounded once more.
tensor rounded(tensor x, double roundoff) {
  for (index_t position = 0; position < x.size(); ++position) {
    x.errors[position] = std::hypot(x.errors[position], rounding_error(x[position], roundoff));
  }
  return x;
}

tensor plus(tensor x, const tensor& other) {
  for (index_t position = 0; position < x.size(); ++position) {
    x[position] += other[position];
    x.errors[position] = std::hypot(x.errors[position], other.errors[position]);
  }
  return x;
}

tensor project(const tensor& x, const linear_weights& layer, arithmetic precision) {
  const index_t outputs = layer.w.extents[0];
  const index_t inputs = layer.w.extents[1];
  tensor y(with_last(x.extents, outputs));
  for (index_t position = 0; position < y.size(); ++position) {
    const index_t row = position / outputs * inputs;
    const index_t output = position % outputs;
    running_sum sum;
    if (layer.b.size() > 0) sum.add(layer.b[output]);
    for (index_t k = 0; k < inputs; ++k) {
      const double weight = layer.w[output * inputs + k];
      const double error = std::hypot(x.errors[row + k], rounding_error(x[row + k], precision.weights));
      sum.add(x[row + k] * weight, error * weight);
    }
    sum.store(y, position, precision.sums);
  }
  return y;
}

/// `y` times a function of `logits`, times the mask.
tensor apply_gate(tensor y, const tensor& logits, const tensor& mask, double roundoff, activation function) {
  constexpr double step = 1e-4;
  for (index_t position = 0; position < y.size(); ++position) {
    const double gate = function(logits[position]);
    const double slope = (function(logits[position] + step) - function(logits[position] - step)) / (2 * step);
    const double gate_error = std::abs(slope) * logits.errors[position] + roundoff * std::max(1.0, std::abs(gate));
    const double scale = mask.size() > 0 ? mask[position / y.extents.back()] : 1;
    const double error = std::hypot(gate * y.errors[position], y[position] * gate_error);
    y.errors[position] = scale == 0 ? 0 : std::abs(scale) * error;
    y[position] = scale == 0 ? 0 : scale * gate * y[position];
  }
  return y;
}

/// o[i, j] = sum over k of a[k, i] b[k, j] if incoming, or of a[i, k] b[j, k] if outgoing, for each channel.
tensor contract(const tensor& a, const tensor& b, bool outgoing, double roundoff) {
  const axis_split summed(a.extents, outgoing ? -2 : -3);
  const axis_split kept(a.extents, outgoing ? -3 : -2);
  const index_t channels = a.extents.back();
  shape extents = a.extents;
  extents[summed.axis] = kept.length;
  tensor o(extents);
  for (index_t position = 0; position < o.size(); ++position) {
    const index_t pair = position / channels;
    const index_t first =
        pair / (kept.length * kept.length) * kept.length * summed.length * channels + position % channels;
    running_sum sum;
    for (index_t k = 0; k < summed.length; ++k) {
      const index_t left = first + k * summed.inner + pair / kept.length % kept.length * kept.inner;
      const index_t right = first + k * summed.inner + pair % kept.length * kept.inner;
      sum.add(a[left] * b[right], std::abs(a[left]) * b.errors[right] + std::abs(b[right]) * a.errors[left]);
    }
    sum.store(o, position, roundoff);
  }
  return o;
}

/// Column sums of a * b, for arrays of [rows, width]; without b, those of a.
tensor column_sums(const tensor& a, const tensor& b, double roundoff) {
  const index_t width = a.extents.back();
  tensor sums({width});
  for (index_t column = 0; column < width; ++column) {
    running_sum sum;
    for (index_t at = column; at < a.size(); at += width) {
      const bool has_b = b.size() > 0;
      sum.add(a[at] * (has_b ? b[at] : 1),
              has_b ? std::abs(a[at]) * b.errors[at] + std::abs(b[at]) * a.errors[at] : a.errors[at]);
    }
    sum.store(sums, column, roundoff);
  }
  return sums;
}

/// A linear layer's gradients, from its input and the gradient of its result.
linear_weights layer_gradients(const tensor& n, const tensor& d, double roundoff) {
  const index_t inputs = n.extents.back();
  const index_t outputs = d.extents.back();
  tensor dw({outputs, inputs});
  for (index_t position = 0; position < dw.size(); ++position) {
    running_sum sum;
    for (index_t left = position / inputs, right = position % inputs; left < d.size();
         left += outputs, right += inputs) {
      sum.add(d[left] * n[right], std::abs(d[left]) * n.errors[right] + std::abs(n[right]) * d.errors[left]);
    }
    sum.store(dw, position, roundoff);
  }
  return {dw, column_sums(d, {}, roundoff)};
}

/// The sum of d * w over linear layers that share an input. Each comes as (the gradient of its result, its weight).
tensor input_gradient(const std::vector<std::pair<tensor, tensor>>& layers, arithmetic precision) {
  const index_t inputs = layers[0].second.extents[1];
  tensor dn(with_last(layers[0].first.extents, inputs));
  for (index_t position = 0; position < dn.size(); ++position) {
    running_sum sum;
    for (const auto& [d, w] : layers) {
      for (index_t output = 0; output < w.extents[0]; ++output) {
        const index_t at = position / inputs * w.extents[0] + output;
        const double weight = w[output * inputs + position % inputs];
        sum.add(d[at] * weight, std::hypot(d.errors[at], rounding_error(d[at], precision.weights)) * weight);
      }
    }
    sum.store(dn, position, precision.sums);
  }
  return dn;
}

/// The gradients of a value and of its gate, rounded to operands.
std::pair<tensor, tensor> gate_gradients(const tensor& v, const tensor& g, const tensor& mask, const tensor& dy,
                                         arithmetic precision, const gate_derivative& gating = {}) {
  tensor dv(dy.extents);
  tensor dg(dy.extents);
  for (index_t at = 0; at < dy.size(); ++at) {
    constexpr double step = 1e-4;
    const double scale = mask.size() > 0 ? mask[at / dy.extents.back()] : 1;
    const double d = scale == 0 ? 0 : scale * dy[at];
    const double d_error = scale * dy.errors[at];
    const double height = gating.function(g[at]);
    const double slope = gating.slope(g[at]);
    const double curvature = (gating.slope(g[at] + step) - gating.slope(g[at] - step)) / (2 * step);
    const double own_error = precision.sums * std::max(1.0, std::abs(g[at]));
    dv[at] = d * height;
    dv.errors[at] = std::hypot(d * (std::abs(slope) * g.errors[at] + own_error), d_error * height);
    dg[at] = d * v[at] * slope;
    dg.errors[at] = std::hypot(d * slope * v.errors[at], d * v[at] * (std::abs(curvature) * g.errors[at] + own_error),
                               d_error * v[at] * slope);
  }
  return {rounded(dv, precision.operands), rounded(dg, precision.operands)};
}

/// Swaps the two axes of nodes.
tensor transposed_pairs(const tensor& x) {
  const index_t n = x.extents[x.extents.size() - 2];
  const index_t channels = x.extents.back();
  tensor result(x.extents);
  for (index_t at = 0; at < x.size(); ++at) {
    const index_t pair = at / channels;
    const index_t from = (pair / (n * n) * n * n + pair % n * n + pair / n % n) * channels + at % channels;
    result[at] = x[from];
    result.errors[at] = x.errors[from];
  }
  return result;
}

/// The gradient of a norm's input. `unit` is its result before gamma and beta.
tensor norm_gradient(const tensor& x, const tensor& unit, const norm_weights& norm, const tensor& dn, double roundoff) {
  const index_t width = x.extents.back();
  const auto count = static_cast<double>(width);
  const bool centres = norm.kind == norm_kind::layer;
  tensor dx(x.extents);
  for (index_t row = 0; row < x.size(); row += width) {
    double mean = 0;
    double variance = norm.eps;
    running_sum offset;
    running_sum slope;
    for (index_t k = row; centres && k < row + width; ++k) mean += x[k] / count;
    for (index_t k = row; k < row + width; ++k) {
      const double share = norm.gamma[k - row] / count;
      variance += (x[k] - mean) * (x[k] - mean) / count;
      if (centres) offset.add(dn[k] * share, dn.errors[k] * share);
      slope.add(dn[k] * unit[k] * share, std::hypot(dn.errors[k] * unit[k], dn[k] * unit.errors[k]) * share);
    }
    const double scale = 1 / std::sqrt(variance);
    for (index_t k = row; k < row + width; ++k) {
      running_sum sum;
      sum.add(scale * dn[k] * norm.gamma[k - row], scale * dn.errors[k] * norm.gamma[k - row]);
      sum.add(-scale * offset.value(), scale * offset.error(roundoff));
      sum.add(-scale * unit[k] * slope.value(),
              scale * std::hypot(unit[k] * slope.error(roundoff), unit.errors[k] * slope.value()));
      sum.store(dx, k, roundoff);
    }
  }
  return dx;
}

struct norm_gradients {
  tensor x, gamma, beta;
};

/// `dn` may be rounded on its way into the norm.
norm_gradients norm_backward(const tensor& x, const norm_weights& norm, tensor dn, arithmetic precision) {
  if (norm.kind == norm_kind::none) return {dn, {}, {}};
  const index_t width = x.extents.back();
  dn = rounded(dn, precision.operands);
  const tensor unit = layer_norm(x, {tensor({width}, 1), tensor({width}), norm.eps, norm.kind}, precision.sums);
  return {norm_gradient(x, unit, norm, dn, precision.sums), column_sums(dn, unit, precision.sums),
          column_sums(dn, {}, precision.sums)};
}

}  // namespace

tensor layer_norm(const tensor& x, const norm_weights& norm, double roundoff) {
  if (norm.kind == norm_kind::none) return x;
  const bool centres = norm.kind == norm_kind::layer;
  const index_t width = x.extents.back();
  const auto count = static_cast<double>(width);
  tensor y(x.extents);
  for (index_t row = 0; row < x.size(); row += width) {
    running_sum mean;
    for (index_t k = row; centres && k < row + width; ++k) mean.add(x[k] / count, x.errors[k] / count);
    running_sum variance;
    variance.add(norm.eps);
    for (index_t k = row; k < row + width; ++k) {
      const double centred = x[k] - mean.value();
      variance.add(centred * centred / count, 2 * centred * x.errors[k] / count);
    }
    const double deviation = std::sqrt(variance.value());
    for (index_t k = row; k < row + width; ++k) {
      const double unit = (x[k] - mean.value()) / deviation;
      const double unit_error = std::hypot(x.errors[k] / deviation, mean.error(roundoff) / deviation,
                                           unit * variance.error(roundoff) / (2 * variance.value()));
      running_sum affine;
      affine.add(unit * norm.gamma[k - row], unit_error * norm.gamma[k - row]);
      if (centres) affine.add(norm.beta[k - row]);
      affine.store(y, k, roundoff);
    }
  }
  return y;
}

tensor gated_linear(const tensor& x, const norm_weights& norm, const linear_weights& linear, const linear_weights& gate,
                    const tensor& mask, arithmetic precision, activation function) {
  const tensor n = rounded(layer_norm(x, norm, precision.sums), precision.operands);
  return apply_gate(project(n, linear, precision), project(n, gate, precision), mask, precision.sums, function);
}

tensor pre_activation(const tensor& x, const norm_weights& norm, const linear_weights& layer, arithmetic precision) {
  return project(rounded(layer_norm(x, norm, precision.sums), precision.operands), layer, precision);
}

gated_gradients gated_linear_backward(tensor x, const norm_weights& norm, const linear_weights& linear,
                                      const linear_weights& gate, const tensor& mask, const tensor& dy,
                                      arithmetic precision, const gate_derivative& gating) {
  const index_t width = x.extents.back();
  for (index_t at = 0; at < x.size() && mask.size() > 0; ++at) {
    if (mask[at / width] == 0) x[at] = static_cast<double>(at % width);
  }
  const tensor n = rounded(layer_norm(x, norm, precision.sums), precision.operands);
  const tensor v = rounded(project(n, linear, precision), gating.saved_roundoff);
  const tensor g = rounded(project(n, gate, precision), gating.saved_roundoff);
  const auto [dv, dg] = gate_gradients(v, g, mask, dy, precision, gating);
  const auto of_norm = norm_backward(x, norm, input_gradient({{dv, linear.w}, {dg, gate.w}}, precision), precision);
  return {of_norm.x, of_norm.gamma, of_norm.beta, layer_gradients(n, dv, precision.sums),
          layer_gradients(n, dg, precision.sums)};
}

tensor triangle_update(const tensor& z, const triangle_weights& weights, const triangle_options& options,
                       arithmetic precision) {
  return triangle_update_corner(z, z, weights, options, precision);
}

tensor triangle_update_corner(const tensor& panel, const tensor& corner, const triangle_weights& weights,
                              const triangle_options& options, arithmetic precision) {
  const auto operand = [&](const tensor& x) { return rounded(x, precision.operands); };
  const tensor a = operand(gated_linear(panel, weights.norm_in, weights.a, weights.a_gate, options.mask, precision));
  const tensor b = operand(gated_linear(panel, weights.norm_in, weights.b, weights.b_gate, options.mask, precision));
  const tensor o = operand(contract(a, b, options.outgoing, precision.sums));
  const tensor n = operand(layer_norm(o, weights.norm_out, precision.sums));
  const tensor raw = rounded(corner, precision.weights);
  const tensor g = options.gate_on_raw_input ? raw : operand(layer_norm(corner, weights.norm_in, precision.sums));
  const tensor y = apply_gate(project(n, weights.out, precision), project(g, weights.out_gate, precision), {},
                              precision.sums, sigmoid);
  return options.add_residual ? rounded(plus(y, corner), precision.sums) : y;
}

triangle_gradients triangle_update_backward(const tensor& z, const triangle_weights& weights,
                                            const triangle_options& options, const tensor& dy, arithmetic precision) {
  const auto operand = [&](const tensor& x) { return rounded(x, precision.operands); };
  const tensor n = operand(layer_norm(z, weights.norm_in, precision.sums));
  const tensor gate_input = options.gate_on_raw_input ? rounded(z, precision.weights) : n;
  const tensor a = operand(gated_linear(z, weights.norm_in, weights.a, weights.a_gate, options.mask, precision));
  const tensor b = operand(gated_linear(z, weights.norm_in, weights.b, weights.b_gate, options.mask, precision));
  const tensor o = operand(contract(a, b, options.outgoing, precision.sums));
  const tensor m = operand(layer_norm(o, weights.norm_out, precision.sums));

  const auto [dv, dg] =
      gate_gradients(project(m, weights.out, precision), operand(project(gate_input, weights.out_gate, precision)), {},
                     rounded(dy, precision.weights), precision);
  const auto of_o = norm_backward(o, weights.norm_out, input_gradient({{dv, weights.out.w}}, precision), precision);
  const auto through_factor = [&](const linear_weights& value, const linear_weights& gate, const tensor& other,
                                  const tensor& of_sums) {
    // `of_sums` has this factor's node first.
    const tensor d = options.outgoing ? contract(of_sums, transposed_pairs(other), true, precision.sums)
                                      : contract(other, of_sums, true, precision.sums);
    return gate_gradients(project(n, value, precision), project(n, gate, precision), options.mask, operand(d),
                          precision);
  };
  const auto [da, da_gate] = through_factor(weights.a, weights.a_gate, b, operand(of_o.x));
  const auto [db, db_gate] = through_factor(weights.b, weights.b_gate, a, transposed_pairs(operand(of_o.x)));
  const tensor of_gate_input = operand(input_gradient({{dg, weights.out_gate.w}}, precision));
  const tensor dn = input_gradient(
      {{da, weights.a.w}, {da_gate, weights.a_gate.w}, {db, weights.b.w}, {db_gate, weights.b_gate.w}}, precision);
  auto of_z = norm_backward(z, weights.norm_in, options.gate_on_raw_input ? dn : plus(dn, of_gate_input), precision);
  tensor others = options.add_residual ? dy : tensor(dy.extents);
  if (options.gate_on_raw_input) others = operand(plus(others, of_gate_input));

  const auto of_layer = [&](const tensor& input, const tensor& d) { return layer_gradients(input, d, precision.sums); };
  return {plus(of_z.x, others),
          {{of_z.gamma, of_z.beta},
           of_layer(n, da),
           of_layer(n, da_gate),
           of_layer(n, db),
           of_layer(n, db_gate),
           {of_o.gamma, of_o.beta},
           of_layer(m, dv),
           of_layer(gate_input, dg)}};
}

}  // namespace test::reference
