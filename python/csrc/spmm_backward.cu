#include <heddle/spmm.cuh>

#include "sparse.cuh"

namespace heddle_torch {
namespace {

/// The gradient of spmm's x where it spares a copy for each edge: under values with heads, or from the edges that won.
Tensor spmm_backward(const Tensor& offsets, const Tensor& t_offsets, const Tensor& t_columns, const Tensor& t_order,
                     const Tensor& grad, const optional_tensor& values, const optional_tensor& winners) {
  TORCH_CHECK(values.has_value() != winners.has_value(), "heddle::spmm_backward takes either values or winners");
  Tensor dx = empty_rows(t_offsets, grad, "grad");
  if (values) check_values(*values, t_columns, grad);
  const compact_transpose transpose(t_offsets, t_columns, t_order, grad);
  const Tensor starts = widened(offsets);
  const Tensor dy = unbroadcast(grad);
  dispatch({grad, offsets, t_offsets, t_columns, t_order, values, winners}, [&](auto on, auto element) {
    using T = decltype(element);
    using real = heddle::accumulator_t<T>;
    // With no gradient for the values, only the shapes of the columns and of x count.
    const auto run = [&](auto from, auto to, auto... options) {
      const heddle::csr pattern{view<const index_t, 1>(starts, "offsets"), transpose.option().pattern.columns};
      std::array<index_t, decltype(to)::rank()> extents{};
      for (std::size_t axis = 0; axis < extents.size(); ++axis) extents[axis] = to.extent(axis);
      const auto like_x = heddle::strided_view(from.data_handle(), extents, decltype(extents){});
      heddle::spmm_backward(on, pattern, like_x, from, to, heddle::not_wanted, transpose.option(), options...);
    };
    if (dy.numel() == 0) {
      dx.zero_();
    } else if (winners) {
      run(view<const T, 2>(as_matrix(dy), "grad"), view<T, 2>(as_matrix(dx)), heddle::reduce{heddle::maximum{}},
          heddle::winning_edges{view<const index_t, 2>(as_matrix(*winners), "winners")});
    } else if (has_value_for_each_feature(*values, dy)) {
      run(view<const T, 2>(as_matrix(dy), "grad"), view<T, 2>(as_matrix(dx)),
          heddle::edge_values{view<const T, 2>(as_matrix(*values), "values")});
    } else {
      const Tensor wide = as_matrix(values->to(dtype<real>));
      run(view<const T, 3>(with_heads(dy, values->dim()), "grad"), view<T, 3>(with_heads(dx, values->dim())),
          heddle::edge_values{view<const real, 2>(wide, "values")});
    }
  });
  return dx;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(heddle, library) {
  define(
      library,
      "spmm_backward(Tensor offsets, Tensor t_offsets, Tensor t_columns, Tensor t_order, Tensor grad, Tensor? values, "
      "Tensor? winners) -> Tensor",
      spmm_backward);
}

}  // namespace heddle_torch
