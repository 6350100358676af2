#include <heddle/softmax_backward.cuh>

#include "axis_form.cuh"

namespace heddle_torch {
namespace {

/// `dtype` is that of the softmax's input, which may be narrower than y's.
Tensor softmax_backward(const Tensor& y, const Tensor& grad, index_t dim, bool log, at::ScalarType dtype) {
  TORCH_CHECK(grad.sizes() == y.sizes(), "grad is ", grad.sizes(), " but must be ", y.sizes(), " to go with y");
  Tensor dx = y.new_empty(y.sizes(), dtype);
  const axis_form form(y, dim);
  const Tensor folded[] = {form.whole(y), form.whole(grad)};
  dispatch({dx, y, grad}, [&](auto on, auto element) {
    using T = decltype(element);
    const auto run = [&](auto wide) {
      const auto result = padded_view<const decltype(wide)>(folded[0], "y");
      const auto given = padded_view<const decltype(wide)>(folded[1], "grad");
      const auto to = padded_view<T>(form.whole(dx));
      log ? heddle::log_softmax_backward(on, result, given, to, form.axis())
          : heddle::softmax_backward(on, result, given, to, form.axis());
    };
    y.scalar_type() == dtype ? run(T{}) : run(heddle::accumulator_t<T>{});
  });
  return dx;
}

Tensor logsumexp_backward(const Tensor& x, const Tensor& grad, index_t dim) {
  Tensor dx = x.new_empty(x.sizes());
  const axis_form form(x, dim);
  dispatch({x, grad}, [&](auto on, auto element) {
    using T = decltype(element);
    const auto run = [&](auto wide) {
      heddle::logsumexp_backward(on, padded_view<const T>(form.whole(x), "x"),
                                 padded_view<const decltype(wide), max_rank - 1>(form.of_lines(grad, "grad"), "grad"),
                                 padded_view<T>(form.whole(dx)), form.axis());
    };
    grad.scalar_type() == x.scalar_type() ? run(T{}) : run(heddle::accumulator_t<T>{});
  });
  return dx;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "softmax_backward(Tensor y, Tensor grad, int dim, bool log, ScalarType dtype) -> Tensor",
         softmax_backward);
  define(library, "logsumexp_backward(Tensor x, Tensor grad, int dim) -> Tensor", logsumexp_backward);
}

}  // namespace heddle_torch
