#include <heddle/gated_linear.cuh>

#include "peers/peers.hpp"
#include "support/layers.cuh"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

using heddle::tile;
using tiles = tile_list<tile<64, 64>>;

enum class form {
  masked_sigmoid,  ///< after a LayerNorm, as in a triangle update
  swiglu,          ///< after an RMSNorm and with no mask, as in a language model
};

/// `Width` is index_t or a `fixed`.
template <form Form, class T, class Width, class... Precision>
struct gated_linear_problem : problem {
  using rounded = arithmetic<T, Precision...>;
  static constexpr bool is_swiglu = Form == form::swiglu;

  gated_linear_problem(index_t rows, Width in, index_t out)
      : problem(concatenate(precision_name<T, rounded>(), " ", rows, "x", index_t{in}, " to ", out,
                            is_swiglu ? "; RMSNorm; SiLU" : "; masked")),
        rows(rows),
        in(in),
        out(out) {}

  auto option_of_form() const {
    if constexpr (is_swiglu) {
      return heddle::activation{heddle::silu{}};
    } else {
      return heddle::mask{heddle::view(mask.data, rows)};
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
    return peers::cublas_gated_linear(x.data, layers, is_swiglu ? nullptr : mask.data, y, rows);
  }

  expectation reference(index_t position) const {
    const index_t row = position / out;
    const index_t channel = position % out;
    const activations normalised = norm(host_row(x, row, in));
    const double gate_input = gate(normalised, channel);
    const double result = gated(value(normalised, channel), gate_input) * (is_swiglu ? gate_input : mask[row]);
    // Unlike the sigmoid, SiLU exceeds 1, and so magnifies the value's error.
    return near(position, result, layer_tolerance<rounded> * (is_swiglu ? std::max(1.0, gate_input) : 1));
  }

  index_t rows;
  Width in;
  index_t out;
  input<T> x = add_random<T>(rows * in);
  input<bool, bernoulli> mask = add_input<bool>(is_swiglu ? 0 : rows, bernoulli{fresh_bits(), mask_density});
  norm_layer<T, !is_swiglu> norm{*this, in};
  linear_layer<T> value{*this, in, out};
  linear_layer<T> gate{*this, in, out};
  T* y = add_sampled_output<T>(rows * out, [this](index_t position) { return reference(position); });
};

template <form Form, class T, class... Precision, class Width>
auto add_layer(suite& all, const std::string& name, index_t rows, Width in, index_t out) {
  return workload<gated_linear_problem<Form, T, Width, Precision...>>(all, "gated_linear/" + name, leading{rows}, in,
                                                                      out);
}

template <form Form, class Width>
void add_with_peers(suite& all, const std::string& name, index_t rows, Width in, index_t out) {
  const auto row = add_layer<Form, bf16>(all, name, rows, in, out);
  row.add("cublas", [](const auto& data) { return data.unfused(); });
  if constexpr (Form == form::masked_sigmoid) row.add_heddle("heddle_mma_sync", mma_sync_tile{});
  row.add_tiles(tiles{}, [](int /*rows*/, int /*columns*/) { return true; });
}

}  // namespace

void add_gated_linear(suite& all) {
  constexpr form masked = form::masked_sigmoid;
  add_with_peers<masked>(all, "c128", 1048576, index_t{128}, 256);
  add_with_peers<masked>(all, "c384", 589824, index_t{384}, 256);
  add_layer<masked, __half>(all, "c128_half", 1048576, fixed<128>{}, 256);
  add_layer<masked, float>(all, "c128_float", 1048576, fixed<128>{}, 256);
  add_layer<masked, float, heddle::precision::tf32_t>(all, "c128_float_as_tf32", 1048576, fixed<128>{}, 256);
  add_with_peers<form::swiglu>(all, "swiglu_1024", 16384, fixed<1024>{}, 4096);
  add_with_peers<form::swiglu>(all, "swiglu_4096", 8192, fixed<4096>{}, 4096);
}

}  // namespace bench
