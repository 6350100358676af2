#include <heddle/logsumexp.cuh>

#include "axis_form.cuh"

namespace heddle_torch {
namespace {

/// Calls run(on, x, y, axis) with views, where y has `Lost` axes less than x. With `widen`, 16-bit data gives float.
template <int Lost, class Run>
Tensor along_axis(const Tensor& x, index_t dim, bool widen, Run run) {
  const bool widens = widen && x.itemsize() == 2;
  Tensor y = x.new_empty(shape_without(x, dim, Lost), widens ? at::kFloat : x.scalar_type());
  const axis_form form(x, dim);
  const Tensor to = Lost == 0 ? form.whole(y) : form.of_lines(y, "y");
  dispatch({x}, [&](auto on, auto element) {
    using T = decltype(element);
    const auto into = [&](auto result) { run(on, padded_view<const T>(form.whole(x), "x"), result, form.axis()); };
    widens ? into(padded_view<heddle::accumulator_t<T>, max_rank - Lost>(to))
           : into(padded_view<T, max_rank - Lost>(to));
  });
  return y;
}

Tensor logsumexp(const Tensor& x, index_t dim, bool widen) {
  return along_axis<1>(x, dim, widen, [](auto... arguments) { heddle::logsumexp(arguments...); });
}

Tensor softmax(const Tensor& x, index_t dim, bool widen) {
  return along_axis<0>(x, dim, widen, [](auto... arguments) { heddle::softmax(arguments...); });
}

Tensor log_softmax(const Tensor& x, index_t dim, bool widen) {
  return along_axis<0>(x, dim, widen, [](auto... arguments) { heddle::log_softmax(arguments...); });
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "logsumexp(Tensor x, int dim, bool widen=False) -> Tensor", logsumexp);
  define(library, "softmax(Tensor x, int dim, bool widen=False) -> Tensor", softmax);
  define(library, "log_softmax(Tensor x, int dim, bool widen=False) -> Tensor", log_softmax);
}

}  // namespace heddle_torch
