#pragma once

#include <heddle/detail/sparse/sddmm.cuh>
#include <heddle/detail/sparse/spmm.cuh>

// The gradient of x is a product with the transpose, and that of the values an sddmm.

namespace heddle::detail {

/// What a mean multiplies a row's terms by; 1 for any other reduction.
template <class Offset>
struct row_share {
  strided<const Offset> offsets;  ///< null unless it is a mean

  template <class Real>
  [[nodiscard]] HEDDLE_HOST_DEVICE Real of(index_t row, Real value) const {
    if (offsets.data == nullptr) return value;
    return value /
           static_cast<Real>(larger(static_cast<double>(offsets[row + 1]) - static_cast<double>(offsets[row]), 1.));
  }

  template <class Real>
  HEDDLE_HOST_DEVICE Real operator()(const edge_place& at, Real sum) const {
    return of(at.row, sum);
  }
};

template <class Real, class Scale, class Offset>
struct transposed_scale {
  Scale scale;
  row_share<Offset> share;

  HEDDLE_CALLS_EITHER_SIDE
  HEDDLE_HOST_DEVICE Real operator()(index_t source, index_t target, index_t edge) const {
    return share.of(target, scale(target, source, edge));
  }
};

template <class Winner>
struct winning_product {
  head_set<const Winner> winners;

  template <class Real>
  HEDDLE_HOST_DEVICE Real operator()(Real dy, Real x, const edge_place& at) const {
    return winners(at.row, at.head, at.feature) == at.edge ? dy * x : Real{0};
  }
};

inline plain_product product_where(absent /*winners*/) { return {}; }
template <class Winner>
winning_product<Winner> product_where(const head_set<const Winner>& winners) {
  return {winners};
}

inline absent features_as_heads(absent /*view*/, index_t /*head*/, index_t /*count*/) { return {}; }
template <class T>
head_set<T> features_as_heads(const head_set<T>& all, index_t head, index_t count) {
  return columns_as_heads(all.merged(head, count));
}

/// ByFeature says whether `dvalues` has a value for each feature, or is [edges, heads] in its first matrix.
template <bool ByFeature, class Context, class Graph, class T, class Dy, class V, class Winners, class Share>
static void find_value_gradients(Context& call, const Graph& graph, const head_set<const T>& x,
                                 const head_set<const Dy>& dy, const Winners& winners, const Share& share,
                                 const head_set<V>& dvalues) {
  using problem = sddmm_problem<T, Dy, V, decltype(product_where(winners)), Share>;
  if constexpr (ByFeature) {
    const index_t step = x.merges() && dy.merges() && dvalues.merges() && heads_merge(winners) ? x.heads : 1;
    for (index_t head = 0; head < x.heads; head += step) {
      run_sddmm(call, graph,
                problem{features_as_heads(dy, head, step), features_as_heads(x, head, step), dvalues.merged(head, step),
                        product_where(features_as_heads(winners, head, step)), share});
    }
  } else {
    run_sddmm(call, graph, problem{dy, x, dvalues.first, product_where(winners), share});
  }
}

}  // namespace heddle::detail
