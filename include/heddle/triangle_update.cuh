#pragma once

#include <heddle/detail/triangle_update/call.cuh>
#include <heddle/functors/planes.cuh>
#include <heddle/gated_linear.cuh>

namespace heddle {

/// The layers of a triangle update. Any struct with these fields will do in its place.
template <class NormIn, class A, class AGate, class B, class BGate, class NormOut, class Out, class OutGate>
struct triangle_weights {
  NormIn norm_in;    ///< a norm over the channels
  A a;               ///< linear, [hidden, channels]
  AGate a_gate;      ///< gate, [hidden, channels]
  B b;               ///< linear, [hidden, channels]
  BGate b_gate;      ///< gate, [hidden, channels]
  NormOut norm_out;  ///< a norm over the hidden channels
  Out out;           ///< linear, [channels, hidden]
  OutGate out_gate;  ///< gate, [channels, channels]
};
template <class... Layers>
triangle_weights(Layers...) -> triangle_weights<Layers...>;

/// The type of `gate_on_raw_input`.
struct gate_on_raw_input_t {};
/// Option of triangle_update: the output gate reads z itself, and not norm_in(z).
inline constexpr gate_on_raw_input_t gate_on_raw_input;

/// The type of `add_residual`.
struct add_residual_t {};
/// Option of triangle_update: y = z + the update. With y = z, that is z += update(z).
inline constexpr add_residual_t add_residual;

/// Option: a buffer in which triangle_update keeps its intermediate results a, b and o for the backward pass.
///
/// triangle_update_backward reads them in place of computing them again. The buffer needs triangle_update_saved_bytes
/// bytes. Its layout is private, and suits only the same executor, arguments and version of Heddle.
template <class View>
struct saved_planes {
  View values;  ///< a contiguous view of rank 1, of any one-byte type, that starts on 16 bytes
};
template <class View>
saved_planes(View) -> saved_planes<View>;

namespace detail {

template <class... Options>
constexpr void allow_triangle_options(const Options&... options) {
  allow_options<mask<absent>, gate_on_raw_input_t, add_residual_t, saved_planes<absent>, any_precision, any_tile>(
      options...);
}

/// Checks the types that both directions share, and erases them.
template <class Z, class Weights, class Y, class... Options>
triangle_arguments<value_t<Z>> erase_triangle_arguments(direction edges, const Z& z, const Weights& weights,
                                                        const char* y_name, const Y& y, const Options&... options) {
  using T = value_t<Z>;
  using saved = decltype(find_values<saved_planes>(options...));
  allow_triangle_options(options...);
  static_assert((rank_of<Z> == 3 || rank_of<Z> == 4) && is_real<T>,
                "heddle::triangle_update: z must be a floating-point view of rank 3 or 4");
  static_assert(
      is_row_mask<decltype(find_values<mask>(options...)), T, rank_of<Z> - 1>,
      "heddle::triangle_update: the mask must be a view one rank below z, of bool or a type that goes with z's");
  if constexpr (!is_absent<saved>) {
    static_assert(rank_of<saved> == 1 && sizeof(value_t<saved>) == 1,
                  "heddle::triangle_update: the saved_planes must be a view of rank 1 of bytes");
  }
  return {edges,
          {"z", z},
          {"norm_in.gamma", "norm_in.beta", weights.norm_in},
          {"a.weight", "a.bias", weights.a},
          {"a_gate.weight", "a_gate.bias", weights.a_gate},
          {"b.weight", "b.bias", weights.b},
          {"b_gate.weight", "b_gate.bias", weights.b_gate},
          {"norm_out.gamma", "norm_out.beta", weights.norm_out},
          {"out.weight", "out.bias", weights.out},
          {"out_gate.weight", "out_gate.bias", weights.out_gate},
          {"mask", find_values<mask>(options...)},
          {y_name, y},
          has_option<gate_on_raw_input_t, Options...>,
          has_option<add_residual_t, Options...>,
          {"saved_planes", find_values<saved_planes>(options...)}};
}

template <class T, class Weights, class Gradients>
triangle_gradient_arguments erase_triangle_gradients(const argument& dz, [[maybe_unused]] const Weights& weights,
                                                     [[maybe_unused]] const Gradients& of) {
  if constexpr (is_absent<Gradients>) {
    return {dz, {}, {}, {}, {}, {}, {}, {}, {}};
  } else {
    const auto erase = [](auto rank, const char* weight_name, const char* bias_name, const auto& gradients,
                          const auto& layer) {
      static_assert(
          is_gradient_of<std::decay_t<decltype(gradients)>, std::decay_t<decltype(layer)>>,
          "heddle::triangle_update_backward: a layer's gradients must come in that layer's type, or be not_wanted");
      return gradients_of<T, decltype(rank)::value>(weight_name, bias_name, gradients);
    };
    constexpr std::integral_constant<int, 1> norm;
    constexpr std::integral_constant<int, 2> layer;
    return {dz,
            erase(norm, "dweights.norm_in.gamma", "dweights.norm_in.beta", of.norm_in, weights.norm_in),
            erase(layer, "dweights.a.weight", "dweights.a.bias", of.a, weights.a),
            erase(layer, "dweights.a_gate.weight", "dweights.a_gate.bias", of.a_gate, weights.a_gate),
            erase(layer, "dweights.b.weight", "dweights.b.bias", of.b, weights.b),
            erase(layer, "dweights.b_gate.weight", "dweights.b_gate.bias", of.b_gate, weights.b_gate),
            erase(norm, "dweights.norm_out.gamma", "dweights.norm_out.beta", of.norm_out, weights.norm_out),
            erase(layer, "dweights.out.weight", "dweights.out.bias", of.out, weights.out),
            erase(layer, "dweights.out_gate.weight", "dweights.out_gate.bias", of.out_gate, weights.out_gate)};
  }
}

}  // namespace detail

/// The bytes of scratch that triangle_update takes on the GPU, in one block, for these arguments and options.
template <class Z, class Weights, class... Options>
std::size_t triangle_update_scratch_bytes(const Z& z, const Weights& weights, const Options&... options) {
  using namespace detail;
  using T = value_t<Z>;
  allow_triangle_options(options...);
  const shape extents = argument("z", z).extents;
  const index_t bytes = triangle_scratch_bytes<T, arithmetic_t<T, Options...>>(planes_of(extents), extents[-1],
                                                                               weights.a.weight.extent(0));
  return extents.size() == 0 ? 0 : bytes + gpu_context::scratch_alignment;
}

/// The bytes that the option `saved_planes` needs, for these arguments and options.
template <class Z, class Weights, class... Options>
std::size_t triangle_update_saved_bytes(const Z& z, const Weights& weights, const Options&... options) {
  using namespace detail;
  allow_triangle_options(options...);
  return triangle_saved_bytes<arithmetic_t<value_t<Z>, Options...>>(argument("z", z).extents,
                                                                    weights.a.weight.extent(0));
}

/// The triangle multiplicative update of AlphaFold and its successors.
///
/// z and y are [batch, n, n, channels] or [n, n, channels], and may be the same view. `weights` is a
/// `triangle_weights`.
///
///     a = mask * a(norm_in(z)) * a_gate(norm_in(z)), and b likewise
///     o = the contraction that `edges` names, `incoming` or `outgoing`
///     y = out(norm_out(o)) * out_gate(norm_in(z))
///
/// Options: `mask{m}`, with m [batch, n, n] or [n, n]; `gate_on_raw_input`; `add_residual`; `saved_planes{bytes}`; for
/// float data a `precision`; gated_linear's `tile<Rows, Columns>{}`; `std::nothrow`. Its scratch, which
/// triangle_update_scratch_bytes gives exactly, is about three n x n planes for each hidden channel and batch entry.
///
/// It needs cuBLASLt: link the CMake target `heddle::cublas`, or `-lcublasLt`.
template <class Executor, class Z, class Weights, class Y, class... Options>
static detail::result_t<Options...> triangle_update(const Executor& on, direction edges, const Z& z,
                                                    const Weights& weights, const Y& y, const Options&... options) {
  using namespace detail;
  using T = value_t<Z>;
  using saved = decltype(find_values<saved_planes>(options...));
  const auto given = erase_triangle_arguments(edges, z, weights, "y", y, options...);
  static_assert(is_writable<Y> && goes_with<value_t<Y>, T> && rank_of<Y> == rank_of<Z>,
                "heddle::triangle_update: y must be a writable view of z's rank and type (or float, for 16 bits)");
  static_assert(is_absent<saved> || is_writable<saved>, "heddle::triangle_update: the saved_planes must be writable");

  context_t<Executor> call(on, "triangle_update");
  check_and_run<arithmetic_t<T, Options...>, value_t<Y>>(call, given, find_option<any_tile>(options...));
  return conclude<Options...>(call.outcome());
}

/// The gradients of triangle_update's arguments, from dy, the gradient of its y. dy and dz are like z.
///
/// `dweights` has the fields of `weights`, each in the same struct as that layer's parameters, as in
/// gated_linear_backward. dz, dweights, a field or one view inside it may be `not_wanted`.
///
/// Options: those of the forward call. With the `saved_planes` that it wrote, a, b and o are not computed again.
///
/// It needs scratch: about 3 * channels + 7 * hidden elements for each pair, and room for a, b and o unless they were
/// saved.
template <class Executor, class Z, class Weights, class DY, class DZ, class DWeights, class... Options>
static detail::result_t<Options...> triangle_update_backward(const Executor& on, direction edges, const Z& z,
                                                             const Weights& weights, const DY& dy, const DZ& dz,
                                                             const DWeights& dweights, const Options&... options) {
  using namespace detail;
  using T = value_t<Z>;
  const auto given = erase_triangle_arguments(edges, z, weights, "dy", dy, options...);
  static_assert(!is_absent<DY> && is_absent_or_like<DY, Z>,
                "heddle::triangle_update_backward: dy must be a view of z's rank and type");
  static_assert(takes_gradient_of<DZ, Z>,
                "heddle::triangle_update_backward: dz must be a writable view of z's rank and type, or not_wanted");

  context_t<Executor> call(on, "triangle_update_backward");
  check_and_run<arithmetic_t<T, Options...>>(call, given, erase_triangle_gradients<T>({"dz", dz}, weights, dweights),
                                             find_option<any_tile>(options...));
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
