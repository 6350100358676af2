#include <heddle/edge_softmax.cuh>
#include <heddle/sddmm.cuh>

#include "sparse.cuh"

// The results for edges start as zeros, since an edge that no row uses is not written.

namespace heddle_torch {
namespace {

Tensor sddmm(const Tensor& offsets, const Tensor& columns, const Tensor& p, const Tensor& q, for_gradient, for_gradient,
             for_gradient) {
  TORCH_CHECK(p.dim() >= 2 && q.dim() == p.dim() && p.sizes().slice(1) == q.sizes().slice(1), "heddle::sddmm: p is ",
              p.sizes(), " and q is ", q.sizes(),
              " but they must be [rows, ..., features] and [columns, ..., features]");
  at::DimVector shape = shape_without(p, -1);
  shape[0] = columns.numel();
  Tensor scores = p.new_zeros(shape);
  dispatch({p, q, offsets, columns}, [&](auto on, auto element) {
    using T = decltype(element);
    with_pattern<T>(offsets, columns, [&](auto pattern) {
      if (p.dim() == 2) {
        heddle::sddmm(on, pattern, view<const T, 2>(p, "p"), view<const T, 2>(q, "q"), view<T, 1>(scores));
      } else {
        heddle::sddmm(on, pattern, view<const T, 3>(with_heads(p, p.dim() - 1), "p"),
                      view<const T, 3>(with_heads(q, q.dim() - 1), "q"), view<T, 2>(as_matrix(scores)));
      }
    });
  });
  return scores;
}

/// Calls run(on, offsets, scores, y) with views. Offsets are few beside the edges, so widening them costs little.
template <class Run>
Tensor over_rows(const Tensor& offsets, const Tensor& scores, Tensor y, Run run) {
  TORCH_CHECK(scores.dim() >= 1, "heddle: scores must have at least one axis");
  dispatch({scores, offsets}, [&](auto on, auto element) {
    using T = decltype(element);
    run(on, view<const index_t, 1>(widened(offsets), "offsets"), view<const T, 2>(as_matrix(scores), "scores"),
        view<T, 2>(as_matrix(y)));
  });
  return y;
}

Tensor edge_softmax(const Tensor& offsets, const Tensor& scores) {
  return over_rows(offsets, scores, scores.new_zeros(scores.sizes()),
                   [](auto... arguments) { heddle::edge_softmax(arguments...); });
}

Tensor edge_softmax_backward(const Tensor& offsets, const Tensor& y, const Tensor& grad) {
  TORCH_CHECK(grad.sizes() == y.sizes() && grad.device() == y.device(),
              "heddle::edge_softmax_backward: grad must be like y");
  return over_rows(offsets, y, y.new_zeros(y.sizes()), [&](auto on, auto starts, auto shares, auto dscores) {
    using T = typename decltype(dscores)::value_type;
    heddle::edge_softmax_backward(on, starts, shares, view<const T, 2>(as_matrix(grad), "grad"), dscores);
  });
}

Tensor edge_logsumexp(const Tensor& offsets, const Tensor& scores) {
  return over_rows(offsets, scores, empty_rows(offsets, scores, "scores"),
                   [](auto... arguments) { heddle::edge_logsumexp(arguments...); });
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "sddmm(Tensor offsets, Tensor columns, Tensor p, Tensor q, " HEDDLE_TRANSPOSE ") -> Tensor", sddmm);
  define(library, "edge_softmax(Tensor offsets, Tensor scores) -> Tensor", edge_softmax);
  define(library, "edge_softmax_backward(Tensor offsets, Tensor y, Tensor grad) -> Tensor", edge_softmax_backward);
  define(library, "edge_logsumexp(Tensor offsets, Tensor scores) -> Tensor", edge_logsumexp);
}

}  // namespace heddle_torch
