#include "graph_attention.cuh"

namespace heddle_torch {
namespace {

template <class... Options>
inline constexpr bool has_score_weights =
    heddle::detail::has_option<heddle::gatv2_score<heddle::detail::absent>, Options...>;
template <class... Options>
inline constexpr bool has_edge_bias = heddle::detail::has_option<heddle::edge_bias<heddle::detail::absent>, Options...>;

/// The gradients of p, q and v, and then of the bias if it is wanted and of the weights if there are any.
std::vector<Tensor> graph_attention_backward(const Tensor& offsets, const Tensor& columns, const Tensor& p,
                                             const Tensor& q, const Tensor& v, const optional_tensor& bias,
                                             const optional_tensor& weights, const optional_tensor& seed,
                                             std::string_view score, double parameter, double dropout,
                                             const Tensor& t_offsets, const Tensor& t_columns, const Tensor& t_order,
                                             const Tensor& logsumexp, const Tensor& grad, bool wants_bias) {
  const attention_operands in(offsets, columns, p, q, v, bias, weights, seed, score, parameter, dropout);
  TORCH_CHECK(bias || !wants_bias, "heddle::graph_attention_backward: there is no bias to differentiate");
  const compact_transpose transpose(t_offsets, t_columns, t_order, grad);
  const Tensor dy = in.headed(unbroadcast(grad));
  const Tensor dp = in.p.new_empty(p.sizes());
  const Tensor dq = in.q.new_empty(q.sizes());
  const Tensor dv = v.new_empty(v.sizes());
  // The gradients of unused edges are not written.
  const Tensor dbias = bias && wants_bias ? v.new_zeros(bias->sizes(), in.real()) : Tensor();
  const Tensor dweights = in.weights ? v.new_empty(in.weights->sizes(), in.real()) : Tensor();
  dispatch({v, p, q, offsets, columns, bias, weights, seed, t_offsets, t_columns, t_order, logsumexp, grad},
           [&](auto on, auto element) {
             using T = decltype(element);
             using real = heddle::accumulator_t<T>;
             in.with_options<T>([&](auto as_scored, auto... options) {
               const auto run = [&](auto... outputs) {
                 heddle::graph_attention_backward(
                     on, compact_pattern(in.offsets, in.columns), as_scored.input(in.p, "p"),
                     as_scored.input(in.q, "q"), view<const T, 3>(in.v, "v"),
                     view<const real, 2>(in.headed(logsumexp), "logsumexp"), view<const T, 3>(dy, "grad"),
                     as_scored.output(in.headed(dp)), as_scored.output(in.headed(dq)), view<T, 3>(in.headed(dv)),
                     transpose.option(), options..., outputs...);
               };
               const auto with_bias = [&](auto... outputs) {
                 if constexpr (has_edge_bias<decltype(options)...>) {
                   if (wants_bias) return run(outputs..., heddle::bias_gradient{view<real, 2>(in.headed(dbias))});
                 }
                 run(outputs...);
               };
               if constexpr (has_score_weights<decltype(options)...>) {
                 with_bias(heddle::score_weight_gradient{view<real, 2>(dweights)});
               } else {
                 with_bias();
               }
             });
           });
  std::vector<Tensor> all{dp.to(p.scalar_type()), dq.to(q.scalar_type()), dv};
  if (bias && wants_bias) all.push_back(dbias.to(bias->scalar_type()));
  if (weights) all.push_back(dweights.view(weights->sizes()).to(weights->scalar_type()));
  return all;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         "graph_attention_backward(" HEDDLE_ATTENTION_ARGUMENTS
         ", Tensor t_offsets, Tensor t_columns, Tensor t_order, Tensor logsumexp, Tensor grad, bool wants_bias) -> "
         "Tensor[]",
         graph_attention_backward);
}

}  // namespace heddle_torch
