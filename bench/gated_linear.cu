#include <heddle/gated_linear.cuh>

#include "peers/peers.hpp"
#include "support/layers.cuh"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

using heddle::tile;
using tiles = tile_list<tile<64, 128>, tile<128, 64>>;

enum class form {
  sigmoid,         ///< after a LayerNorm
  masked_sigmoid,  ///< likewise, as in a triangle update
  swiglu,          ///< after an RMSNorm and with no mask, as in a language model
};

template <form Form, class T, class... Precision>
struct gated_linear_problem : problem {
  using rounded = arithmetic<T, Precision...>;
  static constexpr bool is_swiglu = Form == form::swiglu;
  static constexpr bool is_masked = Form == form::masked_sigmoid;

  gated_linear_problem(index_t rows, index_t in, index_t out)
      : problem(concatenate(precision_name<T, rounded>(), " ", rows, "x", in, " to ", out,
                            is_swiglu ? "; RMSNorm; SiLU" : "", is_masked ? "; masked" : "")),
        rows(rows),
        in(in),
        out(out) {}

  auto option_of_form() const {
    if constexpr (is_swiglu) {
      return heddle::activation{heddle::silu{}};
    } else if constexpr (is_masked) {
      return heddle::mask{heddle::view(mask.data, rows)};
    } else {
      return heddle::activation{heddle::sigmoid{}};
    }
  }

  template <class... Options>
  void run(heddle::gpu on, Options... options) const {
    heddle::gated_linear(on, heddle::view(x.data, rows, in), norm.as_norm(), value.as_linear(), gate.as_gate(),
                         heddle::view(y, rows, out), option_of_form(), Precision{}..., options...);
  }

  call unfused() const {
    const peers::glu_layers layers{in,
                                   out,
                                   norm.gamma(),
                                   norm.beta(),
                                   value.weights().data_handle(),
                                   value.bias().data_handle(),
                                   gate.weights().data_handle(),
                                   gate.bias().data_handle(),
                                   is_swiglu};
    return peers::cublas_gated_linear(x.data, layers, is_masked ? mask.data : nullptr, y, rows);
  }

  expectation reference(index_t position) const {
    const index_t row = position / out;
    const index_t channel = position % out;
    const activations normalised = norm(host_row(x, row, in));
    const double gate_input = gate(normalised, channel);
    const double result =
        gated(value(normalised, channel), gate_input) * (is_swiglu ? gate_input : 1) * (is_masked ? mask[row] : 1);
    // Unlike the sigmoid, SiLU exceeds 1, and so magnifies the value's error.
    return near(position, result, layer_tolerance<rounded> * (is_swiglu ? std::max(1.0, gate_input) : 1));
  }

  index_t rows;
  index_t in;
  index_t out;
  input<T> x = add_random<T>(rows * in);
  input<bool, bernoulli> mask = add_input<bool>(is_masked ? rows : 0, bernoulli{fresh_bits(), mask_density});
  norm_layer<T, !is_swiglu> norm{*this, in};
  linear_layer<T> value{*this, in, out};
  linear_layer<T> gate{*this, in, out};
  T* y = add_sampled_output<T>(rows * out, [this](index_t position) { return reference(position); });
};

/// Every gradient of a masked layer in bf16. That of x is checked, since each of its rows needs only its own.
struct backward_problem : problem {
  backward_problem(index_t rows, index_t in, index_t out)
      : problem(concatenate("bf16 ", rows, "x", in, " to ", out, "; masked; all gradients")),
        rows(rows),
        in(in),
        out(out) {}

  void run(heddle::gpu on) const {
    using heddle::view;
    const auto vector = [&](int which, index_t size) { return view(vectors + which * std::max(in, out), size); };
    heddle::gated_linear_backward(
        on, view(x.data, rows, in), norm.as_norm(), value.as_linear(), gate.as_gate(), view(dy.data, rows, out),
        view(dx, rows, in), heddle::layer_norm{vector(0, in), vector(1, in)},
        heddle::linear{view(dw, out, in), vector(2, out)}, heddle::gate{view(dw + out * in, out, in), vector(3, out)},
        heddle::mask{view(mask.data, rows)});
  }

  /// By a central difference of the row's share of the loss.
  expectation reference(index_t position) const {
    constexpr double step = 1e-4;
    const index_t row = position / in;
    const auto loss = [&](double shift) {
      activations shifted = host_row(x, row, in);
      shifted[position % in] += shift;
      const activations normalised = norm(shifted);
      double sum = 0;
      for (index_t c = 0; c < out; ++c) sum += dy[row * out + c] * gated(value(normalised, c), gate(normalised, c));
      return sum * mask[row];
    };
    return near(position, (loss(step) - loss(-step)) / (2 * step), 2 * layer_tolerance<bf16>);
  }

  index_t rows, in, out;
  input<bf16> x = add_random<bf16>(rows * in);
  input<bf16> dy = add_random<bf16>(rows * out);
  input<bool, bernoulli> mask = add_input<bool>(rows, bernoulli{fresh_bits(), mask_density});
  norm_layer<bf16> norm{*this, in};
  linear_layer<bf16> value{*this, in, out};
  linear_layer<bf16> gate{*this, in, out};
  bf16* dw = add_array(allocate<bf16>(2 * out * in), 2 * out * in);
  bf16* vectors = add_array(allocate<bf16>(4 * std::max(in, out)), 2 * (in + out));
  bf16* dx = add_sampled_output<bf16>(rows * in, [this](index_t position) { return reference(position); });
};

template <form Form, class T, class... Precision>
auto add_layer(suite& all, const std::string& name, index_t rows, index_t in, index_t out) {
  return workload<gated_linear_problem<Form, T, Precision...>>(all, "gated_linear/" + name, leading{rows}, in, out);
}

template <form Form>
void add_with_peers(suite& all, const std::string& name, index_t rows, index_t in, index_t out) {
  const auto row = add_layer<Form, bf16>(all, name, rows, in, out);
  row.add("cublas", [](const auto& data) { return data.unfused(); });
  row.add_tiles(tiles{}, [](int /*rows*/, int /*columns*/) { return true; });
}

}  // namespace

void add_gated_linear(suite& all) {
  constexpr form masked = form::masked_sigmoid;
  add_with_peers<masked>(all, "c128", 1048576, 128, 256);
  add_with_peers<masked>(all, "c384", 589824, 384, 256);
  add_layer<form::sigmoid, bf16>(all, "c100", 200000, 100, 100);
  add_with_peers<form::sigmoid>(all, "c768", 32768, 768, 1536);
  add_with_peers<form::sigmoid>(all, "decode", 16, 4096, 14336);
  const workload<backward_problem> backward(all, "gated_linear/c128_backward", leading{1048576}, 128, 256);
  add_layer<masked, __half>(all, "c128_half", 1048576, 128, 256);
  add_layer<masked, float>(all, "c128_float", 1048576, 128, 256);
  add_layer<masked, float, heddle::precision::tf32_t>(all, "c128_float_as_tf32", 1048576, 128, 256);
  add_with_peers<form::swiglu>(all, "swiglu_1024", 16384, 1024, 4096);
  add_with_peers<form::swiglu>(all, "swiglu_4096", 8192, 4096, 4096);
}

}  // namespace bench
