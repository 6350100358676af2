#include "points.cuh"

namespace heddle_torch {
namespace {

template <class Real>
struct gaussian_exponent {
  Real gamma;
  const Real* bias;  ///< [batch, m], or null
  index_t m;

  __host__ __device__ Real operator()(index_t set, index_t /*i*/, index_t j, Real square) const {
    return std::fma(-gamma, square, bias == nullptr ? Real{0} : bias[set * m + j]);
  }
};

/// y[..., i] = the logsumexp over j of bias[..., j] - gamma |p[..., i] - q[..., j]|^2.
Tensor pairwise_logsumexp(const Tensor& p, const Tensor& q, double gamma, const optional_tensor& bias) {
  check_points(p, q);
  TORCH_CHECK(!bias || bias->sizes() == at::IntArrayRef(shape_without(q, -1)), "heddle::pairwise_logsumexp: bias is ",
              bias->sizes(), " but must have a number for each point of q, which is ", q.sizes());
  const Tensor these = exactly(max_rank, p);
  const Tensor those = exactly(max_rank, q);
  Tensor y = p.new_empty(shape_without(p, -1));
  dispatch({these, those, bias}, [&](auto on, auto element) {
    using T = decltype(element);
    using real = heddle::accumulator_t<T>;
    const Tensor dense = bias ? bias->to(dtype<real>).contiguous() : Tensor();
    const gaussian_exponent<real> term{static_cast<real>(gamma), bias ? dense.const_data_ptr<real>() : nullptr,
                                       q.size(-2)};
    heddle::pairwise_reduce(on, view<const T, max_rank>(these, "p"), view<const T, max_rank>(those, "q"), term,
                            view<T, max_rank - 1>(exactly(max_rank - 1, y)), heddle::squared_euclidean{},
                            heddle::reduce{heddle::log_sum_exp{}});
  });
  return y;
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
  bool signs;

  __host__ __device__ Real operator()(index_t set, index_t i, index_t j, Real gap) const {
    return weights[(set / coordinates * n + i) * m + j] *
           (signs && std::fabs(gap) > 0 ? std::copysign(Real{1}, gap) : gap);
  }
};

/// y[b, i] = the sum over j of w[b, i, j] (p[b, i] - q[b, j]), or of w times the differences' signs. Each coordinate is
/// a set of points of its own, so the differences are exact, where two matrix products would cancel.
Tensor weighted_differences(const Tensor& p, const Tensor& q, const Tensor& w, bool signs) {
  check_points(p, q);
  TORCH_CHECK(w.sizes() == at::IntArrayRef(shape_with(p, -1, q.size(-2))),
              "heddle::weighted_differences: p, q and w must be [..., n, k], [..., m, k] and [..., n, m]");
  Tensor y = p.new_empty(p.sizes());
  const Tensor weights = exactly(3, w.contiguous());
  const auto by_coordinate = [](const Tensor& x) { return exactly(3, x).mT(); };
  dispatch<float, double>({p, q, w}, [&](auto on, auto element) {
    using T = decltype(element);
    const weigh<T> term{view<const T, 3>(weights, "w").data_handle(), p.size(-2), q.size(-2), p.size(-1), signs};
    heddle::pairwise_reduce(on, view<const T, 4>(by_coordinate(p).unsqueeze(-1), "p"),
                            view<const T, 4>(by_coordinate(q).unsqueeze(-1), "q"), term, view<T, 3>(by_coordinate(y)),
                            difference{});
  });
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library, "pairwise_logsumexp(Tensor p, Tensor q, float gamma, Tensor? bias) -> Tensor", pairwise_logsumexp);
  define(library, "weighted_differences(Tensor p, Tensor q, Tensor w, bool signs=False) -> Tensor",
         weighted_differences);
}

}  // namespace heddle_torch
