#include <heddle/pairwise_distance.cuh>

#include "glue.cuh"

namespace heddle_torch {
namespace {

Tensor pairwise_distance(const Tensor& p, const Tensor& q, std::string_view metric, double eps) {
  TORCH_CHECK(eps == 0 || metric == "euclidean", "heddle::pairwise_distance: only the euclidean metric takes an eps");
  TORCH_CHECK(p.dim() >= 2 && q.dim() == p.dim(), "heddle::pairwise_distance: p is ", p.sizes(), " and q is ",
              q.sizes(), " but they must be [..., n, k] and [..., m, k]");
  Tensor d = p.new_empty(shape_with(p, -1, q.size(-2)));
  // Without a batch, the call would compile kernels of its own.
  const auto batched = [&](const Tensor& tensor) { return p.dim() == 2 ? tensor.unsqueeze(0) : tensor; };
  dispatch({p, q}, [&](auto on, auto element) {
    with_rank<3>(batched(p), [&](auto rank) {
      using T = decltype(element);
      constexpr int axes = decltype(rank)::value;
      const auto run = [&](auto chosen) {
        heddle::pairwise_distance(on, view<const T, axes>(batched(p), "p"), view<const T, axes>(batched(q), "q"),
                                  view<T, axes>(batched(d)), chosen);
      };
      if (metric == "euclidean") {
        run(heddle::euclidean{eps});
      } else if (metric == "manhattan") {
        run(heddle::manhattan{});
      } else {
        TORCH_CHECK(false, "heddle::pairwise_distance: the metric is '", metric,
                    "' but must be 'euclidean' or 'manhattan'");
      }
    });
  });
  return d;
}

/// As a metric, the signed difference of points that have one coordinate.
struct difference {
  template <class Real>
  __host__ __device__ Real add(Real /*sum*/, Real p, Real q) const {
    return p - q;
  }
  template <class Real>
  __host__ __device__ Real finish(Real gap) const {
    return gap;
  }
};

template <class Real>
struct weigh {
  const Real* weights;  ///< [batch, n, m]
  index_t n, m, coordinates;

  __host__ __device__ Real operator()(index_t set, index_t i, index_t j, Real gap) const {
    return weights[(set / coordinates * n + i) * m + j] * gap;
  }
};

/// y[b, i] = the sum over j of w[b, i, j] (p[b, i] - q[b, j]). Each coordinate is a set of points of its own, so the
/// differences are exact, where two matrix products would cancel.
Tensor weighted_differences(const Tensor& p, const Tensor& q, const Tensor& w) {
  TORCH_CHECK(p.dim() == 3 && q.dim() == 3 && w.sizes() == at::IntArrayRef({p.size(0), p.size(1), q.size(1)}),
              "heddle::weighted_differences: p, q and w must be [batch, n, k], [batch, m, k] and [batch, n, m]");
  Tensor y = p.new_empty(p.sizes());
  const Tensor weights = w.contiguous();
  dispatch<float, double>({p, q, w}, [&](auto on, auto element) {
    using T = decltype(element);
    const weigh<T> term{view<const T, 3>(weights, "w").data_handle(), p.size(1), q.size(1), p.size(2)};
    heddle::pairwise_reduce(on, view<const T, 4>(p.mT().unsqueeze(-1), "p"),
                            view<const T, 4>(q.mT().unsqueeze(-1), "q"), term, view<T, 3>(y.mT()), difference{});
  });
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "pairwise_distance(Tensor p, Tensor q, str metric, float eps) -> Tensor", pairwise_distance);
  define(library, "weighted_differences(Tensor p, Tensor q, Tensor w) -> Tensor", weighted_differences);
}

}  // namespace heddle_torch
