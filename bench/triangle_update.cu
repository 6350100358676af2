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
  index_t hidden = 128;
};

/// A masked update of n x n maps of pairs. With add_residual it works in place.
template <class T, class... Options>
struct triangle_problem : problem {
  static constexpr index_t sampled_lines = 4;
  static constexpr bool in_place = (std::is_same_v<Options, heddle::add_residual_t> || ...);

  triangle_problem(index_t n, index_t channels, triangle_setup setup, const char* remark = "")
      : problem(concatenate(precision_name<T, arithmetic<T, Options...>>(), " ", setup.batch, "x", n, "x", n, "x",
                            channels, "; hidden ", setup.hidden,
                            setup.edges == heddle::incoming ? "; incoming" : "; outgoing", "; masked",
                            setup.cauchy ? "; Cauchy" : "", in_place ? "; added in place" : "", remark)),
        n(n),
        channels(channels),
        setup(setup) {}

  void prepare() const override {
    if (in_place) copy(z.data, pairs * channels, y);
  }

  auto weights() const {
    return heddle::triangle_weights{norm_in.as_norm(), a.as_linear(),      a_gate.as_gate(), b.as_linear(),
                                    b_gate.as_gate(),  norm_out.as_norm(), out.as_linear(),  out_gate.as_gate()};
  }
  template <class Element>
  auto maps(Element* data) const {
    return heddle::view(data, setup.batch, n, n, channels);
  }
  auto masked() const { return heddle::mask{heddle::view(mask.data, setup.batch, n, n)}; }

  template <class... More>
  void run(heddle::gpu on, More... more) const {
    heddle::triangle_update(on, setup.edges, maps(in_place ? y : z.data), weights(), maps(y), masked(), Options{}...,
                            more...);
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

  /// One pair's o, normalised.
  activations contract(const activations& left, const activations& right) const {
    activations product(hidden);
    for (index_t i = 0; i < n * hidden; ++i) product[i % hidden] += left[i] * right[i];
    return norm_out(product);
  }

  void expect_pair(index_t pair, const activations& left, const activations& right,
                   std::vector<expectation>& expected) const {
    const activations update = contract(left, right);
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
  index_t channels;
  triangle_setup setup;
  index_t hidden = setup.hidden;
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

/// The forward pass, which saves its planes, and the backward pass with every gradient, in bf16.
struct training_problem : triangle_problem<bf16> {
  explicit training_problem(index_t n, index_t width)
      : triangle_problem(n, width, {2 * layer_tolerance<bf16>, 1, heddle::incoming, false, width},
                         "; forward and backward") {}

  void run(heddle::gpu on) const {
    using heddle::view;
    const auto vector = [&](int i) { return view(vectors + i * channels, channels); };
    const auto norm = [&](int i) { return heddle::layer_norm{vector(6 + i), vector(8 + i)}; };
    const auto matrix = [&](int i) { return view(matrices + i * channels * channels, channels, channels); };
    const auto linear = [&](int i) { return heddle::linear{matrix(i), vector(i)}; };
    const auto gate = [&](int i) { return heddle::gate{matrix(i), vector(i)}; };
    const heddle::triangle_weights gradients{norm(0), linear(0), gate(1),   linear(2),
                                             gate(3), norm(1),   linear(4), gate(5)};
    const heddle::saved_planes saved{view(planes, saved_bytes)};
    triangle_problem::run(on, saved);
    heddle::triangle_update_backward(on, setup.edges, maps(z.data), weights(), maps(dy.data), maps(dz), gradients,
                                     masked(), saved);
  }

  /// The gradient of most pairs depends on the whole map. A masked one reaches only its own output, so those are
  /// checked, by a central difference.
  std::vector<expectation> masked_gradients() const {
    constexpr double step = 1e-4;
    std::vector<expectation> expected;
    for (index_t pair : sample_positions(pairs, sampled_lines)) {
      while (mask[pair] != 0) pair = (pair + 1) % pairs;
      const activations update = contract(project(0, pair / n, a, a_gate), project(0, pair % n, b, b_gate));
      const auto loss = [&](index_t channel, double shift) {
        activations shifted = host_row(z, pair, channels);
        shifted[channel] += shift;
        const activations normalised = norm_in(shifted);
        double sum = 0;
        for (index_t c = 0; c < channels; ++c)
          sum += dy[pair * channels + c] * gated(out(update, c), out_gate(normalised, c));
        return sum;
      };
      for (index_t c = 0; c < channels; ++c)
        expected.push_back(near(pair * channels + c, (loss(c, step) - loss(c, -step)) / (2 * step), setup.tolerance));
    }
    return expected;
  }

  index_t saved_bytes = static_cast<index_t>(heddle::triangle_update_saved_bytes(maps(z.data), weights()));
  char* planes = add_array(allocate<char>(saved_bytes), 0);
  input<bf16> dy = add_random<bf16>(pairs * channels);
  bf16* matrices = add_array(allocate<bf16>(6 * channels * channels), 6 * channels * channels);
  bf16* vectors = add_array(allocate<bf16>(10 * channels), 10 * channels);
  bf16* dz = add_output<bf16>(pairs * channels, masked_gradients());
};

/// The default tolerance is that of two gated layers, one before the contraction and one after it.
template <class T, class... Options>
auto add_update(suite& all, const std::string& name, index_t n, index_t channels,
                triangle_setup setup = {2 * layer_tolerance<arithmetic<T, Options...>>}) {
  // At these sizes the n² bytes outweigh the n³ arithmetic.
  return workload<triangle_problem<T, Options...>>(all, "triangle_update/" + name, leading{n, 2}, channels, setup);
}

/// A shape of GPU MODE's trimul contest, at its tolerance.
void add_contest_shape(suite& all, index_t batch, index_t n, index_t channels, bool cauchy = false) {
  add_update<float, heddle::precision::f16_t>(all, concatenate("f16_", batch, "x", n, "x", channels), n, channels,
                                              {2e-2, batch, heddle::outgoing, cauchy});
}

}  // namespace

void add_triangle_update(suite& all) {
  add_update<bf16>(all, "256", 256, 128);
  add_update<bf16>(all, "512", 512, 128);
  add_update<bf16>(all, "1024", 1024, 128);
  add_update<bf16>(all, "1001", 1001, 128);
  add_update<bf16>(all, "768_c384", 768, 384);
  add_update<bf16>(all, "512_h384", 512, 384, {2 * layer_tolerance<bf16>, 1, heddle::incoming, false, 384});
  add_update<bf16>(all, "512_c100", 512, 100);
  add_update<bf16>(all, "1024x17", 17, 128, {2 * layer_tolerance<bf16>, 1024});
  for (const index_t n : {256, 512, 1024, 1001}) {
    const workload<training_problem> training(all, concatenate("triangle_update/train_", n), leading{n, 2},
                                              index_t{128});
  }
  add_update<bf16, heddle::add_residual_t>(all, "1024_in_place", 1024, 128);

  add_update<__half>(all, "512_half", 512, 128);
  add_update<float>(all, "512_float", 512, 128);
  add_update<float, heddle::precision::tf32_t>(all, "512_float_as_tf32", 512, 128);
  add_update<float, heddle::precision::f16_t>(all, "512_float_as_f16", 512, 128);
  add_update<float, heddle::precision::bf16_t>(all, "512_float_as_bf16", 512, 128);
  add_update<float>(all, "1024_float", 1024, 128);

  add_contest_shape(all, 2, 256, 128);
  add_contest_shape(all, 1, 768, 128, /*cauchy=*/true);
  add_contest_shape(all, 2, 256, 384);
  add_contest_shape(all, 1, 512, 128);
  add_contest_shape(all, 1, 1024, 128, /*cauchy=*/true);
  add_contest_shape(all, 1, 768, 384);
  add_contest_shape(all, 1, 1024, 384);
}

}  // namespace bench
