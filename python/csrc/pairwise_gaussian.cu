#include "points.cuh"

namespace heddle_torch {
namespace {

/// exp(bias - gamma * square - shift). The bias belongs to the column and the shift to the row, or the other way round.
/// Either way a pair gets the same roundings, and those of pairwise_logsumexp.
template <class Real>
struct gaussian {
  Real gamma;
  const Real* of_rows;     ///< [batch, n], or null
  const Real* of_columns;  ///< [batch, m], or null
  index_t n, m;
  bool is_transposed;

  __host__ __device__ Real operator()(index_t set, index_t i, index_t j, Real square) const {
    const Real row = of_rows == nullptr ? Real{0} : of_rows[set * n + i];
    const Real column = of_columns == nullptr ? Real{0} : of_columns[set * m + j];
    return heddle::detail::fast_exp(std::fma(-gamma, square, is_transposed ? row : column) -
                                    (is_transposed ? column : row));
  }
};

Tensor pairwise_gaussian(const Tensor& p, const Tensor& q, const Tensor& values, double gamma,
                         const optional_tensor& bias, const optional_tensor& shift, bool transposed) {
  check_points(p, q);
  TORCH_CHECK(values.dim() == q.dim() && shape_without(values, -1) == shape_without(q, -1),
              "heddle::pairwise_gaussian: values is ", values.sizes(),
              " but must have a row for each point of q, which is ", q.sizes());
  TORCH_CHECK(values.scalar_type() == p.scalar_type(), "heddle::pairwise_gaussian: values is ", values.scalar_type(),
              " but must be ", p.scalar_type());
  const named_metric metric{"squared_euclidean", 0, 0, {}};
  const Tensor these = exactly(max_rank, metric.converted(p));
  const Tensor those = exactly(max_rank, metric.converted(q));
  const Tensor vectors = exactly(max_rank, metric.converted(values));
  const Tensor y = these.new_empty(shape_with(p, -1, values.size(-1)));
  dispatch<float, double>({these, those, vectors, bias, shift}, [&](auto on, auto element) {
    using T = decltype(element);
    const auto dense = [](const optional_tensor& x, const Tensor& points) {
      TORCH_CHECK(!x || x->sizes() == at::IntArrayRef(shape_without(points, -1)),
                  "heddle::pairwise_gaussian: a bias is ", x->sizes(), " but must have a number for each point of ",
                  points.sizes());
      return x ? x->to(dtype<T>).contiguous() : Tensor();
    };
    const auto data = [](const Tensor& x) { return x.defined() ? x.const_data_ptr<T>() : nullptr; };
    const Tensor of_rows = dense(transposed ? bias : shift, p);
    const Tensor of_columns = dense(transposed ? shift : bias, q);
    const gaussian<T> term{static_cast<T>(gamma), data(of_rows), data(of_columns), p.size(-2), q.size(-2), transposed};
    heddle::pairwise_reduce(on, view<const T, max_rank>(these, "p"), view<const T, max_rank>(those, "q"), term,
                            view<T, max_rank>(exactly(max_rank, y)), heddle::squared_euclidean{},
                            heddle::values{view<const T, max_rank>(vectors, "values")});
  });
  return y.to(p.scalar_type());
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(library,
         "pairwise_gaussian(Tensor p, Tensor q, Tensor values, float gamma, Tensor? bias, Tensor? shift=None, "
         "bool transposed=False) -> Tensor",
         pairwise_gaussian);
}

}  // namespace heddle_torch
