#include <torch/library.h>

#include <heddle/pairwise_distance.cuh>
#include <heddle/torch.cuh>

struct gaussian {
  double gamma;
  template <class Real>
  __host__ __device__ Real operator()(int64_t, int64_t, Real square) const {
    return exp(-Real(gamma) * square);
  }
};

at::Tensor rbf_kernel(const at::Tensor& p, const at::Tensor& q, double gamma) {
  using heddle::pytorch::view;
  at::Tensor k = p.new_empty({p.size(0), q.size(0)});
  heddle::pytorch::dispatch<float, double>({p, q}, [&](auto on, auto element) {
    using T = decltype(element);
    heddle::pairwise_distance(on, view<const T, 2>(p, "p"), view<const T, 2>(q, "q"), view<T, 2>(k),
                              heddle::squared_euclidean{}, heddle::epilogue{gaussian{gamma}});
  });
  return k;
}

TORCH_LIBRARY(mine, library) { library.def("rbf_kernel", rbf_kernel); }
