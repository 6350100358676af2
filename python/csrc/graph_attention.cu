#include "graph_attention.cuh"

namespace heddle_torch {
namespace {

/// The result, and the logsumexp of each row's and head's scores.
std::tuple<Tensor, Tensor> graph_attention(const Tensor& offsets, const Tensor& columns, const Tensor& p,
                                           const Tensor& q, const Tensor& v, const optional_tensor& bias,
                                           const optional_tensor& weights, const optional_tensor& seed,
                                           std::string_view score, double parameter, double dropout, for_gradient,
                                           for_gradient, for_gradient) {
  const attention_operands in(offsets, columns, p, q, v, bias, weights, seed, score, parameter, dropout);
  Tensor y = empty_rows(offsets, v, "v");
  Tensor logsumexp = y.new_empty(shape_without(y, -1), in.real());
  dispatch({v, p, q, offsets, columns, bias, weights, seed}, [&](auto on, auto element) {
    using T = decltype(element);
    in.with_options<T>([&](auto as_scored, auto... options) {
      heddle::graph_attention(on, compact_pattern(in.offsets, in.columns), as_scored.input(in.p, "p"),
                              as_scored.input(in.q, "q"), view<const T, 3>(in.v, "v"), view<T, 3>(in.headed(y)),
                              heddle::score_logsumexp{view<heddle::accumulator_t<T>, 2>(in.headed(logsumexp))},
                              options...);
    });
  });
  return {y, logsumexp};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "graph_attention(" HEDDLE_ATTENTION_ARGUMENTS ", " HEDDLE_TRANSPOSE ") -> (Tensor, Tensor)",
         graph_attention);
}

}  // namespace heddle_torch
