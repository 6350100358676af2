#pragma once

// Needs cuBLASLt: link the CMake target heddle::cublas, or -lcublasLt.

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

/// Option of triangle_update: the output gate reads z itself, and not norm_in(z).
inline constexpr struct gate_on_raw_input_t {
} gate_on_raw_input;

/// Option of triangle_update: y = z + the update. With y = z, that is z += update(z).
inline constexpr struct add_residual_t {
} add_residual;

namespace detail {

template <class... Options>
constexpr void allow_triangle_options(const Options&... options) {
  allow_options<mask<absent>, gate_on_raw_input_t, add_residual_t, any_precision, any_tile>(options...);
}

}  // namespace detail

/// The bytes of scratch that triangle_update takes on the GPU, in one block, for these arguments and options.
template <class Z, class Weights, class... Options>
std::size_t triangle_update_scratch_bytes(const Z& z, const Weights& weights, const Options&... options) {
  using namespace detail;
  using T = value_t<Z>;
  allow_triangle_options(options...);
  const shape extents = argument("z", z).extents;
  const triangle_scratch<T, arithmetic_t<T, Options...>> scratch(extents.rank == 4 ? extents[0] : 1, extents[-2],
                                                                 extents[-1], weights.a.weight.extent(0));
  return extents.size() == 0 ? 0 : scratch.bytes() + gpu_context::scratch_alignment;
}

/// The triangle multiplicative update of AlphaFold and its successors, on z and y of [batch, n, n, channels] or
/// [n, n, channels], which may be the same view:
///
///     a = mask * a(norm_in(z)) * a_gate(norm_in(z)), and b likewise
///     o = the contraction that `edges` names, `incoming` or `outgoing`
///     y = out(norm_out(o)) * out_gate(norm_in(z))
///
/// Options: `mask{m}`, with m [batch, n, n] or [n, n]; `gate_on_raw_input`; `add_residual`; for float data a
/// `precision`; gated_linear's `tile<Rows, Columns>{}`; `std::nothrow`. Its scratch, which
/// triangle_update_scratch_bytes gives exactly, is about three n x n planes for each hidden channel and batch entry.
template <class Executor, class Z, class Weights, class Y, class... Options>
static detail::result_t<Options...> triangle_update(const Executor& on, direction edges, const Z& z,
                                                    const Weights& weights, const Y& y, const Options&... options) {
  using namespace detail;
  using T = value_t<Z>;
  allow_triangle_options(options...);
  static_assert((rank_of<Z> == 3 || rank_of<Z> == 4) && is_real<T>,
                "heddle::triangle_update: z must be a floating-point view of rank 3 or 4");
  static_assert(is_writable<Y> && goes_with<value_t<Y>, T> && rank_of<Y> == rank_of<Z>,
                "heddle::triangle_update: y must be a writable view of z's rank and type (or float, for 16 bits)");
  static_assert(
      is_row_mask<decltype(find_values<mask>(options...)), T, rank_of<Z> - 1>,
      "heddle::triangle_update: the mask must be a view one rank below z, of bool or a type that goes with z's");

  context_t<Executor> call(on, "triangle_update");
  const triangle_arguments<T> given{edges,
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
                                    {"y", y},
                                    has_option<gate_on_raw_input_t, Options...>,
                                    has_option<add_residual_t, Options...>};
  check_and_run<arithmetic_t<T, Options...>, value_t<Y>, static_last_extent<Z>>(call, given,
                                                                                find_option<any_tile>(options...));
  return conclude<Options...>(call.outcome());
}

}  // namespace heddle
