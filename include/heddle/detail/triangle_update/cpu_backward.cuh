#pragma once

#include <array>

#include <heddle/detail/triangle_update/contraction.cuh>

// The backward pass on the host, all in double. It works the planes out again, and so ignores saved ones.

namespace heddle::detail {

/// A norm's part in the backward pass, for one row at a time.
template <class Input>
class host_norm {
 public:
  host_norm(cpu_context& call, const Input& input, const layer_sums& wanted)
      : input_(input),
        rows_(call.scratch<double>(3 * input.x.columns)),
        of_gamma_(call, wanted[0]),
        of_beta_(call, wanted[1]) {}

  /// The normalised row, and its gradient, which starts as zeros.
  [[nodiscard]] double* result() const { return unit() + input_.x.columns; }
  [[nodiscard]] double* gradient() const { return result() + input_.x.columns; }

  void take(index_t row) {
    scale_ = standardize_on_host(input_, row, unit());
    normalize_on_host(input_, row, result());
    std::fill_n(gradient(), input_.x.columns, 0.0);
  }

  /// Turns gradient() into that of the row itself.
  void differentiate() const {
    for (index_t k = 0; k < input_.x.columns; ++k) {
      of_gamma_.add(k, gradient()[k] * unit()[k]);
      of_beta_.add(k, gradient()[k]);
    }
    unnormalize_on_host(input_, unit(), scale_, gradient());
  }

  template <class T>
  void write() const {
    of_gamma_.write<T>();
    of_beta_.write<T>();
  }

 private:
  [[nodiscard]] double* unit() const { return rows_.get(); }

  Input input_;
  std::unique_ptr<double[]> rows_;
  host_sums of_gamma_, of_beta_;
  double scale_ = 1;
};

/// The same for a value and its gate.
template <class T>
class host_gated_layer {
 public:
  host_gated_layer(cpu_context& call, const projection<T>& value, const projection<T>& gate, const layer_sums& wanted)
      : layers_{value, gate},
        sums_{host_sums(call, wanted[0]), host_sums(call, wanted[1]), host_sums(call, wanted[2]),
              host_sums(call, wanted[3])} {}

  /// Adds one output's share to the gradients of the parameters, and of the two norms' results.
  template <class OfValue, class OfGate>
  void differentiate(index_t output, double dy, const OfValue& of_value, const OfGate& of_gate) const {
    const double* const inputs[] = {of_value.result(), of_gate.result()};
    double* const gradients[] = {of_value.gradient(), of_gate.gradient()};
    double d[] = {project_on_host(layers_[0], output, inputs[0]), project_on_host(layers_[1], output, inputs[1])};
    differentiate_gate(d[0], d[1], dy, sigmoid{});
    for (int i = 0; i < 2; ++i) {
      const matrix<const T>& weight = layers_[i].weight;
      sums_[i].add(output, d[i], inputs[i]);
      sums_[2 + i].add(output, d[i]);
      for (index_t k = 0; k < weight.columns; ++k) gradients[i][k] += d[i] * convert<double>(weight(output, k));
    }
  }

  void write() const {
    for (const host_sums& each : sums_) each.write<T>();
  }

 private:
  projection<T> layers_[2];
  std::array<host_sums, 4> sums_;
};

template <class Arithmetic, class T, class Tile>
void run_triangle_update_backward(cpu_context& call, const triangle_layers<T>& p, const row_set<const T>& dy,
                                  void* /*saved*/, const triangle_gradients<T>& wanted, Tile /*tile*/) {
  const index_t elements = p.hidden() * p.shape.positions();
  const auto memory = call.scratch<double>(6 * elements);
  if (!call.ok()) return;
  const triangle_planes<double> forward(memory.get(), p.shape, p.hidden(), true);
  const auto planes_at = [&](int i) {
    return planes<double>{memory.get() + i * elements, p.shape, p.hidden(), p.shape.size()};
  };
  const planes<double> of_o = planes_at(3);
  const planes<double> of_factors[] = {planes_at(4), planes_at(5)};
  host_norm norm_in(call, p.z, wanted.norm_in);
  host_norm raw(call, normed_rows<T>{p.z.x, {}}, {});
  host_norm norm_out(call, normed_planes(forward.o().as_const(), p.norm_out).by_pair, wanted.norm_out);
  auto& gate_input = p.gates_on_raw_input ? raw : norm_in;
  const host_gated_layer<T> first[] = {{call, p.a, p.a_gate, wanted.first[0]}, {call, p.b, p.b_gate, wanted.first[1]}};
  const host_gated_layer<T> last(call, p.out, p.out_gate, wanted.out);
  const host_gated_layer<T> last_again(call, p.out, p.out_gate, {});
  fill_planes<Tile>(call, p, forward, nullptr);
  if (!call.ok()) return;

  const auto through_last_stage = [&](const host_gated_layer<T>& layer, index_t pair) {
    norm_in.take(pair);
    raw.take(pair);
    norm_out.take(pair);
    for (index_t c = 0; c < p.channels(); ++c)
      layer.differentiate(c, convert<double>(dy[pair][c]), norm_out, gate_input);
  };
  const row_set<double> rows[] = {of_factors[0].by_pair(), of_factors[1].by_pair(), of_o.by_pair()};
  for (index_t pair = 0; pair < p.shape.pairs(); ++pair) {
    through_last_stage(last, pair);
    norm_out.differentiate();
    for (index_t h = 0; h < p.hidden(); ++h) rows[2][pair][h] = norm_out.gradient()[h];
  }
  contraction_backward<double>(call, p.edges, forward, of_o.as_const(), of_factors, nullptr);
  for (index_t pair = 0; pair < p.shape.pairs(); ++pair) {
    through_last_stage(last_again, pair);
    for (int i = 0; i < 2; ++i) {
      for (index_t h = 0; h < p.hidden(); ++h)
        first[i].differentiate(h, apply_mask<double>(rows[i][pair][h], p.mask[pair]), norm_in, norm_in);
    }
    norm_in.differentiate();
    for (index_t c = 0; c < p.channels() && wanted.z.data != nullptr; ++c) {
      const double residual = p.adds_residual ? convert<double>(dy[pair][c]) : 0;
      wanted.z[pair][c] = convert<T>(norm_in.gradient()[c] + raw.gradient()[c] + residual);
    }
  }
  norm_in.template write<T>();
  norm_out.template write<T>();
  for (const auto* each : {&first[0], &first[1], &last}) each->write();
}

}  // namespace heddle::detail
