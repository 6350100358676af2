#include <heddle/logsumexp.cuh>

#include "glue.cuh"

namespace heddle_torch {
namespace {

/// Calls run(on, x, y, axis) with views, where y has `Lost` axes less than x. With `widen`, 16-bit data gives float.
template <int Lost, class Run>
Tensor along_axis(const Tensor& x, index_t dim, bool widen, Run run) {
  const int axis = axis_of(x, dim);
  const bool widens = widen && x.itemsize() == 2;
  Tensor y = x.new_empty(shape_without(x, dim, Lost), widens ? at::kFloat : x.scalar_type());
  const bool folds = !has_rank_of_a_view(x);
  const Tensor from = folds ? around(dim, x) : x;
  const Tensor to = folds ? y.view(shape_without(from, 1, Lost)) : y;
  dispatch({x}, [&](auto on, auto element) {
    with_rank<1>(from, [&](auto rank) {
      using T = decltype(element);
      constexpr int axes = decltype(rank)::value;
      const auto into = [&](auto result) { run(on, view<const T, axes>(from, "x"), result, folds ? 1 : axis); };
      widens ? into(view<heddle::accumulator_t<T>, axes - Lost>(to)) : into(view<T, axes - Lost>(to));
    });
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
