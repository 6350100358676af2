#include <heddle/triangle_update.cuh>
#include <vector>

#include "support/layers.cuh"
#include "support/workload.cuh"
#include "workloads.hpp"

namespace bench {
namespace {

/// Uniform between -1 and 1, or else Cauchy-distributed with a scale of 2.
struct pair_values {
  random_bits bits;
  bool cauchy;

  __host__ __device__ float operator()(index_t i) const {
    constexpr double quarter_turn = 1.57079632679489661923;
    const float value = uniform{bits, -1, 1}(i);
    // Half of the uniform's step keeps the angle off the pole.
    return cauchy ? static_cast<float>(2 * std::tan(quarter_turn * (value + 0x1p-24))) : value;
  }
};

struct triangle_setup {
  double tolerance;
  index_t batch = 1;
  heddle::direction edges = heddle::incoming;
  bool cauchy = false;
};

/// A masked update of n x n maps of pairs. `Width` is index_t or a `fixed`. With add_residual it works in place.
template <class T, class Width, class... Options>
struct triangle_problem : problem {
  static constexpr index_t hidden = 128;
  static constexpr index_t sampled_lines = 4;
  static constexpr bool in_place = (std::is_same_v<Options, heddle::add_residual_t> || ...);

  triangle_problem(index_t n, Width channels, triangle_setup setup)
      : problem(concatenate(precision_name<T, arithmetic<T, Options...>>(), " ", setup.batch, "x", n, "x", n, "x",
                            index_t{channels}, "; hidden ", hidden,
                            setup.edges == heddle::incoming ? "; incoming" : "; outgoing", "; masked",
                            setup.cauchy ? "; Cauchy" : "", in_place ? "; added in place" : "")),
        n(n),
        channels(channels),
        setup(setup) {}

  void prepare() const override {
    if (in_place) copy(z.data, pairs * channels, y);
  }

  template <class... Tile>
  void run(heddle::gpu on, Tile... tile) const {
    const heddle::triangle_weights weights{norm_in.as_norm(), a.as_linear(),      a_gate.as_gate(), b.as_linear(),
                                           b_gate.as_gate(),  norm_out.as_norm(), out.as_linear(),  out_gate.as_gate()};
    heddle::triangle_update(on, setup.edges, heddle::view(in_place ? y : z.data, setup.batch, n, n, channels), weights,
                            heddle::view(y, setup.batch, n, n, channels),
                            heddle::mask{heddle::view(mask.data, setup.batch, n, n)}, Options{}..., tile...);
  }

  /// The masked, gated projections, as [n, hidden], of one column (incoming) or row (outgoing) of a map.
  activations project(index_t map, index_t line, const linear_layer<T>& value, const linear_layer<T>& gate) const {
    activations result(n * hidden);
    for (index_t k = 0; k < n; ++k) {
      const index_t pair = map * n * n + (setup.edges == heddle::incoming ? k * n + line : line * n + k);
      const activations normalised = norm_in(host_row(z, pair, channels));
      for (index_t h = 0; h < hidden; ++h) {
        result[k * hidden + h] = mask[pair] * gated(value(normalised, h), gate(normalised, h));
      }
    }
    return result;
  }

  void expect_pair(index_t pair, const activations& left, const activations& right,
                   std::vector<expectation>& expected) const {
    activations product(hidden);
    for (index_t i = 0; i < n * hidden; ++i) product[i % hidden] += left[i] * right[i];
    const activations update = norm_out(product);
    const activations normalised = norm_in(host_row(z, pair, channels));
    const random_bits bits{static_cast<std::uint64_t>(pair)};
    for (const index_t c : sample_positions(channels, sample_count / (sampled_lines * sampled_lines), bits)) {
      const index_t position = pair * channels + c;
      const double residual = in_place ? z[position] : 0;
      expected.push_back(near(position, residual + gated(out(update, c), out_gate(normalised, c)), setup.tolerance));
    }
  }

  /// A pair needs two whole lines of projections, so the samples of each map lie on a grid and share them.
  std::vector<expectation> reference() const {
    const std::vector<index_t> lines = sample_positions(n, sampled_lines);
    std::vector<expectation> expected;
    for (index_t map = 0; map < setup.batch; ++map) {
      const auto lefts = parallel_map(lines, [&](index_t i) { return project(map, i, a, a_gate); });
      const auto rights = parallel_map(lines, [&](index_t j) { return project(map, j, b, b_gate); });
      for (std::size_t i = 0; i < lines.size(); ++i) {
        for (std::size_t j = 0; j < lines.size(); ++j) {
          expect_pair((map * n + lines[i]) * n + lines[j], lefts[i], rights[j], expected);
        }
      }
    }
    return expected;
  }

  index_t n;
  Width channels;
  triangle_setup setup;
  index_t pairs = setup.batch * n * n;
  input<T, pair_values> z = add_input<T>(pairs * channels, pair_values{fresh_bits(), setup.cauchy});
  input<bool, bernoulli> mask = add_input<bool>(pairs, bernoulli{fresh_bits(), mask_density});
  norm_layer<T> norm_in{*this, channels};
  linear_layer<T> a{*this, channels, hidden};
  linear_layer<T> a_gate{*this, channels, hidden};
  linear_layer<T> b{*this, channels, hidden};
  linear_layer<T> b_gate{*this, channels, hidden};
  norm_layer<T> norm_out{*this, hidden};
  linear_layer<T> out{*this, hidden, channels};
  linear_layer<T> out_gate{*this, channels, channels};
  T* y = add_output<T>(pairs * channels, reference());
};

/// The default tolerance is that of two gated layers, one before the contraction and one after it.
template <class T, class... Options, class Width>
auto add_update(suite& all, const std::string& name, index_t n, Width channels,
                triangle_setup setup = {2 * layer_tolerance<arithmetic<T, Options...>>}) {
  // At these sizes the n² bytes outweigh the n³ arithmetic.
  return workload<triangle_problem<T, Width, Options...>>(all, "triangle_update/" + name, leading{n, 2}, channels,
                                                          setup);
}

/// A shape of GPU MODE's trimul contest, at its tolerance.
template <index_t Channels>
void add_contest_shape(suite& all, index_t batch, index_t n, bool cauchy = false) {
  add_update<float, heddle::precision::f16_t>(all, concatenate("f16_", batch, "x", n, "x", Channels), n,
                                              fixed<Channels>{}, {2e-2, batch, heddle::outgoing, cauchy});
}

}  // namespace

void add_triangle_update(suite& all) {
  add_update<bf16>(all, "256", 256, index_t{128});
  add_update<bf16>(all, "512", 512, index_t{128});
  add_update<bf16>(all, "1024", 1024, index_t{128}).add_heddle("heddle_mma_sync", heddle::tile<128, 64>{});
  add_update<bf16>(all, "1001", 1001, index_t{128});
  add_update<bf16>(all, "768_c384", 768, index_t{384});
  add_update<bf16, heddle::add_residual_t>(all, "1024_in_place", 1024, index_t{128});

  add_update<__half>(all, "512_half", 512, fixed<128>{});
  add_update<float>(all, "512_float", 512, fixed<128>{});
  add_update<float, heddle::precision::tf32_t>(all, "512_float_as_tf32", 512, fixed<128>{});
  add_update<float, heddle::precision::f16_t>(all, "512_float_as_f16", 512, fixed<128>{});
  add_update<float, heddle::precision::bf16_t>(all, "512_float_as_bf16", 512, fixed<128>{});
  add_update<float>(all, "1024_float", 1024, fixed<128>{});

  add_contest_shape<128>(all, 2, 256);
  add_contest_shape<128>(all, 1, 768, /*cauchy=*/true);
  add_contest_shape<384>(all, 2, 256);
  add_contest_shape<128>(all, 1, 512);
  add_contest_shape<128>(all, 1, 1024, /*cauchy=*/true);
  add_contest_shape<384>(all, 1, 768);
  add_contest_shape<384>(all, 1, 1024);
}

}  // namespace bench
