#include <heddle/cholesky.cuh>

#include "glue.cuh"

namespace heddle_torch {
namespace {

/// Calls run(on, T{}, rank, batched), where batched(x) merges the batch axes of x that a view has no room for.
template <class Run>
void on_batch(const Tensor& l, const optional_tensor& other, Run run) {
  TORCH_CHECK(l.dim() >= 2, "heddle: a tensor is ", l.sizes(), " but must be [..., n, n]");
  const auto batched = [&](const Tensor& x) { return l.dim() <= max_rank ? x : x.flatten(0, l.dim() - max_rank); };
  dispatch<float, double>({l, other}, [&](auto on, auto element) {
    with_rank<2>(batched(l), [&](auto rank) { run(on, element, rank, batched); });
  });
}

std::tuple<Tensor, Tensor> cholesky(const Tensor& a, double shift, const optional_tensor& shifts) {
  TORCH_CHECK(shift == 0 || !shifts, "heddle::cholesky: give one shift or a tensor of them, not both");
  const Tensor l = a.new_empty(a.sizes());
  const Tensor info = a.new_empty(a.sizes().slice(0, std::max<index_t>(a.dim() - 2, 0)), at::kInt);
  on_batch(a, shifts, [&](auto on, auto element, auto rank, auto batched) {
    using T = decltype(element);
    constexpr int axes = decltype(rank)::value;
    const auto factor = [&](auto by) {
      heddle::cholesky(on, view<const T, axes>(batched(a), "a"), view<T, axes>(batched(l)),
                       view<int, axes - 2>(batched(info)), heddle::diagonal_shift{by});
    };
    shifts ? factor(view<const T, axes - 2>(batched(*shifts), "shift")) : factor(shift);
  });
  return {l, info};
}

/// Calls run(on, l, b, x) with views, and returns x.
template <class Run>
Tensor solution(const Tensor& l, const Tensor& b, Run run) {
  Tensor x = b.new_empty(b.sizes());
  on_batch(l, b, [&](auto on, auto element, auto rank, auto batched) {
    using T = decltype(element);
    constexpr int axes = decltype(rank)::value;
    run(on, view<const T, axes>(batched(l), "l"), view<const T, axes>(batched(b), "b"), view<T, axes>(batched(x), "b"));
  });
  return x;
}

Tensor triangular_solve(const Tensor& l, const Tensor& b, bool transposed) {
  return solution(l, b, [&](auto... arguments) {
    transposed ? heddle::triangular_solve(arguments..., heddle::transposed) : heddle::triangular_solve(arguments...);
  });
}

Tensor cholesky_solve(const Tensor& l, const Tensor& b) {
  return solution(l, b, [](auto... arguments) { heddle::cholesky_solve(arguments...); });
}

Tensor cholesky_inverse(const Tensor& l) {
  return solution(l, l, [](auto on, auto factor, auto /*b*/, auto x) { heddle::cholesky_inverse(on, factor, x); });
}

Tensor cholesky_log_determinant(const Tensor& l) {
  Tensor y = l.new_empty(l.sizes().slice(0, std::max<index_t>(l.dim() - 2, 0)));
  on_batch(l, std::nullopt, [&](auto on, auto element, auto rank, auto batched) {
    using T = decltype(element);
    constexpr int axes = decltype(rank)::value;
    heddle::cholesky_log_determinant(on, view<const T, axes>(batched(l), "l"), view<T, axes - 2>(batched(y)));
  });
  return y;
}

Tensor cholesky_backward(const Tensor& l, const Tensor& grad) {
  return solution(l, grad, [](auto... arguments) { heddle::cholesky_backward(arguments...); });
}

/// The gradients of l and b. The solve was with L if `forward`, and then with its transpose if `backward`.
std::tuple<Tensor, Tensor> solve_backward(const Tensor& l, const Tensor& x, const Tensor& grad, bool forward,
                                          bool backward) {
  TORCH_CHECK(x.device() == l.device(), "heddle::solve_backward: x and l must be on one device");
  const Tensor dl = l.new_empty(l.sizes());
  const Tensor db = x.new_empty(x.sizes());
  on_batch(l, grad, [&](auto on, auto element, auto rank, auto batched) {
    using T = decltype(element);
    constexpr int axes = decltype(rank)::value;
    const auto run = [&](auto call) {
      call(on, view<const T, axes>(batched(l), "l"), view<const T, axes>(batched(x), "x"),
           view<const T, axes>(batched(grad), "grad"), view<T, axes>(batched(dl)), view<T, axes>(batched(db)));
    };
    run([&](auto... arguments) {
      if (forward && backward) {
        heddle::cholesky_solve_backward(arguments...);
      } else if (backward) {
        heddle::triangular_solve_backward(arguments..., heddle::transposed);
      } else {
        heddle::triangular_solve_backward(arguments...);
      }
    });
  });
  return {dl, db};
}

Tensor log_determinant_backward(const Tensor& l, const Tensor& grad) {
  Tensor dl = l.new_empty(l.sizes());
  on_batch(l, grad, [&](auto on, auto element, auto rank, auto batched) {
    using T = decltype(element);
    constexpr int axes = decltype(rank)::value;
    heddle::cholesky_log_determinant_backward(on, view<const T, axes>(batched(l), "l"),
                                              view<const T, axes - 2>(batched(grad), "grad"),
                                              view<T, axes>(batched(dl)));
  });
  return dl;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "cholesky(Tensor a, float shift=0.0, Tensor? shifts=None) -> (Tensor, Tensor)", cholesky);
  define(library, "triangular_solve(Tensor l, Tensor b, bool transposed) -> Tensor", triangular_solve);
  define(library, "cholesky_solve(Tensor l, Tensor b) -> Tensor", cholesky_solve);
  define(library, "cholesky_inverse(Tensor l) -> Tensor", cholesky_inverse);
  define(library, "cholesky_log_determinant(Tensor l) -> Tensor", cholesky_log_determinant);
  define(library, "cholesky_backward(Tensor l, Tensor grad) -> Tensor", cholesky_backward);
  define(library, "solve_backward(Tensor l, Tensor x, Tensor grad, bool forward, bool backward) -> (Tensor, Tensor)",
         solve_backward);
  define(library, "log_determinant_backward(Tensor l, Tensor grad) -> Tensor", log_determinant_backward);
}

}  // namespace heddle_torch
