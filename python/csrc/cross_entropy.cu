#include <heddle/cross_entropy.cuh>

#include "axis_form.cuh"

namespace heddle_torch {
namespace {

Tensor cross_entropy(const Tensor& x, const Tensor& target, index_t dim, index_t ignore_index, double label_smoothing) {
  Tensor losses = x.new_empty(shape_without(x, dim), x.scalar_type() == at::kDouble ? at::kDouble : at::kFloat);
  const axis_form form(x, dim);
  dispatch({x, target}, [&](auto on, auto element) {
    using T = decltype(element);
    heddle::cross_entropy(on, padded_view<const T>(form.whole(x), "x"),
                          padded_view<const index_t, max_rank - 1>(form.of_lines(widened(target), "target"), "target"),
                          padded_view<heddle::accumulator_t<T>, max_rank - 1>(form.of_lines(losses, "losses")),
                          form.axis(), heddle::ignore_index{ignore_index}, heddle::label_smoothing{label_smoothing});
  });
  return losses;
}

Tensor cross_entropy_backward(const Tensor& x, const Tensor& target, const Tensor& grad, index_t dim,
                              index_t ignore_index, double label_smoothing) {
  Tensor dx = x.new_empty(x.sizes());
  const axis_form form(x, dim);
  dispatch({x, target, grad}, [&](auto on, auto element) {
    using T = decltype(element);
    heddle::cross_entropy_backward(
        on, padded_view<const T>(form.whole(x), "x"),
        padded_view<const index_t, max_rank - 1>(form.of_lines(widened(target), "target"), "target"),
        padded_view<const heddle::accumulator_t<T>, max_rank - 1>(form.of_lines(grad, "grad"), "grad"),
        padded_view<T>(form.whole(dx)), form.axis(), heddle::ignore_index{ignore_index},
        heddle::label_smoothing{label_smoothing});
  });
  return dx;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "cross_entropy(Tensor x, Tensor target, int dim, int ignore_index, float label_smoothing) -> Tensor",
         cross_entropy);
  define(library,
         "cross_entropy_backward(Tensor x, Tensor target, Tensor grad, int dim, int ignore_index, float "
         "label_smoothing) -> Tensor",
         cross_entropy_backward);
}

}  // namespace heddle_torch
