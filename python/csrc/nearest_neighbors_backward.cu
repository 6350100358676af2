#include <heddle/nearest_neighbors_backward.cuh>

#include "points.cuh"

namespace heddle_torch {
namespace {

/// The gradients of p and q. One that is not needed is empty.
std::tuple<Tensor, Tensor> nearest_neighbors_backward(const Tensor& p, const Tensor& q, const Tensor& distances,
                                                      const Tensor& indices, const Tensor& dd, bool needs_p,
                                                      bool needs_q, std::string_view name, double eps, double power,
                                                      at::ArrayRef<double> box) {
  check_points(p, q);
  const named_metric metric{name, eps, power, box};
  const Tensor these = exactly(max_rank, metric.converted(p));
  const Tensor those = exactly(max_rank, metric.converted(q));
  // Widening rounded distances costs no accuracy: only the euclidean metric reads them, and it takes no copy.
  const Tensor near = exactly(max_rank, metric.converted(distances));
  const Tensor which = exactly(max_rank, indices);
  const Tensor given = exactly(max_rank, metric.converted(dd));
  Tensor dp = needs_p ? these.new_empty(p.sizes()) : these.new_empty({0});
  Tensor dq = needs_q ? these.new_empty(q.sizes()) : these.new_empty({0});
  dispatch({these, those, near, which, given}, [&](auto on, auto element) {
    using T = decltype(element);
    const auto input = [](const Tensor& x, const char* label) { return view<const T, max_rank>(x, label); };
    const auto output = [](const Tensor& x) { return view<T, max_rank>(exactly(max_rank, x)); };
    metric.as_options<T>([&](auto chosen, auto... /*tile*/) {
      if constexpr (std::is_same_v<decltype(chosen), heddle::hamming>) {
        dp.zero_();
        dq.zero_();
      } else {
        const auto write = [&](const auto& of_p, const auto& of_q) {
          heddle::nearest_neighbors_backward(on, input(these, "p"), input(those, "q"), input(near, "distances"),
                                             view<const index_t, max_rank>(which, "indices"), input(given, "dd"), of_p,
                                             of_q, chosen);
        };
        if (needs_p && needs_q) {
          write(output(dp), output(dq));
        } else if (needs_p) {
          write(output(dp), heddle::not_wanted);
        } else if (needs_q) {
          write(heddle::not_wanted, output(dq));
        }
      }
    });
  });
  return {dp.to(p.scalar_type()), dq.to(p.scalar_type())};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         "nearest_neighbors_backward(Tensor p, Tensor q, Tensor distances, Tensor indices, Tensor dd, bool needs_p, "
         "bool needs_q, " HEDDLE_METRIC ") -> (Tensor, Tensor)",
         nearest_neighbors_backward);
}

}  // namespace heddle_torch
