#include "points.cuh"

namespace heddle_torch {
namespace {

/// The gradient of p, in float or double. The metrics are symmetric, so q's is the same call with the sets swapped.
Tensor pairwise_distance_backward(const Tensor& p, const Tensor& q, const Tensor& d, const Tensor& dd,
                                  std::string_view name, double eps, double power, at::ArrayRef<double> box) {
  check_points(p, q);
  const named_metric metric{name, eps, power, box};
  const Tensor these = exactly(max_rank, p);
  const Tensor those = exactly(max_rank, q);
  const Tensor distances = exactly(max_rank, d);
  const Tensor given = exactly(max_rank, dd);
  Tensor dp = p.new_empty(p.sizes());
  dispatch<float, double>({these, those, distances, given}, [&](auto on, auto element) {
    using T = decltype(element);
    metric.as_options<T>([&](auto chosen, auto... /*tile*/) {
      if constexpr (std::is_same_v<decltype(chosen), heddle::hamming>) {
        dp.zero_();
      } else {
        heddle::pairwise_distance_backward(on, view<const T, max_rank>(these, "p"), view<const T, max_rank>(those, "q"),
                                           view<const T, max_rank>(distances, "d"),
                                           view<const T, max_rank>(given, "dd"),
                                           view<T, max_rank>(exactly(max_rank, dp)), heddle::not_wanted, chosen);
      }
    });
  });
  return dp;
}

/// A copy in float, in which the axes that are broadcast stay so.
Tensor in_float(const Tensor& x) {
  at::DimVector stored(x.sizes());
  for (index_t axis = 0; axis < x.dim(); ++axis) {
    if (x.stride(axis) == 0) stored[axis] = std::min<index_t>(stored[axis], 1);
  }
  return x.as_strided(stored, x.strides()).to(at::kFloat).expand(x.sizes());
}

/// The Euclidean gradients of 16-bit points, which it reads as they are. One that is not needed is empty.
///
/// The distances are worked out again in float. Dividing by those of 16 bits would show wherever a gradient's terms
/// cancel, and in half they may have overflowed or be subnormal.
std::tuple<Tensor, Tensor> narrow_distance_backward(const Tensor& p, const Tensor& q, const Tensor& dd, bool needs_p,
                                                    bool needs_q, double eps) {
  check_points(p, q);
  const Tensor these = exactly(max_rank, p);
  const Tensor those = exactly(max_rank, q);
  const Tensor given = exactly(max_rank, in_float(dd));
  const Tensor distances = these.new_empty(shape_with(these, -1, q.size(-2)), at::kFloat);
  const Tensor dp = needs_p ? p.new_empty(p.sizes()) : p.new_empty({0});
  const Tensor dq = needs_q ? q.new_empty(q.sizes()) : q.new_empty({0});
  dispatch<__half, __nv_bfloat16>({these, those, given}, [&](auto on, auto element) {
    using T = decltype(element);
    const auto write = [&](const Tensor& own, const Tensor& others, const Tensor& d, const Tensor& of_d,
                           const Tensor& to) {
      heddle::pairwise_distance_backward(on, view<const T, max_rank>(own), view<const T, max_rank>(others),
                                         view<const float, max_rank>(d), view<const float, max_rank>(of_d),
                                         view<T, max_rank>(exactly(max_rank, to)), heddle::not_wanted,
                                         heddle::euclidean{eps});
    };
    heddle::pairwise_distance(on, view<const T, max_rank>(these, "p"), view<const T, max_rank>(those, "q"),
                              view<float, max_rank>(distances), heddle::euclidean{eps});
    if (needs_p) write(these, those, distances, given, dp);
    if (needs_q) write(those, these, distances.mT(), given.mT(), dq);
  });
  return {dp, dq};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "pairwise_distance_backward(Tensor p, Tensor q, Tensor d, Tensor dd, " HEDDLE_METRIC ") -> Tensor",
         pairwise_distance_backward);
  define(library,
         "narrow_distance_backward(Tensor p, Tensor q, Tensor dd, bool needs_p, bool needs_q, float eps) -> "
         "(Tensor, Tensor)",
         narrow_distance_backward);
}

}  // namespace heddle_torch
